"""`spanwatch identify`: the modes in any recording."""

import argparse
import csv
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from spanwatch.analyses.tension import Tension, measure_tension
from spanwatch.cli.common import print_json
from spanwatch.cli.recording import add_recording_arguments, chosen_recording
from spanwatch.config import Cable
from spanwatch.config.structure_checks import LONGEST_CABLE_M, SHORTEST_CABLE_M
from spanwatch.errors import InputError
from spanwatch.formats.recordings import Recording
from spanwatch.modal.identify import identify_chunks
from spanwatch.modal.results import Identification
from spanwatch.modal.sums import MIN_SAMPLES
from spanwatch.samples import Array
from spanwatch.wording import clock_time, kilonewtons

_SHAPE_ENTRIES = 10  # more would not fit a line; --json and --plot have them all
_COLUMNS = ("frequency_hz", "frequency_sd_hz", "damping_ratio", "damping_sd", "mpc", "uncertain")
_PATIENCE_S = 2
CABLE_S = 3600
NO_SERIES = "no series of three harmonics or more fits a cable of that length beyond doubt"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--method", choices=("era", "ssi"), default="ssi", help="default: ssi")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the diagram and the shapes")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write the modes as a table")
    parser.add_argument("--rejected", action="store_true", help="say why recurring poles were rejected")
    cable = parser.add_argument_group("for the force in a cable, from each channel")
    cable.add_argument("--length", "--length-m", type=float, metavar="M", help="its free length")
    cable.add_argument("--mass", "--mass-kg-per-m", type=float, metavar="KG_PER_M")
    cable.add_argument("--ends", choices=("pinned", "clamped"), help="default: the interval covers both")
    cable.add_argument("--bending-stiffness", type=float, metavar="N_M2", help="default: it is fitted")


def run(args: argparse.Namespace) -> None:
    cable, recording = _cable(args), chosen_recording(args)
    if recording.length < MIN_SAMPLES:
        raise InputError(
            f"{args.file}: {recording.length} samples are too few, at least {MIN_SAMPLES} are needed"
        )
    found = identify_chunks(
        _with_progress(recording), recording.fs, names=recording.labels, method=args.method
    )
    forces = _forces(recording, cable) if cable else {}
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
            | ({"cables": {name: _force_document(each) for name, each in forces.items()}} if cable else {})
        )
    else:
        sections = _sections(recording, found, args.rejected)
        sections.append([_force_text(name, tension) for name, tension in forces.items()])
        print("\n\n".join("\n".join(lines) for lines in sections if lines))
    if args.csv:
        _write_csv(args.csv, found, recording.labels)
    if args.plot:
        from spanwatch.report.identification import save_identification

        save_identification(args.plot, found, recording.labels, title=args.file.name)


def _cable(args: argparse.Namespace) -> Cable | None:
    if all(each is None for each in (args.length, args.mass, args.ends, args.bending_stiffness)):
        return None
    length_m, mass, stiffness = args.length or 0, args.mass or 0, args.bending_stiffness
    if not (
        SHORTEST_CABLE_M <= length_m <= LONGEST_CABLE_M
        and 0 < mass < math.inf
        and 0 <= (stiffness or 0) < math.inf
    ):
        raise InputError(
            f"a cable needs --length from {SHORTEST_CABLE_M} to {LONGEST_CABLE_M} m and --mass above 0 kg/m. "
            "Its bending stiffness cannot be negative"
        )
    return Cable("", "", length_m, mass, args.ends, stiffness)


def _forces(recording: Recording, cable: Cable) -> dict[str, Tension | None]:
    """From the first hour, within which the temperature changes a force but little."""
    chunks, wanted = [], round(CABLE_S * recording.fs)
    for chunk in recording.chunks():
        chunks.append(chunk[:wanted])
        if (wanted := wanted - len(chunk)) <= 0:
            break
    channels = zip(recording.labels, np.concatenate(chunks).T, strict=True)
    forces = {name: measure_tension(samples, recording.fs, cable) for name, samples in channels}
    if not any(forces.values()):
        raise InputError(f"{recording.path}: {NO_SERIES}. Without --length and --mass its modes are listed")
    return forces


def _force_document(tension: Tension | None) -> dict[str, object] | None:
    if tension is None:
        return None
    harmonics = dict(zip(tension.series.numbers.tolist(), tension.series.frequency_hz.tolist(), strict=True))
    return {key: value for key, value in vars(tension).items() if key != "series"} | {
        "harmonics_hz": harmonics
    }


def _force_text(name: str, tension: Tension | None) -> str:
    if tension is None:
        return f"Force at {name}: {NO_SERIES}."
    numbers = tension.series.numbers
    return (
        f"Force at {name}: {kilonewtons(tension.force_kn, tension.low, tension.high)}, "
        f"with its 95 % interval, from {len(numbers)} of harmonics {numbers[0]} to {numbers[-1]}. "
        f"Bending stiffness: {tension.bending_stiffness_n_m2:.2g} N m²."
    )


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
    start = "" if recording.start_ns is None else f", from {clock_time(recording.start_ns)}"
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
