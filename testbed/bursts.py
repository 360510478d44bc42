"""The stand-in railway span, whose sensors wake for each train."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import Beam, Sensor, Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.models.model import Model
from spanwatch.models.training.model import train
from spanwatch.samples import DAY_S, NS, Block, Reading, Scalar, Stream
from testbed.standins import standin
from testbed.traffic import START_NS

EVERY_S, FS = 1800, 100
SENSORS = tuple(Sensor(f"A{i}", x_m) for i, x_m in enumerate((6, 13, 20, 27, 34), 1))
STRUCTURE = Structure("railway", FS, SENSORS, beam=Beam((40,), 5e10, 8000), report_every_s=EVERY_S)
WATCHED_FROM_S = START_NS // NS + 2 * DAY_S  # the baseline is of the two days before


def bursts(
    from_s: int, count: int, seed: int, damage: tuple[int, int, float] = (0, 0, 0), skew_s: float = 0
) -> Iterator[list[Reading]]:
    """Each lasts 30 to 60 s, and follows the last by 10 to 30 minutes. Clocks are off by up to `skew_s`."""
    rng, start_s = np.random.default_rng([seed, from_s]), from_s
    for _ in range(count):
        start_s += int(rng.integers(EVERY_S // 3, EVERY_S))
        *channels, celsius = (
            standin("light").railway(start_s, int(rng.integers(30, 61)), True, seed, damage).T
        )
        stamps_ns = start_s * NS + np.round(NS * rng.uniform(-skew_s, skew_s, len(SENSORS))).astype(int)
        blocks = [
            Block(sensor.id, stamp_ns, FS, values.astype(np.float32))
            for sensor, stamp_ns, values in zip(SENSORS, stamps_ns.tolist(), channels, strict=True)
        ]
        readings = [Scalar("air", "temperature", start_s * NS, float(celsius[0])), *blocks]
        yield sorted(readings, key=lambda reading: reading.time_ns)


def stream_of(recorded: list[list[Reading]]) -> Stream:
    return Stream("bursts", True, lambda: (reading for burst in recorded for reading in burst))


def worsening(sound: int, damaged: int, seed: int, from_m: int, skew_s: float = 0) -> list[list[Reading]]:
    """After the sound bursts, 40 % is lost over 3 m."""
    before = list(bursts(WATCHED_FROM_S, sound, seed, skew_s=skew_s))
    return [*before, *bursts(before[-1][-1].end_ns // NS, damaged, seed, (from_m, from_m + 3, 0.4), skew_s)]


@cache
def commissioned(seed: int) -> tuple[Baseline, Model]:
    """On 130 trains, which is nearly two days of them."""
    baseline = learn_baseline(STRUCTURE, [stream_of(list(bursts(START_NS // NS, 130, seed)))])
    return baseline, train(STRUCTURE, baseline, seed, quick=True)
