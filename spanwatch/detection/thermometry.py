"""The structure's temperature as its thermometers suggest it, at several thermal lags."""

from dataclasses import dataclass, field

import numpy as np

from spanwatch.modal.change import zeroed
from spanwatch.samples import NS, Array, Scalar

LAGS_S = 3600 * np.array([0.25, 1, 2, 3, 5, 8, 16, 32])
STALE_S = 3 * 3600
MAX_THERMOMETERS = 32
PLAUSIBLE_C = (-60.0, 80.0)  # 85 and -127 are what common probes send when they fail
COLD_START_C = 5.0  # how far a first reading may be from the structure's own temperature


@dataclass
class Thermometry:
    latest: dict[str, tuple[int, float]] = field(default_factory=dict)
    lagged_c: Array = field(default_factory=lambda: np.full(len(LAGS_S), np.nan))
    error_c: Array = field(default_factory=lambda: np.full(len(LAGS_S), COLD_START_C))
    time_ns: int | None = None
    fresh: bool = False

    @property
    def celsius(self) -> float | None:
        """At the last `advance`, hardly lagged; None without fresh readings."""
        return float(self.lagged_c[0]) if self.fresh else None

    def add(self, reading: Scalar) -> None:
        known = reading.sensor in self.latest or len(self.latest) < MAX_THERMOMETERS
        if known and PLAUSIBLE_C[0] < reading.value < PLAUSIBLE_C[1]:
            self.latest[reading.sensor] = reading.time_ns, reading.value

    def advance(self, time_ns: int) -> Array:
        """Two rows, by first-order lag: the temperature and its likely error. NaN without fresh readings."""
        fresh = [celsius for at_ns, celsius in self.latest.values() if abs(time_ns - at_ns) < STALE_S * NS]
        self.fresh = bool(fresh)
        if not fresh:
            return np.full((2, len(LAGS_S)), np.nan)
        now_c = sum(fresh) / len(fresh)
        elapsed_s = np.inf if self.time_ns is None else max(time_ns - self.time_ns, 0) / NS
        kept = np.exp(-elapsed_s / LAGS_S)
        self.lagged_c = now_c + kept * zeroed(self.lagged_c - now_c)
        self.error_c = self.error_c * kept + COLD_START_C * (1 - kept) * (elapsed_s > STALE_S)
        self.time_ns = time_ns
        return np.array([self.lagged_c, self.error_c])
