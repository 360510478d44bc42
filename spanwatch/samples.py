"""What sensors measure. Units are SI, and time is integer nanoseconds since 1970, UTC."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
NS = 1_000_000_000
DAY_S = 86_400
G = 9.80665
LONGEST_BLOCK_S = 120  # longer messages are refused, so a search by start time need look back no further
SLOWEST, FASTEST = 0.95, 32.0  # rates that can be resampled, as multiples of the structure's

SlowQuantity = Literal["temperature", "tilt", "strain", "displacement"]
UNITS: dict[str, str] = {"temperature": "°C", "tilt": "mrad", "strain": "µm/m", "displacement": "mm"}


@dataclass(slots=True)  # never changed, but a frozen one takes thrice as long to make
class Block:
    """Consecutive accelerations of one sensor. NaN marks a missing sample."""

    quantity: ClassVar[Literal["acceleration"]] = "acceleration"
    sensor: str
    start_ns: int
    fs: float
    values: Array

    @property
    def time_ns(self) -> int:
        """The time by which it is ordered among other readings."""
        return self.start_ns

    @property
    def end_ns(self) -> int:
        """When the sample after the last is due."""
        return self.start_ns + round(len(self.values) * NS / self.fs)

    @property
    def resolution_ns(self) -> int:
        """How far its timestamp may be off for having been cut to whole seconds or milliseconds.

        A packet that lasts a whole number of those is stamped so anyway, and is taken at its word.
        """
        last_ns = self.start_ns + round((len(self.values) - 1) * NS / self.fs)
        for unit_ns in (NS, NS // 1000):
            if (self.end_ns - self.start_ns) % unit_ns and not (
                self.start_ns % unit_ns and last_ns % unit_ns
            ):
                return unit_ns
        return 0

    def shifted(self, by_ns: int) -> Block:
        return replace(self, start_ns=self.start_ns + by_ns)

    def within(self, from_ns: int, to_ns: int) -> Block | None:
        """The part of it that lies in a period, if there is any."""
        first, stop = (max(round((edge - self.start_ns) * self.fs / NS), 0) for edge in (from_ns, to_ns))
        part = Block(
            self.sensor, self.start_ns + round(first * NS / self.fs), self.fs, self.values[first:stop]
        )
        return part if len(part.values) else None


@dataclass(frozen=True, slots=True)
class Scalar:
    """One value of a quantity that changes slowly, in its unit of `UNITS`."""

    sensor: str
    quantity: SlowQuantity
    time_ns: int
    value: float

    @property
    def end_ns(self) -> int:
        return self.time_ns

    def shifted(self, by_ns: int) -> Scalar:
        return replace(self, time_ns=self.time_ns + by_ns)

    def within(self, from_ns: int, to_ns: int) -> Scalar | None:
        return self if from_ns <= self.time_ns < to_ns else None


Reading = Block | Scalar  # `quantity` tells them apart


@dataclass(frozen=True)
class Stream:
    """A structure's readings in time order, from recordings, the journal or the simulator."""

    source: str
    timed: bool  # False where the source has no timestamps: its times then count from zero
    readings: Callable[[], Iterator[Reading]]  # each call starts again from the beginning
    files: Sequence[tuple[Path, int, int]] = ()  # that it is read from, each with its start and end


@dataclass(frozen=True, slots=True)
class Hop:
    """One hop of all a structure's accelerometers on a common time grid."""

    quantity: ClassVar[Literal["acceleration"]] = "acceleration"
    number: int  # see `Structure.hop_end_ns`
    end_ns: int
    values: Array  # samples × `Structure.accelerometers`, float32, NaN where missing
    resynchronised: bool = False  # whether the hops before it were aligned by clocks that have proved wrong
    offsets_s: Array | None = None  # by which each sensor's stamps were late, where that has been corrected

    def first(self, sensors: int) -> Hop:
        """With so many of its sensors."""
        if sensors == self.values.shape[1]:
            return self
        offsets_s = None if self.offsets_s is None else self.offsets_s[:sensors]
        return replace(self, values=self.values[:, :sensors], offsets_s=offsets_s)


def centred(values: Array) -> Array:
    """Each row less its mean, in C order."""
    return np.subtract(values, values.sum(axis=-1, keepdims=True) / values.shape[-1], order="C")  # type: ignore[no-any-return]
