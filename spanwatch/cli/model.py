"""`spanwatch model`"""

import argparse
from typing import Any

import numpy as np

from spanwatch.cli.common import print_json, selected
from spanwatch.modal.shapes import mac
from spanwatch.models.baseline import Baseline
from spanwatch.models.twin import beam_of, pair, sensor_matrix
from spanwatch.store.commissioning import baseline_path

MOST_MODES = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Modes up to half the sample rate are listed, and at least four."


def run(args: argparse.Namespace) -> None:
    config, structure = selected(args)
    beam = beam_of(structure)
    hz, vectors = beam.modes(beam.intact(), MOST_MODES)
    shapes = (sensor_matrix(beam, structure) @ vectors).T
    peaks = shapes[np.arange(len(hz)), np.abs(shapes).argmax(axis=1)]
    shapes /= np.where(peaks, peaks, 1)[:, None]
    modes: list[dict[str, Any]] = [
        {"frequency_hz": hz[i], "frequency_sd_hz": 0.0, "damping_ratio": None, "shape": shapes[i]}
        for i in range(max(4, (hz < structure.sample_rate_hz / 2).sum()))
    ]
    if baseline_path(config, structure).exists():
        baseline = Baseline.load(baseline_path(config, structure), structure)
        pairing, alike = pair(structure, baseline), mac(baseline.layout.shapes, shapes)
        for measured, modelled in zip(pairing.measured, pairing.modelled, strict=True):
            if modelled < len(modes):
                modes[modelled] |= {
                    "measured_hz": baseline.setup.frequency_hz[measured],
                    "mac": alike[measured, modelled],
                }
    if args.json:
        print_json({"structure": structure.name, "modes": modes})
        return
    print("mode  model, Hz  measured, Hz    MAC" + "".join(f"{sensor:>8}" for sensor in structure.sensor_ids))
    for number, mode in enumerate(modes, 1):
        measured = (
            f"{mode['measured_hz']:12.4f}  {mode['mac']:5.3f}" if "mac" in mode else f"{'-':>12}  {'-':>5}"
        )
        print(
            f"{number:4}  {mode['frequency_hz']:9.4f}  {measured}"
            + "".join(f"{entry:z8.3f}" for entry in mode["shape"])
        )
