"""Errors of frequency beside the peers, and the coverage of intervals: `python -m benchmarks.accuracy`."""

import argparse
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

import spanwatch
from benchmarks.peers import PEERS, Peers
from spanwatch.modal.results import Mode
from spanwatch.samples import Array
from spanwatch.simulator.bridge import Bridge
from spanwatch.structures.twin import beam_of
from testbed.commissioned import STRUCTURE
from testbed.signals import THREE_SPAN, System

FS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9000, help="the first")
    parser.add_argument("--seeds", type=int, default=40)
    args = parser.parse_args()
    beam = beam_of(STRUCTURE)
    hz, vectors = beam.modes(beam.intact(), 4)
    simulated = System(hz, 0.01 * (hz / hz[0]) ** 0.93, (beam.readings(STRUCTURE.sensors) @ vectors).T)
    seeds = range(args.seed, args.seed + args.seeds)
    with Peers() as peers:
        compare("stationary", THREE_SPAN, lambda seed: THREE_SPAN.ambient(160_000, FS, seed), seeds, peers)
        compare(
            "sparse traffic", simulated, lambda seed: Bridge(STRUCTURE).samples(1600, seed=seed), seeds, peers
        )


def compare(title: str, truth: System, record: Callable[[int], Array], seeds: range, peers: Peers) -> None:
    found: dict[str, list[Array]] = {name: [] for name in ("spanwatch", *PEERS)}
    covered = []
    for seed in seeds:
        samples = record(seed)
        modes = spanwatch.identify(samples, FS).modes
        found["spanwatch"].append(np.array([mode.frequency_hz for mode in modes]))
        for peer in PEERS:
            found[peer].append(peers.identify(peer, samples, FS).frequencies_hz)
        if len(modes) == len(truth.shapes):
            covered += [covers(mode, truth, i) for i, mode in enumerate(modes)]
    print(f"{title}, {len(seeds)} seeds: root mean square error of each frequency and of all, in %")
    for name, runs in found.items():
        errors = np.array([[nearest_error(hz, true) for true in truth.frequency_hz] for hz in runs])
        extra, missed = sum(map(len, runs)) - np.isfinite(errors).sum(), np.isnan(errors).sum()
        rms = 100 * np.sqrt([*np.nanmean(errors**2, axis=0), np.nanmean(errors**2)])
        print(f"  {name:10}", *(f"{value:7.4f}" for value in rms), f"  {missed} missed, {extra} extra")
    print(
        "  95 % intervals cover: frequency {:.1%}, damping {:.1%}, shape {:.1%}".format(
            *np.mean(covered, axis=0)
        ),
        flush=True,
    )


def nearest_error(hz: Array, true_hz: float) -> float:
    """NaN where nothing is within 3 %."""
    errors = np.append(hz / true_hz - 1, np.inf)
    error = float(errors[np.abs(errors).argmin()])
    return error if abs(error) < 0.03 else np.nan


def covers(mode: Mode, truth: System, i: int) -> list[float]:
    shape = np.array(mode.shape)
    true_shape = truth.shapes[i] * (shape @ shape) / (truth.shapes[i] @ shape)
    return [
        abs(mode.frequency_hz - truth.frequency_hz[i]) < 1.96 * mode.frequency_sd_hz,
        abs(mode.damping_ratio - truth.damping_ratio[i]) < 1.96 * mode.damping_sd,
        float(np.mean(np.abs(shape - true_shape) < 1.96 * np.array(mode.shape_sd))),
    ]


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
