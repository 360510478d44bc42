"""The options that say how to read a recording."""

import argparse
from pathlib import Path

from spanwatch.formats.recordings import ReadOptions, Recording, open_recording

_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="CSV, NPY, MAT, HDF5, TDMS, UFF, miniSEED and more"
    )
    parser.add_argument("--fs", type=float, metavar="HZ", help="the sample rate, where the file states none")
    parser.add_argument(
        "--channels",
        nargs="+",
        metavar="NAME",
        help="names, patterns such as 'Acc*', or positions from 1; default: the accelerations",
    )
    parser.add_argument(
        "--no-timestamps", action="store_true", help="ignore the file's times and rate, and go by --fs"
    )
    add_read_arguments(parser)


def add_read_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for files that do not explain themselves")
    group.add_argument("--separator", metavar="CHARACTER", help="between cells: one character, tab or space")
    group.add_argument("--header-row", type=int, metavar="LINE", help="the line of the names; 0 for none")
    group.add_argument("--time-column", metavar="NAME", help="its name, or its position from 1")
    group.add_argument(
        "--encoding", default=ReadOptions.encoding, metavar="NAME", help="such as cp1252; default: UTF-8"
    )


def read_options(args: argparse.Namespace) -> ReadOptions:
    separator = _SEPARATORS.get(args.separator, args.separator)
    return ReadOptions(separator, args.header_row, args.time_column, args.encoding)


def chosen_recording(args: argparse.Namespace) -> Recording:
    channels = [name.strip() for names in args.channels or () for name in names.split(",") if name.strip()]
    return open_recording(
        args.file,
        fs=args.fs,
        channels=channels,
        timestamps=not args.no_timestamps,
        options=read_options(args),
    )
