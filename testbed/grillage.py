"""The stand-in highway bridge of four girders, under its own weather and traffic."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import Structure, load_config
from spanwatch.detection.baseline import Baseline
from spanwatch.samples import NS, Stream
from testbed.standins import standin, stream_of

START_S = 1_790_812_800  # a midnight
HOUR_S = 3600
WINDOW_H = 1600 / HOUR_S
PIECE_S = 6 * HOUR_S  # simulated at a time, to spare the memory

State = Callable[[float], dict]  # the arguments of the stand-in's `modes`, by time


@cache
def structure() -> Structure:
    return load_config(Path(standin("grillage").__file__).with_suffix(".toml")).structures[0]


def hours(
    from_h: float, to_h: float, seed: int, mean_c: float = 12, state: State = lambda _: {}
) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Pieces of a recording, each with its start. Hours count from `START_S`."""
    model, end_s = standin("grillage"), START_S + round(to_h * HOUR_S)
    for start_s in range(START_S + round(from_h * HOUR_S), end_s, PIECE_S):
        samples = model.record(start_s, min(PIECE_S, end_s - start_s), mean_c, state, seed)
        yield start_s * NS, dict(zip(model.NAMES, samples.T, strict=True))


def stream(*args, thermometer: bool = True, **options) -> Stream:
    """Takes the arguments of `hours`."""

    def pieces() -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        for start_ns, channels in hours(*args, **options):
            yield start_ns, {name: each for name, each in channels.items() if thermometer or name != "temp"}

    return stream_of(pieces, structure().sample_rate_hz)


def between(from_h: float, to_h: float, **condition: object) -> State:
    return lambda time_s: condition if from_h <= (time_s - START_S) / HOUR_S < to_h else {}


def baseline(seed: int, days: float = 1, from_h: float = 0) -> Baseline:
    return learn_baseline(structure(), [stream(from_h, from_h + 24 * days, seed)])


def zone_loss(name: str, damage: tuple[int, float, float, float]) -> float:
    """The mean loss of a zone that holds all of this damage."""
    zone, (_, from_m, to_m, loss) = next(each for each in structure().zones if each.name == name), damage
    return loss * (to_m - from_m) / (zone.to_m - zone.from_m)
