"""Reads the damage cases that `spanwatch train` is given."""

from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.errors import InputError
from spanwatch.formats.columns import read_columns
from spanwatch.formats.recordings import streams
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import assess
from spanwatch.samples import Array
from spanwatch.structures.cases import Cases, from_records, from_table
from spanwatch.structures.pairing import Modes

WINDOWS_PER_RECORD = 16  # more would overlap too much to add anything


def read_modes(path: Path, structure: Structure, baseline: Baseline) -> Cases:
    """A row for each mode of each case."""
    structure = baseline.narrowed(structure)
    table, losses = _read(path, structure, "case", ["frequency_hz", *structure.deck_ids])
    hz, shapes = table["frequency_hz"].to_numpy(), table[list(structure.deck_ids)].to_numpy()
    if (hz <= 0).any():
        raise InputError(f"{path}: a frequency is not positive; leave out rigid-body modes")
    cases = {}
    for name, rows in table.groupby("case", sort=False).indices.items():
        if np.ptp(losses[rows], axis=0).any():
            raise InputError(
                f"{path}: the rows of case {name} differ in their losses; give each case its own name"
            )
        cases[name] = losses[rows[0]], Modes(hz[rows], shapes[rows])
    return from_table(cases, baseline)


def read_recordings(path: Path, structure: Structure, baseline: Baseline) -> Cases:
    """A row for each file, which is named relative to the table."""
    structure = baseline.narrowed(structure)
    table, losses = _read(path, structure, "file", [])
    windows = [_windows(path.parent / name, structure, baseline) for name in table["file"]]
    return from_records(list(zip(losses, windows, strict=True)), baseline)


def _read(path: Path, structure: Structure, label: str, numbers: list[str]) -> tuple[pd.DataFrame, Array]:
    """The table, and its losses as rows × zones."""
    zones = [zone.name for zone in structure.watched_zones]
    if not zones:
        raise InputError(f"{structure.name} has no zones to label: list them, and set imported = true")
    if len({label, *zones, *numbers}) <= len(zones) + len(numbers):
        raise InputError(
            "a zone and a sensor have the same name, so no table can tell them apart: rename one"
        )
    columns = [label, *zones, *numbers]
    rows = read_columns(path, columns)
    table = pd.DataFrame(list(rows.values()), columns=columns)
    if table.empty:
        raise InputError(f"{path} has no rows; list the cases under its header")
    for name in columns[1:]:
        with_points = table[name].str.replace(",", ".")
        table[name] = pd.to_numeric(with_points, errors="coerce").astype(float)
        sound = table[name].between(0, 1) if name in zones else np.isfinite(table[name])
        if not sound.all():
            wanted = "the fraction of stiffness lost, from 0 to 1" if name in zones else "a number"
            raise InputError(f"{path}, line {list(rows)[sound.argmin()]}: {name} must be {wanted}")
    return table, table[zones].to_numpy()


def _windows(path: Path, structure: Structure, baseline: Baseline) -> list[Modes]:
    def is_complete(assessment: Assessment) -> bool:
        shapes, layout = [mode.shape for mode in assessment.modes.values()], baseline.layout
        return len(shapes) == layout.modes and bool(
            np.all(np.any(shapes, axis=0) >= layout.shapes.any(axis=0))
        )

    seen = [
        [assessment.modes[number] for number in sorted(assessment.modes)]
        for stream in streams([path], structure)
        for assessment in assess(structure, baseline, None, stream)
        if is_complete(assessment)
    ]
    if not seen:
        raise InputError(f"no window of {path} shows all of the baseline's modes and sensors: leave it out")
    return [
        Modes(np.array([mode.frequency_hz for mode in modes]), np.array([mode.shape for mode in modes]))
        for modes in seen[:: -(-len(seen) // WINDOWS_PER_RECORD)]
    ]
