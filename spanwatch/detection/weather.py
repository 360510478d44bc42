"""How a healthy structure's modes follow the weather, and how uncertain they are in weather not yet seen.

With thermometers the changes are a curve of the lagged temperature. Without, they are a curve of the shift
that all frequencies share, which is a thermometer of sorts. Shifts are changes of log frequency.
"""

from dataclasses import dataclass

import numpy as np

from spanwatch.detection.thermometry import COLD_START_C
from spanwatch.modal.change import SLIGHT_SHIFT, Change, Layout, whitener
from spanwatch.samples import DAY_S, NS, Array

ROWS_PER_KNOT = 24

USUAL_LAG = 3  # the index in `LAGS_S` that holds until a day of data has shown a better one
SHIFT_PER_C = 5e-4  # the fall to expect per degree of unseen warmth...
SHIFT_PER_C_SD = 3.5e-4  # ...and its spread among structures
UNSEEN_SHIFT = 0.03  # the fall that weather may bring beyond a short baseline: 6 % of stiffness
EVEN_SHIFT = 0.023  # beyond this a shift grows no more uneven, as in deep frost
LEAST_FALL = 0.015  # no slower fall within `FALL_S` than this is held against the structure
FALL_S = 2 * 3600


@dataclass(frozen=True)
class History:
    """Healthy windows that do not overlap, in time order."""

    time_ns: Array
    seconds: Array
    values: Array  # windows × entries
    temperatures: Array  # windows × 2 × lags, as `Thermometry.advance` gives them

    def rows(self, chosen: Array) -> History:
        return History(
            self.time_ns[chosen], self.seconds[chosen], self.values[chosen], self.temperatures[chosen]
        )


@dataclass(frozen=True)
class Curve:
    """The healthy change, piecewise linear in one driver, and held level beyond the ends."""

    knots: Array
    values: Array  # knots × entries
    spreads: Array  # knots × entries × entries: the covariance around it, beyond sampling error

    def at(self, driver: float) -> tuple[Array, Array]:
        hats = _hats(self.knots, np.array([driver]))[0]
        return hats @ self.values, (hats @ self.spreads.reshape(len(hats), -1)).reshape(
            self.spreads.shape[1:]
        )


@dataclass(frozen=True)
class Expectation:
    """One window against the weather."""

    residual: Array
    spread: Array  # the covariance of what the weather may have added, learned and unseen together
    learned: Array  # the learned part of `spread`
    shift: float  # the shared shift that the learned weather does not account for
    shift_is_known: bool  # False where any shared shift is to be put down to the weather
    too_soft: float  # without thermometers, how far the shift is towards raising an alert, which 1 does
    unseen: bool
    by_temperature: bool = False


@dataclass(frozen=True)
class Environment:
    by_shift: Curve
    by_temperature: Curve | None
    lag: int
    shift_range: tuple[float, float]
    fastest_fall: float
    days: float

    @property
    def blind_shift(self) -> float:
        """Without thermometers, a shared shift raises no alert above this."""
        return self.shift_range[0] - self.margin

    @property
    def margin(self) -> float:
        return UNSEEN_SHIFT * max(1 - self.days / 365, 0.25)

    def expect(self, change: Change, layout: Layout, temperatures: Array) -> Expectation:
        celsius, error_c = temperatures[:, self.lag]
        if self.by_temperature is None or np.isnan(celsius):
            return self._expect_by_shift(change, layout)
        curve = self.by_temperature
        expected, learned = curve.at(celsius)
        learned += change.bias_variance * np.eye(layout.size)
        error_c = max(error_c, COLD_START_C / (1 + self.days) ** 2)
        warmer, colder = max(celsius - curve.knots[-1], 0), max(curve.knots[0] - celsius, 0)
        residual = change.value - expected + layout.uniform * SHIFT_PER_C * warmer
        shift = layout.shift(residual)
        swing = layout.shift(curve.at(celsius + error_c)[0] - curve.at(celsius - error_c)[0]) / 4
        shift_sd = float(np.hypot(SHIFT_PER_C_SD * (warmer + colder + error_c), swing))
        # Cold stiffens, and frost by any amount. Only a fall is held against the structure.
        explained = (shift > 0) * layout.shared_shift(residual) + SHIFT_PER_C * warmer + abs(swing)
        spread = learned + unevenness(explained) * layout.uneven
        spread += shift_sd**2 * np.outer(layout.uniform, layout.uniform)
        return Expectation(residual, spread, learned, shift, shift < 0, 0.0, shift > self.margin, True)

    def _expect_by_shift(self, change: Change, layout: Layout) -> Expectation:
        driver = layout.shift(change.value)
        if np.isnan(change.value[: layout.modes]).any():  # the missing would have moved the mean
            expected = self.by_shift.at(driver)[0]
            driver = layout.shift(expected) + layout.shift(change.value - expected)
        expected, learned = self.by_shift.at(driver)
        learned += change.bias_variance * np.eye(layout.size)
        low, high = self.shift_range
        beyond = driver - min(max(driver, low), high)
        shared = layout.shared_shift(change.value - expected) * (beyond != 0)
        shared = min(shared, self.margin) if beyond < 0 else shared
        spread = learned + unevenness(shared) * layout.uneven
        too_soft = max(-beyond, 0) / self.margin
        return Expectation(
            change.value - expected, spread, learned, beyond, False, too_soft, beyond > self.margin
        )


def unevenness(shift: float) -> float:
    """The multiple of `Layout.uneven` for a shift by unseen weather."""
    return max(min(shift, EVEN_SHIFT) - SLIGHT_SHIFT, 0) ** 2


def learn_environment(history: History, sampling: Array, layout: Layout) -> Environment:
    """`sampling` is the covariance of the sampling error of one second of data."""
    values, seconds = history.values, history.seconds
    centre = np.nan_to_num(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))
    shifts = np.array([layout.shift(value - centre) for value in values]) + layout.shift(centre)
    values = np.where(
        np.isfinite(values), values, centre + np.outer(shifts - layout.shift(centre), layout.uniform)
    )
    noise = np.sqrt(layout.uniform @ sampling @ layout.uniform / seconds.mean()) / layout.modes
    low, high = np.quantile(shifts, [0.002, 0.998]).tolist()
    knots = np.linspace(low, high, int(np.clip((high - low) / max(0.015, 5 * noise) + 2, 2, 6)))
    by_shift = _fit(_supported(knots, shifts, 10 * noise), shifts, values, seconds, sampling)[0]

    days = float(min(np.ptp(history.time_ns) / NS + seconds[0], 4 * seconds.sum()) / DAY_S)
    by_temperature, lag = None, USUAL_LAG
    warm = np.isfinite(history.temperatures[:, 0, 0])
    if warm.mean() > 0.5:
        fits = {}
        for i in range(history.temperatures.shape[2]) if days >= 1 else [USUAL_LAG]:
            celsius, error_c = history.temperatures[warm, :, i].T
            inner = np.array([-4, -2, 0, 2, 10, 20, 30])  # dense where water freezes
            knots = _supported(np.array([celsius.min(), *inner, celsius.max()]), celsius, 3.0)
            fits[i] = _fit(
                knots, celsius, values[warm], seconds[warm] / (1 + error_c**2), sampling, seconds[warm]
            )
        lag = min(fits, key=lambda i: fits[i][1][: layout.modes].sum())
        by_temperature = fits[lag][0]

    earlier = np.searchsorted(history.time_ns, history.time_ns - FALL_S * NS)
    fall = max(1.5 * float((shifts[earlier] - shifts).max()), LEAST_FALL)
    return Environment(by_shift, by_temperature, lag, (low, high), fall, days)


def _hats(knots: Array, drivers: Array) -> Array:
    """Drivers × knots: the weights of linear interpolation."""
    place = np.interp(drivers, knots, np.arange(len(knots)))
    return np.maximum(1 - np.abs(place[:, None] - np.arange(len(knots))), 0)


def _supported(knots: Array, drivers: Array, least_range: float) -> Array:
    """Both ends, and the inner knots with enough rows on either side; a single knot where nothing varied."""
    if len(drivers) < ROWS_PER_KNOT / 2 or knots[-1] - knots[0] < least_range:
        return np.array([drivers.mean()])
    kept = [knots[0]]
    for knot in knots[1:-1]:
        if min(((drivers > kept[-1]) & (drivers <= knot)).sum(), (drivers > knot).sum()) >= ROWS_PER_KNOT:
            kept.append(knot)
    return np.array([*kept, knots[-1]])


def _fit(
    knots: Array, drivers: Array, values: Array, weights: Array, sampling: Array, seconds: Array | None = None
) -> tuple[Curve, Array]:
    """The curve, and each entry's mean square around it."""
    seconds = weights if seconds is None else seconds
    hats = _hats(knots, drivers)
    normal = np.linalg.pinv((hats.T * weights) @ hats)
    fitted = normal @ (hats.T * weights) @ values
    residuals = values - hats @ fitted
    spreads = []
    for hat in hats.T:
        near = weights * (
            hat + hat.mean()
        )  # a knot has seen few spells of its weather, so all rows count too
        near /= near.sum()
        rows = 1 / (near @ near)
        scatter = (residuals.T * near) @ residuals * rows / max(rows - 1, 1)
        excess = _excess(scatter, sampling * (near @ (1 / seconds)), rows)
        excess += min(len(excess) / rows, 1) ** 2 * np.diag(
            np.diag(excess)
        )  # few rows show few of its directions
        spreads.append(excess * (1 + 1 / rows) + sampling / (hat @ seconds))  # the curve has its own error
    return Curve(knots, fitted, np.array(spreads)), weights @ residuals**2 / weights.sum()


def _excess(scatter: Array, sampling: Array, rows: float) -> Array:
    """The part of `scatter` that sampling error does not explain, in the directions where that is certain."""
    whiten = whitener(sampling + 1e-10 * np.eye(len(sampling)), np.ones(len(sampling), bool))
    power, directions = np.linalg.eigh(whiten @ scatter @ whiten.T)
    certain = power > (1 + np.sqrt(len(power) / rows)) ** 2  # the Marchenko-Pastur edge
    factors = np.linalg.solve(whiten, directions[:, certain]) * np.sqrt(power[certain] - 1)
    excess: Array = factors @ factors.T
    return excess
