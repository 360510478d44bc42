"""Cases I to IV of the symmetry paper, by its method as published: `python -m benchmarks.paper`.

Each case has 11 training records and 6 test records of 2,000 s, cut into 81 windows of 1,600 s. The five
inputs are Fre-GraRMSC1 by plain NExT-ERA. Folds hold out whole records, each with its mirror image.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits
from torch import Tensor

from spanwatch.modal.change import Layout, measure
from spanwatch.modal.discovery import discover
from spanwatch.modal.following import Setup
from spanwatch.modal.window import Window
from spanwatch.models import indicator
from spanwatch.models.training.fitting import Schedule, fit
from spanwatch.samples import Array, Hop
from spanwatch.simulator.bridge import Bridge
from testbed.commissioned import STRUCTURE, TEST_CASES, in_zones

TRAINING_CASES = [
    *[(0, loss, 0) for loss in (0, 0.2, 0.3, 0.4)],
    *[(loss, 0, 0) for loss in (0.1, 0.3, 0.5)],
    *[(first, second, 0) for first in (0.2, 0.4) for second in (0.2, 0.4)],
]
# Each case's scatter of stiffness, whether it is mirrored, and the paper's test loss.
CASES = {
    "I": (0, False, 1.2e-2),
    "II": (0, True, 1.5e-4),
    "III": (0.03, True, 2.6e-4),
    "IV": (0.05, True, 3.4e-4),
}
SCHEDULE = Schedule(500, fold_steps=200, final_steps=5000, folds=5, learning_rate=0.003, decay_in_loss=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9000, help="the first")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    errors, last_zone = defaultdict(list), defaultdict(list)
    truth = np.array(TEST_CASES)[:, None]
    for seed in range(args.seed, args.seed + args.seeds):
        bridges = {scatter: features(scatter, seed) for scatter in {case[0] for case in CASES.values()}}
        for name, (scatter, mirrored, _) in CASES.items():
            for schedule in (SCHEDULE, replace(SCHEDULE, pretrain_steps=0)):
                losses = predictions(bridges[scatter], mirrored, schedule, seed)
                errors[name, schedule.pretrain_steps > 0].append(np.mean((losses - truth) ** 2))
                last_zone[name].append(losses[-1, :, -1].mean())
    print(f"Mean squared error on the test cases: the mean of {args.seeds} seeds, and their range")
    print("case  paper    with pretraining            without                     element 38 at 0.4")
    for name, (_, _, published) in CASES.items():
        runs = (errors[name, pretrained] for pretrained in (True, False))
        cells = (f"{np.mean(run):.1e} ({min(run):.1e} to {max(run):.1e})" for run in runs)
        print(f"{name:4}  {published:.1e} ", *cells, f"{np.mean(last_zone[name][::2]):.3f}")


def features(scatter: float, seed: int) -> Array:
    """Records × windows × 5, against the mean of the healthy record. The test records come last."""
    records = [
        Bridge(STRUCTURE, "dense", scatter=scatter, build_seed=seed, events=in_zones(losses))
        .samples(2000, seed=100 * seed + i)
        .reshape(-1, STRUCTURE.hop_samples, len(STRUCTURE.sensors))
        for i, losses in enumerate([*TRAINING_CASES, *TEST_CASES])
    ]
    setup = discover(STRUCTURE, [Hop(0, values) for values in records[0]])
    assert setup
    matrix = indicator.published(
        STRUCTURE.sensors, Layout(setup.frequency_hz, setup.damping_ratio, setup.shapes)
    )[1]
    values = np.array([changes(record, setup) for record in records]) @ matrix.T
    relative: Array = values - values[0].mean(axis=0)
    return relative


def changes(hops: Array, setup: Setup) -> list[Array]:
    window = Window(setup, STRUCTURE.sample_rate_hz, STRUCTURE.hop_s, STRUCTURE.window_hops, "era")
    values = []
    for number, samples in enumerate(hops):
        window.push(number, samples)
        if number + 1 >= STRUCTURE.window_hops:
            observed = window.identify()
            assert observed
            window.follow(observed)
            assert observed.tracks[0] == 0
            values.append(np.nan_to_num(measure(observed, setup).value))
    return values


def predictions(values: Array, mirrored: bool, schedule: Schedule, seed: int) -> Array:
    """Test records × windows × 3. As in the paper, element 22 is taken to mirror onto itself."""
    inputs, tests = np.split(values, [len(TRAINING_CASES)])
    losses, records = np.array(TRAINING_CASES), np.arange(len(TRAINING_CASES))
    if mirrored:
        images = np.concatenate([-inputs[1:, :, 3::-1], inputs[1:, :, 4:]], axis=2)
        inputs, losses = np.concatenate([inputs, images]), np.concatenate([losses, losses[1:, ::-1]])
        records = np.append(records, records[1:])
    windows, inputs = inputs.shape[1], inputs.reshape(-1, 5)
    centre, scale = inputs.mean(axis=0), inputs.std(axis=0)
    labels = np.repeat(losses, windows, axis=0), np.repeat(records, windows)
    network = fit((5, 192, 128, 3), (inputs - centre) / scale, *labels, squared_error, schedule, seed).network
    return network.outputs((tests - centre) / scale).clip(0)


def squared_error(outputs: Tensor, losses: Tensor) -> Tensor:
    """Taken before the ReLU, which would let the outputs for the two ends switch each other off."""
    return (outputs - losses).square().mean()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
