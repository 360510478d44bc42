"""Where the weather puts a healthy structure's modes, and how uncertain that is in weather not yet seen.

With thermometers the changes are a curve of the lagged temperature. Without, they are a curve of the shift
that all frequencies share, which is a thermometer of sorts. Shifts are changes of log frequency.
"""

from dataclasses import dataclass, field

import numpy as np

from spanwatch.detection.curves import Curve
from spanwatch.detection.thermometry import COLD_START_C, LAGS_S
from spanwatch.modal.change import SLIGHT_SHIFT, Change, Layout
from spanwatch.samples import Array

SHIFT_PER_C = 5e-4  # the fall to expect per degree of unseen warmth...
SHIFT_PER_C_SD = 3.5e-4  # ...and its spread among structures
UNSEEN_SHIFT = 0.03  # the fall that weather may bring beyond a short baseline: 6 % of stiffness
UNEVEN_SHIFT = 0.022  # weather is uneven at random only so far; Z24's healthy days differ by up to 2.1 %
FROST_C, THAWING = 2.0, LAGS_S <= 3 * 3600  # bearings may be frozen until all these lags are above that
AGREES, DISAGREES = 2, 5  # standard deviations between a thermometer and the modes


@dataclass(frozen=True)
class Gauge:
    """One thermometer or the mean of several, and how the modes follow it."""

    thermometers: list[int]  # their numbers in the baseline's history
    lag: int
    curve: Curve

    def unseen_c(self, celsius: float) -> float:
        """How much warmer it is than the baseline has been; negative where it is colder."""
        return float(celsius - min(max(celsius, self.curve.knots[0]), self.curve.knots[-1]))


@dataclass(frozen=True)
class Expectation:
    """One window against the weather. Each covariance holds the one before it."""

    expected: Array
    residual: Array
    learned: Array  # the scatter that the baseline showed
    foreseen: Array  # and what this weather may add, as far as it is known apart from this window's modes
    spread: Array  # and what any weather may add that has shifted the modes as much as they are shifted
    shift: float  # the shared shift that the learned weather does not account for
    by_temperature: bool = False
    cold: bool = False  # whether the thermometer shows more cold than the baseline had
    frost: bool = False
    misreading: list[int] = field(default_factory=list)  # the thermometers that the modes belie


@dataclass(frozen=True)
class Environment:
    by_shift: Curve
    gauges: list[Gauge]  # the best first
    shift_range: tuple[float, float]
    fastest_fall: float
    days: float
    # By entry, the variance that the structure adds to the sampling error.
    scatter: Array = field(default_factory=lambda: np.zeros(1))
    persistence: float = 1.0  # the part of the frequencies' learned scatter that a mean of windows keeps

    @property
    def blind_shift(self) -> float:
        """Without thermometers, a shared shift raises no alert above this."""
        return self.shift_range[0] - self.margin

    @property
    def margin(self) -> float:
        return UNSEEN_SHIFT * max(1 - self.days / 365, 0.25)

    @property
    def best_curve(self) -> Curve:
        return self.gauges[0].curve if self.gauges else self.by_shift

    def drivers(self, temperatures: Array) -> Array:
        """Gauges × 3: each one's temperature, its likely error, and the lowest that it has lately been."""
        rows = np.empty((len(self.gauges), 3))
        for row, gauge in zip(rows, self.gauges, strict=True):
            celsius, error_c = temperatures[gauge.thermometers].sum(axis=0) / len(gauge.thermometers)
            row[:] = celsius[gauge.lag], error_c[gauge.lag], celsius[THAWING].min()
        return rows

    def expect(self, change: Change, layout: Layout, drivers: Array) -> Expectation:
        """By the best gauge whose thermometers all work, or else by the shared shift."""
        working = [(g, row) for g, row in zip(self.gauges, drivers.tolist(), strict=True) if row[0] == row[0]]
        misreading = self._misreading(change, layout, working) if len(working) > 1 else []
        if not (sound := [each for each in working if not set(each[0].thermometers) & set(misreading)]):
            return self.expect_by_shift(change, layout)
        gauge, (celsius, error_c, _) = sound[0]
        curve, unseen_c, error_c = gauge.curve, gauge.unseen_c(celsius), self._error_c(error_c)
        uneven, doubt = _onward(curve, celsius, layout)
        expected = curve.value(celsius) + uneven - layout.uniform * SHIFT_PER_C * max(unseen_c, 0)
        residual = change.value - expected
        swing = (curve.value(celsius + error_c) - curve.value(celsius - error_c)) / 4
        doubts = np.array([doubt, swing, layout.uniform * SHIFT_PER_C_SD * (abs(unseen_c) + error_c)])
        learned = self._learned(curve, celsius, change)
        foreseen = learned + doubts.T @ doubts
        shift, shared = layout.shift(residual), layout.shared_shift(residual)
        known = SHIFT_PER_C * abs(unseen_c) + abs(layout.shift(swing))
        # Cold stiffens, and frost by any amount. Only a fall is held against the structure.
        spread = foreseen + self._uneven(layout, -known if shift < 0 else known + shared)
        foreseen += unevenness(known) * layout.uneven
        frost = min(row[2] for _, row in sound) < FROST_C
        return Expectation(
            expected,
            residual,
            learned,
            foreseen,
            spread,
            shift,
            True,
            unseen_c < -error_c,
            frost,
            misreading,
        )

    def expect_by_shift(self, change: Change, layout: Layout) -> Expectation:
        curve, driver = self.by_shift, layout.shift(change.value)
        if np.isnan(change.value[: layout.modes]).any():  # the missing would have moved the mean
            expected = curve.value(driver)
            driver = layout.shift(expected) + layout.shift(change.value - expected)
        low, high = self.shift_range
        beyond, (uneven, doubt) = driver - min(max(driver, low), high), _onward(curve, driver, layout)
        expected, learned = curve.value(driver) + uneven, self._learned(curve, driver, change)
        residual = change.value - expected
        shared, foreseen = layout.shared_shift(residual) * (beyond != 0), learned + np.outer(doubt, doubt)
        spread = foreseen + self._uneven(layout, np.sign(beyond) * shared)
        return Expectation(expected, residual, learned, foreseen, spread, beyond)

    def restlessness(self, layout: Layout, shift: float) -> Array:
        """Shapes that scatter in the baseline do so the more in weather that shifts the modes more.

        Where the baseline has seen hardly any weather, little of its scatter can be the weather's.
        """
        seen = np.ptp(self.shift_range) / 2
        by_weather = min(seen / SLIGHT_SHIFT, 1) ** 2 * self.scatter * (1 - layout.uniform)
        return np.diag(unevenness(shift) / max(seen, SLIGHT_SHIFT) ** 2 * by_weather)

    def _learned(self, curve: Curve, driver: float, change: Change) -> Array:
        learned = curve.spread(driver)
        learned.flat[:: len(learned) + 1] += change.bias_variance
        return learned

    def _error_c(self, error_c: float) -> float:
        """A short baseline does not know how far its structure was from its thermometer."""
        return max(error_c, COLD_START_C / (1 + self.days) ** 2)

    def _uneven(self, layout: Layout, shift: float) -> Array:
        """What unseen weather may add to a shift. A rise is weighed later, as stiffening, if it adds more."""
        uneven = unevenness(abs(shift)) * layout.uneven
        return uneven + self.restlessness(layout, -shift) if shift < -SLIGHT_SHIFT else uneven

    def _misreading(
        self, change: Change, layout: Layout, working: list[tuple[Gauge, list[float]]]
    ) -> list[int]:
        """The thermometers that put the modes far from where they are, if another puts them there."""
        gaps = {}
        for gauge, (celsius, error_c, _) in working:
            if len(gauge.thermometers) == 1:
                curve = gauge.curve
                noise = layout.shift_variance(change.covariance + curve.spreads.mean(axis=0))
                unsure = SHIFT_PER_C * (abs(gauge.unseen_c(celsius)) / 2 + self._error_c(error_c))
                gap = layout.shift(change.value - curve.value(celsius) - curve.onward(celsius))
                gaps[gauge.thermometers[0]] = abs(gap) / np.sqrt(noise + unsure**2)
        return [i for i, gap in gaps.items() if gap > DISAGREES and min(gaps.values()) < AGREES]


def _onward(curve: Curve, driver: float, layout: Layout) -> tuple[Array, Array]:
    """What to expect beyond a curve's end, less the shared shift, and a standard deviation of it.

    The curve may level off or go on, so each of those is put two standard deviations away.
    """
    half = curve.onward(driver) / 2
    return half - layout.uniform * layout.shift(half), half / 2


def unevenness(shift: float) -> float:
    """The multiple of `Layout.uneven` for a shift by unseen weather."""
    return max(min(shift, UNEVEN_SHIFT) - SLIGHT_SHIFT, 0) ** 2
