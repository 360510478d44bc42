"""Speed beside pyOMA2 and KOMA, on one thread: `python -m benchmarks.speed`.

Times are CPU times. The contenders take turns, so that they share whatever else the machine is doing.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

import spanwatch
from benchmarks.peers import PEERS, Peers
from spanwatch.commissioning.files import baseline_path, model_path
from spanwatch.config import load_config
from spanwatch.monitor.monitor import Monitor
from spanwatch.samples import DAY_S, NS, Array, Block
from spanwatch.simulator.bridge import Bridge
from testbed.commissioned import STRUCTURE, commission
from testbed.records import Record, box_girder
from testbed.servers import example_structure
from testbed.signals import MANY_CHANNELS, THREE_SPAN
from testbed.standins import standin

FS = 100
ROUNDS = 8
HOPS = 90  # in a round: a whole number of the periodic looks for a step and at the clocks


def main() -> None:
    traffic = Bridge(STRUCTURE).samples(1600, seed=1)
    cases = {
        "5 × 160,000": Record(THREE_SPAN.ambient(160_000, FS, 1), FS, THREE_SPAN.frequency_hz, 0.005),
        "32 × 60,000": Record(MANY_CHANNELS.ambient(60_000, FS, 1), FS, MANY_CHANNELS.frequency_hz, 0.005),
        "5 × 160,000, sparse traffic": Record(traffic, FS, THREE_SPAN.frequency_hz, 0.005),
    }
    if standin("box_girder"):
        cases["box girder, 5 × 64,000"] = box_girder(9000)
    update = sliding_update()
    with Peers() as peers:
        for name, record in cases.items():
            samples = record.samples
            found_hz = np.array([mode.frequency_hz for mode in spanwatch.identify(samples, FS).modes])
            found, false = record.score(found_hz)
            right = found.all() and not false.any()
            print(f"{name}: {'every mode and no other' if right else f'WRONG MODES {found_hz}'}")
            times: dict[str, list[float]] = {key: [] for key in ("cold", "sliding", *PEERS)}
            for _ in range(ROUNDS):
                for peer in PEERS:
                    times[peer].append(peers.identify(peer, samples, FS).cpu_s)
                times["cold"] += [cpu_s(partial(spanwatch.identify, samples, FS)) for _ in range(5)]
                times["sliding"].append(cpu_s(update) / HOPS)
            mean, best = ({key: pick(values[1:]) for key, values in times.items()} for pick in (np.mean, min))
            for key in (*PEERS, "cold", "sliding")[: 3 + (samples.shape == (160_000, 5))]:
                cells = (
                    f"{label} {1000 * by[key]:7.2f} ms {min(by[peer] for peer in PEERS) / by[key]:6.1f} ×"
                    for label, by in (("mean", mean), ("best", best))
                )
                print(f"  {key:8}", *cells, sep="   ")
        assess_a_day(peers)
    for length in (160_000, 1_600_000):
        work = partial(spanwatch.identify, THREE_SPAN.ambient(length, FS, 2), FS)
        print(f"5 × {length:,}: {1000 * min(cpu_s(work) for _ in range(5)):.1f} ms")


def assess_a_day(peers: Peers) -> None:
    """The whole command with a hop of 100 s, against KOMA, the faster peer, on each of the day's windows."""
    with TemporaryDirectory() as folder, chdir(folder):
        Path("config.toml").write_text(example_structure().replace("hop_s = 5", "hop_s = 100"))
        config, (baseline, model) = load_config(Path("config.toml")), commission(1, quick=True)
        baseline.save(baseline_path(config, STRUCTURE))
        model.save(model_path(config, STRUCTURE))
        np.save("day.npy", day := Bridge(STRUCTURE).samples(DAY_S, seed=3).astype(np.float32))
        for _ in range(3):
            began = os.times()
            subprocess.run(
                [sys.executable, "-m", "spanwatch", "assess", "day.npy"], check=True, capture_output=True
            )
            own_s = sum(os.times()[2:4]) - sum(began[2:4])
            peer_s = sum(peers.identify("koma", window, FS).cpu_s for window in day.reshape(-1, 160_000, 5))
            print(f"a day: assess {own_s:.1f} s, KOMA {peer_s:.1f} s, {peer_s / own_s:.1f} ×")


def sliding_update() -> Callable[[], None]:
    """Feeds a commissioned monitor with a full window `HOPS` more hops, each of which gives a verdict."""
    monitor, hop = Monitor(STRUCTURE, *commission(1, quick=True)), STRUCTURE.hop_samples
    samples: Array = Bridge(STRUCTURE).samples(
        (STRUCTURE.window_hops + 4 * ROUNDS * HOPS) * STRUCTURE.hop_s, seed=2
    )
    blocks = [
        Block(sensor, start * NS // FS, FS, samples[start : start + hop, i].copy())
        for start in range(0, len(samples), hop)
        for i, sensor in enumerate(STRUCTURE.deck_ids)
    ][::-1]

    def feed(hops: int) -> int:
        return sum(len(monitor.feed(blocks.pop())) for _ in range(hops * len(STRUCTURE.sensors)))

    def update() -> None:
        assert feed(HOPS) == HOPS

    feed(STRUCTURE.window_hops)
    return update


def cpu_s(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
