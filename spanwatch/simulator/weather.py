"""Air and deck temperature through days and seasons, and what they do to stiffness."""

import numpy as np

from spanwatch.samples import DAY_S, Array

YEAR_S = 365.25 * DAY_S
THERMAL_LAG_S = 3 * 3600
SOFTENING_PER_C = 0.002
FROST_STIFFENING = 0.10
UNEVEN_C = 1.0  # how much warmer than the middle the sunny end gets on a summer's noon


class Weather:
    """A temperate northern climate: a sum of waves, so any moment can be asked for in any order."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        spells_s = DAY_S * np.exp(rng.uniform(np.log(2), np.log(40), 12))
        self._omega = 2 * np.pi / np.array([YEAR_S, DAY_S, *spells_s])
        coldest = np.array([20 * DAY_S, 3 * 3600, *(spells_s * rng.random(12))])
        self._waves = -np.array([10.0, 5.0, *[1.3] * 12]) * np.exp(-1j * self._omega * coldest)

    def air_c(self, time_s: float) -> float:
        return self._sum(self._waves, time_s)

    def deck_c(self, time_s: float) -> float:
        return self._sum(self._waves / (1 + 1j * self._omega * THERMAL_LAG_S), time_s)

    def stiffness(self, time_s: float, along: Array) -> Array:
        """Stiffness relative to 10 °C, at places `along` the deck from -1 to 1."""
        summer = 0.6 - 0.4 * np.cos(2 * np.pi * (time_s / YEAR_S + 0.03))
        hour_angle = 2 * np.pi * time_s / DAY_S
        sun = summer * max(0.0, -np.cos(hour_angle))
        deck_c = self.deck_c(time_s)
        local_c = deck_c + UNEVEN_C * sun * (along + np.sin(hour_angle) * (along**2 - 1 / 3))
        frozen = np.clip(-deck_c / 4, 0, 1)
        factor: Array = 1 - SOFTENING_PER_C * (local_c - 10) + FROST_STIFFENING * frozen
        return factor

    def _sum(self, waves: Array, time_s: float) -> float:
        return 10 + float((waves @ np.exp(1j * self._omega * time_s)).real)
