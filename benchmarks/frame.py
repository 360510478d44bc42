"""The IASC-ASCE frame: its published frequencies, and the second paper's study of it.

    SPANWATCH_DATA=FOLDER .venv/bin/python -m benchmarks.frame

The published frequencies are read from FOLDER/asce. The paper's experiments are not available, so the "real"
frame is this project's own stand-in: the model with other sections, masses and scatter.
"""

import argparse
import os
from itertools import product
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from benchmarks import modal_study as study
from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import EXAMPLES, load_config
from spanwatch.models.training.classifier import Search, train_classifier
from spanwatch.models.training.model import train
from spanwatch.monitor.monitor import assess
from spanwatch.simulator.bridge import Bridge
from spanwatch.structures.calibration import modes_of
from spanwatch.structures.twin import model_of
from testbed.frame import BRACES, STOREY_M, frequency_gaps, removed

MODES = 5
CORNER = ("south-e", "east-s")
NOISES = {"the paper's noise": study.Noise(shape_spread=0), "the railway study's ±0.004 too": study.Noise()}
SPLITS = {"draws of noise": False, "whole scenarios": True}


CONFIGURATIONS = {
    "1 fully braced": [],
    "2 east side": removed(["east-*"], [1, 2, 3, 4]),
    "3 corner, all storeys": removed(CORNER, [1, 2, 3, 4]),
    "4 corner, storeys 1, 4": removed(CORNER, [1, 4]),
    "5 corner, storey 1": removed(CORNER, [1]),
    "6 north, storey 2": removed(["north-*"], [2]),
}


def as_built(drawn):
    """Softer joints and braces, and slabs that are heavier and off centre."""
    softer = {"column": 0.9, "beam": 0.7, "brace": 0.8}
    sections = [
        replace(s, elastic_modulus_pa=softer[s.name] * s.elastic_modulus_pa) for s in drawn.frame.sections
    ]
    floors = [
        replace(
            floor,
            mass_kg=more * floor.mass_kg,
            inertia_kg_m2=0.9 * floor.inertia_kg_m2,
            centre_m=(1.28, 1.21),
        )
        for floor, more in zip(drawn.frame.floors, (1.05, 1.1, 1.0, 1.08), strict=True)
    ]
    return replace(drawn, frame=replace(drawn.frame, sections=tuple(sections), floors=tuple(floors)))


def held_out_accuracy(drawn, seed):
    model = model_of(drawn)
    sensors = model.readings([*(replace(sensor, z_m=0) for sensor in drawn.sensors[:3]), *drawn.sensors])
    healthy = modes_of(model, sensors, model.intact(), MODES)
    braces = np.flatnonzero(model.cover(0, 4 * STOREY_M, BRACES))
    exact, severities = study.one_at_a_time(
        model, sensors, model.intact(), healthy, braces, np.arange(1, 10) / 10
    )
    for (label, noise), (split, whole) in product(NOISES.items(), SPLITS.items()):
        rng = np.random.default_rng(seed)
        learning, held, bound = study.data_sets(exact, severities, MODES, noise, rng, whole)
        print(f"{exact.shape[1]} inputs with {label}, {split} held out (the paper reports 98.7 %):")
        study.print_score("Bayes", bound)
        study.print_score("N1", train_classifier(learning, "N1", Search(1, 0, 8000), seed).score(held))


def monitored(drawn, seed):
    def stream(events, windows, number):
        frame = Bridge(as_built(drawn), scatter=0.05, build_seed=seed, events=events)
        return frame.stream(windows * drawn.window_s, seed=seed + number)

    baseline = learn_baseline(drawn, [stream([], 12, 0)])
    model = train(drawn, baseline, seed)
    print(
        f"The monitor, on accelerations of a frame with modes at {baseline.setup.frequency_hz.round(2)} Hz:"
    )
    for number, (name, events) in enumerate(CONFIGURATIONS.items(), 1):
        *_, verdict = assess(drawn, baseline, model, stream(events, 1, number))
        print(f"  {name:24}{verdict.state:10}{study.advice(verdict):12}{len(verdict.modes)} modes")
        for finding in verdict.findings:
            print(f"      {finding.summary}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=100, help="those below 100 served in development")
    parser.add_argument("--only", choices=("frequencies", "classifier", "monitor"))
    args = parser.parse_args()
    drawn = load_config(EXAMPLES / "asce-frame.toml").structures[0]
    if args.only in (None, "frequencies"):
        folder = Path(os.environ.get("SPANWATCH_DATA") or parser.error("set SPANWATCH_DATA"))
        for (freedoms, pattern), gap in frequency_gaps(drawn, folder / "asce" / "frequencies_hz.csv").items():
            print(
                f"{freedoms:3} degrees of freedom, pattern {pattern}: within {gap:.4f} Hz of the 12 published"
            )
    if args.only in (None, "classifier"):
        held_out_accuracy(drawn, args.seed)
    if args.only in (None, "monitor"):
        monitored(drawn, args.seed)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
