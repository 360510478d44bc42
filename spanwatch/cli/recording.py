"""The options that say how to read a recording."""

import argparse
from pathlib import Path

from spanwatch.formats.recordings import Recording, open_recording


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="CSV, NPY, MAT, HDF5, TDMS, UFF or miniSEED")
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


def chosen_recording(args: argparse.Namespace) -> Recording:
    channels = [name.strip() for names in args.channels or () for name in names.split(",") if name.strip()]
    return open_recording(args.file, fs=args.fs, channels=channels, timestamps=not args.no_timestamps)
