"""The structure's temperature as each of its thermometers suggests it, at several thermal lags."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from spanwatch.samples import NS, Array, Scalar

LAGS_S = 3600 * np.array([0.25, 1, 2, 3, 5, 8, 16, 32])
STALE_S = 3 * 3600
MAX_THERMOMETERS = 32
PLAUSIBLE_C = (-60.0, 80.0)  # 85 and -127 are what common probes send when they fail
COLD_START_C = 5.0  # how far a first reading may be from the structure's own temperature
DRIFT_C_PER_S = 1.5 / 3600  # how fast a reading goes out of date on a clear morning
NO_READING = "the thermometer gives no plausible reading"
UNKNOWN = np.full((2, len(LAGS_S)), np.nan)


@dataclass
class Thermometer:
    read_ns: int
    celsius: float
    lagged_c: Array  # by first-order lag
    error_c: Array  # their likely error

    def is_fresh(self, time_ns: int) -> bool:
        return abs(time_ns - self.read_ns) < STALE_S * NS


@dataclass
class Thermometry:
    thermometers: dict[str, Thermometer] = field(default_factory=dict)
    began_ns: int | None = None
    time_ns: int = 0  # of the last `advance`

    @property
    def working(self) -> list[str]:
        return [name for name, each in self.thermometers.items() if each.is_fresh(self.time_ns)]

    @property
    def celsius(self) -> dict[str, float]:
        """Of those that work, hardly lagged."""
        return {name: float(self.thermometers[name].lagged_c[0]) for name in self.working}

    def add(self, reading: Scalar) -> None:
        if reading.quantity != "temperature" or not PLAUSIBLE_C[0] < reading.value < PLAUSIBLE_C[1]:
            return
        if known := self.thermometers.get(reading.sensor):
            known.read_ns, known.celsius = reading.time_ns, reading.value
        elif len(self.thermometers) < MAX_THERMOMETERS:
            start = np.full(len(LAGS_S), float(reading.value)), np.full(len(LAGS_S), COLD_START_C)
            self.thermometers[reading.sensor] = Thermometer(reading.time_ns, reading.value, *start)

    def advance(self, time_ns: int) -> None:
        elapsed_s = 0 if self.began_ns is None else max(time_ns - self.time_ns, 0) / NS
        self.began_ns, self.time_ns = self.began_ns or time_ns, time_ns
        gained = -np.expm1(-elapsed_s / LAGS_S)
        for each in self.thermometers.values():
            unwatched_s = elapsed_s if elapsed_s > STALE_S else abs(time_ns - each.read_ns) / NS
            each.lagged_c += gained * (each.celsius - each.lagged_c)
            each.error_c += gained * (min(DRIFT_C_PER_S * unwatched_s, COLD_START_C) - each.error_c)

    def follow(self, reading: Scalar) -> None:
        """Keep time by the readings themselves. One that has come before is left out."""
        known = self.thermometers.get(reading.sensor)
        if not known or reading.time_ns > known.read_ns:
            # The temperature is taken to have changed halfway between the two readings.
            self.advance(
                max((known.read_ns + reading.time_ns) // 2 if known else reading.time_ns, self.time_ns)
            )
            self.add(reading)

    def lagged(self) -> dict[str, Array]:
        """For each that works, 2 × lags: the temperature and its likely error."""
        working = ((name, self.thermometers[name]) for name in self.working)
        return {name: np.array([each.lagged_c, each.error_c]) for name, each in working}

    def read(self, names: Sequence[str]) -> Array:
        """The same for these thermometers, as `by_name` gives it."""
        if self._stands_for_all(names):
            return self.read(list(self.thermometers)).mean(axis=0, keepdims=True)
        return by_name(self.lagged(), names)

    def silent(self, names: Sequence[str]) -> list[str]:
        """Those of `names` that have given no plausible reading for too long."""
        names = list(self.thermometers) if self._stands_for_all(names) else names
        overdue = self.time_ns - (self.began_ns or self.time_ns) >= STALE_S * NS
        return [n for n in names if n not in self.working and (overdue or n in self.thermometers)]

    def _stands_for_all(self, names: Sequence[str]) -> bool:
        """A lone thermometer may have another name in a recording than it has on the bridge."""
        return len(names) == 1 and bool(self.thermometers) and names[0] not in self.thermometers


def by_name(lagged: dict[str, Array], names: Sequence[str]) -> Array:
    """Names × 2 × lags, with NaN for a thermometer that does not work."""
    return np.array([lagged.get(name, UNKNOWN) for name in names]).reshape(-1, *UNKNOWN.shape)
