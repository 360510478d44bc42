"""`spanwatch identify`: the modes in any recording."""

import argparse
import csv
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from tqdm import tqdm

from spanwatch.cli.common import print_json
from spanwatch.cli.recording import add_recording_arguments, chosen_recording
from spanwatch.errors import InputError
from spanwatch.formats.recordings import Recording
from spanwatch.modal.identify import identify_chunks
from spanwatch.modal.results import Identification
from spanwatch.modal.sums import MIN_SAMPLES
from spanwatch.samples import NS, Array

_SHAPE_ENTRIES = 10  # more would not fit a line; --json and --plot have them all
_COLUMNS = ("frequency_hz", "frequency_sd_hz", "damping_ratio", "damping_sd", "mpc", "uncertain")
_PATIENCE_S = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--method", choices=("era", "ssi"), default="ssi", help="default: ssi")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the diagram and the shapes")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write the modes as a table")
    parser.add_argument("--rejected", action="store_true", help="say why recurring poles were rejected")


def run(args: argparse.Namespace) -> None:
    recording = chosen_recording(args)
    if recording.length < MIN_SAMPLES:
        raise InputError(
            f"{args.file}: {recording.length} samples are too few, at least {MIN_SAMPLES} are needed"
        )
    found = identify_chunks(
        _with_progress(recording), recording.fs, names=recording.labels, method=args.method
    )
    if args.json:
        print_json(
            {
                "modes": found.modes,
                "faults": found.faults,
                "rejected": found.rejected,
                "channels": recording.labels,
                "left_out": recording.left_out,
                "notes": recording.notes,
                "sample_rate_hz": recording.fs,
            }
        )
    else:
        print("\n\n".join("\n".join(lines) for lines in _sections(recording, found, args.rejected) if lines))
    if args.csv:
        _write_csv(args.csv, found, recording.labels)
    if args.plot:
        from spanwatch.report.identification import save_identification

        save_identification(args.plot, found, recording.labels, title=args.file.name)


def _with_progress(recording: Recording) -> Iterator[Array]:
    """The recording's chunks. Once they have taken a few seconds, standard error shows the share read."""
    layout = "{desc}: {percentage:.0f} % read, {remaining} left"
    with tqdm(
        desc=recording.path.name, total=recording.length, bar_format=layout, delay=_PATIENCE_S, leave=False
    ) as bar:
        for chunk in recording.chunks():
            yield chunk
            bar.update(len(chunk))


def _write_csv(path: Path, found: Identification, channels: Sequence[str]) -> None:
    shapes = [f"{column} {channel}" for column in ("shape", "shape_sd") for channel in channels]
    rows = [
        [number, *(getattr(mode, column) for column in _COLUMNS), *mode.shape, *mode.shape_sd]
        for number, mode in enumerate(found.modes, 1)
    ]
    try:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["mode", *_COLUMNS, *shapes], *rows])
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _sections(recording: Recording, found: Identification, with_rejected: bool) -> list[list[str]]:
    faults = [f"{f.sensor}: {f.kind}" + (f" ({f.detail})" if f.detail else "") for f in found.faults]
    rejected = [
        f"{pole.frequency_hz:8.3f} Hz, damping {pole.damping_ratio:6.2%}: {pole.reason}"
        for pole in found.rejected
    ]
    return [
        _summary(recording),
        _modes(found),
        _listing("Faults", faults),
        _listing("Left out", [f"{item.channel}: {item.reason}" for item in recording.left_out]),
        _listing("Rejected poles", rejected or ["none"]) if with_rejected else [],
    ]


def _summary(recording: Recording) -> list[str]:
    start = ""
    if recording.start_ns is not None:
        start = f", from {datetime.fromtimestamp(recording.start_ns // NS, UTC):%Y-%m-%d %H:%M:%S} UTC"
    channels = (
        f"{label} [{unit}]" if unit else label
        for label, unit in zip(recording.labels, recording.units, strict=True)
    )
    return [
        f"{recording.path.name}: {recording.length / recording.fs:,.1f} s at {recording.fs:g} Hz{start}",
        f"Channels: {', '.join(channels)}",
    ]


def _modes(found: Identification) -> list[str]:
    if not found.modes:
        return ["No modes found." + (" --rejected says why poles were rejected." if found.rejected else "")]
    lines = ["Mode      Frequency, Hz     Damping, %    MPC   Shape, by channel"]
    for number, mode in enumerate(found.modes, 1):
        frequency = f"{mode.frequency_hz:.4f} ± {mode.frequency_sd_hz:.4f}"
        damping = f"{100 * mode.damping_ratio:.2f} ± {100 * mode.damping_sd:.2f}"
        shape = " ".join(f"{value:z5.2f}" for value in mode.shape[:_SHAPE_ENTRIES])
        more = " …" if len(mode.shape) > _SHAPE_ENTRIES else ""
        mark = "?" if mode.uncertain else " "
        lines.append(f"{number:4}{mark}{frequency:>18} {damping:>14}   {mode.mpc:.2f}   {shape}{more}")
    doubts = [f"Mode {n} is uncertain: {m.uncertain}." for n, m in enumerate(found.modes, 1) if m.uncertain]
    return [*lines, "Each ± is one standard deviation. MPC is 1 for a standing shape.", *doubts]


def _listing(title: str, items: list[str]) -> list[str]:
    return [f"{title}:", *(f"  {item}" for item in items)] if items else []
