"""What sensors measure, in SI units. Time is integer nanoseconds since 1970, UTC."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
NS = 1_000_000_000
DAY_S = 86_400
G = 9.80665


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive accelerations of one sensor. NaN marks a missing sample."""

    sensor: str
    start_ns: int
    fs: float
    values: Array

    @property
    def time_ns(self) -> int:
        """Where it stands among all readings."""
        return self.start_ns

    @property
    def end_ns(self) -> int:
        """When the sample after the last is due."""
        return self.start_ns + round(len(self.values) * NS / self.fs)


@dataclass(frozen=True, slots=True)
class Temperature:
    sensor: str
    time_ns: int
    celsius: float


Reading = Block | Temperature


@dataclass(frozen=True)
class Stream:
    """A structure's readings in time order, from recordings, the journal or the simulator."""

    source: str
    timed: bool  # False where the source has no timestamps: its times then count from zero
    readings: Callable[[], Iterator[Reading]]  # each call starts again from the beginning


@dataclass(frozen=True, slots=True)
class Hop:
    """One hop of all a structure's sensors on a common time grid."""

    end_ns: int
    values: Array  # samples × sensors in the config's order, float32, NaN where missing
