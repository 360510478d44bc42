"""`spanwatch model`"""

import argparse
from typing import Any

from threadpoolctl import threadpool_limits

from spanwatch.cli.common import print_json, selected
from spanwatch.commissioning.comparison import model_comparison
from spanwatch.commissioning.files import baseline_path
from spanwatch.detection.baseline import Baseline
from spanwatch.structures.calibration import fit_text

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
    path = baseline_path(config, structure)
    with threadpool_limits(1):
        document = model_comparison(structure, Baseline.load(path, structure) if path.exists() else None)
    if args.json:
        print_json(document)
    else:
        _print(document)


def _print(document: dict[str, Any]) -> None:
    columns = {
        key: heading for key, heading in COLUMNS.items() if any(key in mode for mode in document["modes"])
    }
    print("  ".join(["mode", *columns.values(), *(f"{sensor:>6}" for sensor in document["sensors"])]))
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
    if "misfit" in document:
        print(fit_text(document["misfit"]))
    if "refused" in document:
        print(f"Not calibrated, as {document['refused']}.")
