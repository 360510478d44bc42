"""`spanwatch model`"""

import argparse
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from spanwatch.cli.common import print_json, selected
from spanwatch.config import Structure
from spanwatch.errors import InputError
from spanwatch.modal.shapes import mac, nearest_real
from spanwatch.models.baseline import Baseline
from spanwatch.models.calibration import modes_of
from spanwatch.models.pairing import Modes, follow, match
from spanwatch.models.twin import measured_modes, model_of, pair
from spanwatch.samples import Array
from spanwatch.store.commissioning import baseline_path

COLUMNS = {  # the key, and the heading
    "frequency_hz": "model, Hz",
    "measured_hz": "measured, Hz",
    "mac": "   MAC",
    "calibrated_hz": "calibrated, Hz",
    "calibrated_mac": "   MAC",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Modes up to half the sample rate are listed, and at least four."


def run(args: argparse.Namespace) -> None:
    config, structure = selected(args)
    drawn = _modes(structure, None)
    modes: list[dict[str, Any]] = [
        {"frequency_hz": hz, "frequency_sd_hz": 0.0, "damping_ratio": None, "shape": _unit(shape)}
        for hz, shape in zip(drawn.hz, drawn.shapes, strict=True)
    ]
    document: dict[str, Any] = {"structure": structure.name}
    if baseline_path(config, structure).exists():
        with threadpool_limits(1):
            document |= _compare(
                structure, Baseline.load(baseline_path(config, structure), structure), drawn, modes
            )
    document["modes"] = [
        mode
        for i, mode in enumerate(modes)
        if i < 4 or mode["frequency_hz"] < structure.sample_rate_hz / 2 or "measured_hz" in mode
    ]
    if args.json:
        print_json(document)
    else:
        _print(document, structure)


def _modes(structure: Structure, condition: Array | None) -> Modes:
    model = model_of(structure)
    condition = model.intact() if condition is None else condition
    return modes_of(model, model.readings(structure.sensors), condition)


def _unit(shape: Array) -> Array:
    return nearest_real(shape[None])[0] if shape.any() else shape


def _compare(
    structure: Structure, baseline: Baseline, drawn: Modes, modes: list[dict[str, Any]]
) -> dict[str, Any]:
    """Adds the measured and calibrated values to `modes`, and returns what else there is to say."""
    measured = measured_modes(baseline)
    used = measured.shapes.any(axis=0)
    drawn = Modes(drawn.hz, drawn.shapes * used)
    try:
        pairing = pair(structure, baseline)
    except InputError as error:
        (rows, columns), notes = match(measured, drawn), dict[str, Any](refused=str(error))
    else:
        calibrated = _modes(structure, pairing.condition)
        calibrated = Modes(calibrated.hz, calibrated.shapes * used).subset(pairing.modelled)
        rows, notes = pairing.measured, {"misfit": pairing.misfit, "calibration": pairing.factors}
        columns = follow(calibrated, drawn)[0]  # calibration can change the modes' order
        alike = mac(measured.shapes[rows], calibrated.shapes).diagonal()
        for column, hz, value in zip(columns, calibrated.hz, alike, strict=True):
            modes[column] |= {"calibrated_hz": hz, "calibrated_mac": value}
    for row, column in zip(rows, columns, strict=True):
        modes[column] |= {
            "measured_hz": measured.hz[row],
            "mac": mac(measured.shapes, drawn.shapes)[row, column],
        }
    return notes | {"unpaired_hz": np.delete(measured.hz, rows)}


def _print(document: dict[str, Any], structure: Structure) -> None:
    columns = {
        key: heading for key, heading in COLUMNS.items() if any(key in mode for mode in document["modes"])
    }
    print("  ".join(["mode", *columns.values(), *(f"{sensor:>6}" for sensor in structure.sensor_ids)]))
    for number, mode in enumerate(document["modes"], 1):
        cells = [
            (f"{mode[key]:.4f}" if key in mode else "-").rjust(len(heading))
            for key, heading in columns.items()
        ]
        print("  ".join([f"{number:4}", *cells, *(f"{entry:z6.3f}" for entry in mode["shape"])]))
    for name, value in document.get("calibration", {}).items():
        print(f"Calibrated {name}: {value:.3g}")
    for hz in document.get("unpaired_hz", ()):
        print(f"The model lacks the measured mode at {hz:.4f} Hz, which serves detection only.")
    if "refused" in document:
        print(f"Not calibrated, as {document['refused']}.")
