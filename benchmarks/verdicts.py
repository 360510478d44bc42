"""Sizing, placing and timing of damage under sparse traffic: `python -m benchmarks.verdicts`.

Each seed has its own baseline and network, and every record its own traffic.
"""

import argparse
from collections import defaultdict
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from spanwatch.detection.baseline import Baseline
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import assess
from spanwatch.samples import NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage
from testbed.commissioned import STRUCTURE, TEST_CASES, commission, in_zones

RECORDS = 6  # of each test case, for each seed
ONSETS = 2  # of each loss in each zone, for each seed


class Trial:
    def __init__(self, baseline: Baseline, model: Model, seed: int) -> None:
        self._commissioning, self._seeds = (baseline, model), count(1000 * seed)

    def one_window(self, damage: list[Damage], traffic: str = "sparse") -> Assessment:
        stream = Bridge(STRUCTURE, traffic, events=damage).stream(STRUCTURE.window_s, seed=next(self._seeds))
        return list(assess(STRUCTURE, *self._commissioning, stream))[-1]

    def delay_s(self, losses: list[float], limit_s: float) -> float:
        """From the onset to the first finding of damage."""
        seed = next(self._seeds)
        onset_s = STRUCTURE.window_s + np.random.default_rng(seed).integers(100, 200)
        stream = Bridge(STRUCTURE, events=in_zones(losses, onset_s)).stream(onset_s + limit_s, seed=seed)
        alerts = (
            a
            for a in assess(STRUCTURE, *self._commissioning, stream)
            if any(f.kind == "damage" for f in a.findings)
        )
        return next((alert.time_ns / NS - onset_s for alert in alerts), np.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9000, help="the first")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    delays = defaultdict(list)
    for seed in range(args.seed, args.seed + args.seeds):
        trial = Trial(*commission(seed), seed)
        print(f"seed {seed}")
        sizing(trial, "sparse", RECORDS)
        sizing(trial, "dense", 2)
        placing(trial)
        for loss, limit_s in ((0.1, 4 * 3600), (0.4, 3600)):
            delays[loss] += [
                trial.delay_s(list(loss * zone), limit_s) for zone in np.eye(3) for _ in range(ONSETS)
            ]
    for loss, seconds in delays.items():
        print(f"A loss of {loss:.0%} alerts after, in s: {' '.join(f'{s:.0f}' for s in seconds)}")


def sizing(trial: Trial, traffic: str, records: int) -> None:
    rows, withheld = [], 0
    for truth in TEST_CASES * records:
        zones = trial.one_window(in_zones(truth), traffic).zones
        withheld += not zones
        rows += [
            (z.loss - true, z.low <= true <= z.high, true)
            for z, true in zip(zones.values(), truth, strict=False)
        ]
    errors, covered, truths = np.transpose(rows)
    print(
        f"  {traffic} traffic: mean squared error {np.mean(errors**2):.1e}; "
        f"intervals cover {covered.mean():.1%}, and {covered[truths > 0].mean():.1%} of real losses; "
        f"{withheld} of {6 * records} withheld",
        flush=True,
    )


def placing(trial: Trial) -> None:
    missed, blamed = [], []
    for element in range(1, 45):
        from_m, to_m = (element - 1) / 2, element / 2
        verdict = trial.one_window([Damage(0, from_m, to_m, 0.3)])
        near = verdict.location_m is not None and abs(verdict.location_m - (from_m + to_m) / 2) <= 1
        missed += [element] * (verdict.state != "damaged" or not near)
        wrong = {finding.subject for finding in verdict.findings} - {"", f"E{element}"}
        blamed += [f"{element} on {subject}" for subject in wrong]
    print(
        f"  30 % in one element: {44 - len(missed)} of 44 placed; missed {missed}; misblamed {blamed}",
        flush=True,
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
