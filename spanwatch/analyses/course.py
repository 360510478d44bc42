"""The course of one slowly changing value, and how far it departs from what the weather explains.

The baseline's curve of temperature comes first, as it does for frequencies. A short baseline does not show
how the value follows slower weather or the sun, so a linear correction goes on learning that. It learns only
from how a reading differs from the day before, which a drift cannot teach it to ignore.

A *row* holds the drivers of that correction and then the residual from the curve. Its *level* is what the
correction leaves of that residual.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from spanwatch.detection.weather import Gauge
from spanwatch.samples import DAY_S, NS, Array

LAGS = [0, 1, 3, 5, 7]  # of `LAGS_S`: from a quarter of an hour, for a cable, to 32 hours, for a pier
CYCLES = np.array([1, 2])  # a day, which stand for the sun
DRIVERS = len(LAGS) + 2 * len(CYCLES)
SUSTAINED = 3  # the driver that stands for the temperature of a whole day

ROW_S = 1800  # from one row that is learned to the next
GUARD_S = 6 * 3600  # the newest rows may already hold a change, and are no reference
RECENT_ROWS, REFIT_ROWS, MONTH_DAYS = 60, 6, 31
MEMORY_ROWS = 30 * DAY_S / ROW_S  # the sun's effect changes with the season
ALIKE_ROWS, ALIKE_DAYS = 12, 3  # successive errors that count as one, since weather lasts

DAILY_C = 8.0  # the usual range of a day's temperature, which turns a daily swing into a rate per degree
PRIOR_SCATTER_C, PRIOR_ROWS = 0.5, 4  # the scatter that is assumed until rows show it, and its weight
SEASONAL = 0.15  # of the rate per degree: what a season does otherwise than a spell of days
SPELL_C, SEASON_C = 3.0, 10.0  # without a thermometer: how far a day's mean may move in a day, and at most
# Standard deviations of the scatter: for a step, which must also last, and for a drift. With them ten
# simulated years raise no alert. The last is for an error of the fit, which is drawn only once.
STEP_CHANCE, DRIFT_CHANCE, DOUBT = 4.0, 5.5, 3.0
STEP, DRIFT, SETTLEMENT = 0.2, 0.25, 1.0  # the least share of the daily swing that each must reach
FEWEST_DAYS = 7  # for a drift
# The ground and thick concrete follow the seasons about a month late, which no short baseline shows. Their
# effect is this share of the rate per degree, give or take, until the last months' trends have shown it.
GROUND_DAYS, GROUND_SD, MONTHS = 30.0, 0.1, 36


class Scale(NamedTuple):
    """Of one quantity, in its own unit."""

    per_c: float  # a usual dependence on temperature, which holds until a whole day has shown the true one
    least: float  # no smaller change is told


class Departure(NamedTuple):
    size: float
    threshold: float

    @property
    def ratio(self) -> float:
        return abs(self.size) / self.threshold


class Trend(NamedTuple):
    """Of the last month's days."""

    size: float
    threshold: float
    days: float
    ground: float  # the size that it would have if the value followed the ground's temperature in full


class Point(NamedTuple):
    """One reading with its weather."""

    time_ns: int
    value: float
    row: Array
    per_c: float  # the curve's slope
    error_c: Array  # of each lagged temperature, and then of the curve's


@dataclass
class Learned:
    """What a course carries. Each table has the time in days, the value and then a row."""

    origin: Array  # the mean of the baseline's rows, in the same form
    products: Array  # of the rows' differences from the day before
    count: float = 0.0
    recent: Array = field(default_factory=lambda: np.empty((0, DRIVERS + 3)))
    days: Array = field(default_factory=lambda: np.empty((0, DRIVERS + 3)))  # means, with the value's range
    today: int = 0  # how many of the recent rows belong to no day yet
    ground_c: Array = field(default_factory=lambda: np.empty(0))  # for each of `days`
    # Each month's last day, and its trend's `ground` and `size`, both divided by the trend's error.
    months: Array = field(default_factory=lambda: np.empty((0, 3)))


def point_of(gauge: Gauge | None, time_ns: int, value: float, temperatures: Array) -> Point | None:
    """None while the gauge's thermometers do not work. Without a gauge, only the time of day is known."""
    phases = 2 * np.pi * CYCLES * (time_ns / NS / DAY_S % 1)
    lagged_c, errors_c, expected, per_c = np.zeros(len(LAGS)), np.zeros(len(LAGS) + 1), 0.0, 0.0
    if gauge:
        celsius, error_c = temperatures[gauge.thermometers].mean(axis=0)
        if np.isnan(at := celsius[gauge.lag]):
            return None
        expected, warmer = (float((gauge.curve.value(c) + gauge.curve.onward(c))[0]) for c in (at, at + 1))
        lagged_c, errors_c, per_c = celsius[LAGS], error_c[[*LAGS, gauge.lag]], warmer - expected
    row = np.concatenate([lagged_c, np.cos(phases), np.sin(phases), [value - expected]])
    return Point(time_ns, value, row, per_c, errors_c)


class Course:
    def __init__(self, gauge: Gauge | None, scale: Scale, learned: Learned) -> None:
        self.gauge, self._scale, self._learned = gauge, scale, learned
        self._drift: tuple[Departure, float] | None = None
        self._refit()

    @staticmethod
    def taught(gauge: Gauge | None, scale: Scale, points: list[Point]) -> Learned:
        """What these healthy points teach."""
        learned = Learned(np.mean([_entry(point) for point in points], axis=0), np.zeros((DRIVERS + 1,) * 2))
        course = Course(gauge, scale, learned)
        for point in points:
            course._record(point)
        return learned

    def learn(self, point: Point) -> None:
        """From a point that shows no change."""
        recent = self._learned.recent
        if not len(recent) or abs(_days(point) - recent[-1, 0]) * DAY_S > 0.9 * ROW_S:
            self._record(point)
            if self._learned.today % REFIT_ROWS == 1:
                self._refit()
                self._record_month(point)

    def step(self, point: Point) -> Departure:
        """From the day before, or from the last day that was sound."""
        return self._departure(point, self._reference(point), STEP)

    def settlement(self, point: Point) -> Departure:
        """From the baseline, however slowly it came."""
        return self._departure(point, self._learned.origin, SETTLEMENT)

    def drift(self, point: Point) -> tuple[Departure, float]:
        """The trend of the last month's days, and over how many. A trend that follows the weather is none."""
        self._drift = self._drift or self._less_ground(self._trend(point), point)
        return self._drift

    def _less_ground(self, trend: Trend, point: Point) -> tuple[Departure, float]:
        """Only earlier months teach the ground's part of a trend, so a drift cannot hide in it."""
        months = self._learned.months
        _, grounds, sizes = months[_days(point) - months[:, 0] >= GROUND_DAYS].T
        variance = 1 / (grounds @ grounds + GROUND_SD**-2)
        size = trend.size - variance * (grounds @ sizes) * trend.ground
        threshold = np.hypot(trend.threshold, DOUBT * np.sqrt(variance) * trend.ground)
        return Departure(float(size), float(threshold)), trend.days

    def _record_month(self, point: Point) -> None:
        months = self._learned.months
        if len(months) and abs(_days(point) - months[-1, 0]) < GROUND_DAYS:
            return
        trend = self._trend(point)
        if trend.days >= GROUND_DAYS - 1 and self._less_ground(trend, point)[0].ratio < 1:
            error = trend.threshold / STEP_CHANCE
            month = [_days(point), trend.ground / error, trend.size / error]
            self._learned.months = np.vstack([months[1 - MONTHS :], month])

    def _trend(self, point: Point) -> Trend:
        is_recent = np.abs(_days(point) - self._learned.days[:, 0]) <= MONTH_DAYS + 1
        days, ground_c = self._learned.days[is_recent], self._learned.ground_c[is_recent]
        if len(days) < FEWEST_DAYS:
            return Trend(0.0, 1.0, 0.0, 0.0)
        span, centred = float(np.ptp(days[:, 0])), days - days.mean(axis=0)
        levels, design = centred[:, 2:] @ self._weights, centred[:, [0, 2 + SUSTAINED]]
        per_c = self._per_c(point)
        slope_variance = self._covariance[: len(LAGS), : len(LAGS)].sum() + (SEASONAL * per_c) ** 2
        rest = levels - design @ np.linalg.lstsq(design, levels)[0]
        variance = ALIKE_DAYS * max(rest @ rest / (len(days) - 3), (self.scatter / 4) ** 2)
        covariance = np.linalg.inv(design.T @ design / variance + np.diag([1e-30, 1 / slope_variance]))
        rate = (covariance @ design.T @ levels)[0] / variance
        threshold = np.hypot(
            DRIFT_CHANCE * span * np.sqrt(covariance[0, 0]), DOUBT * per_c * self._unknown_c(span)
        )
        threshold = max(float(threshold), DRIFT * self.swing, self._scale.least)
        return Trend(float(rate * span), threshold, span, per_c * float(ground_c[-1] - ground_c[0]))

    def _departure(self, point: Point, reference: Array, share: float) -> Departure:
        difference = point.row - reference[2:]
        drivers, per_c, age = difference[:-1], self._per_c(point), abs(_days(point) - reference[0])
        unseen_c = SEASONAL * drivers[len(LAGS) - 1] if self.gauge else self._unknown_c(age)
        lagging = np.append(-self._weights[: len(LAGS)], point.per_c) @ point.error_c
        doubt = drivers @ self._covariance @ drivers + (per_c * unseen_c) ** 2 + lagging**2 / 2
        threshold = float(np.hypot(STEP_CHANCE * self.scatter, DOUBT * np.sqrt(doubt)))
        return Departure(
            float(difference @ self._weights), max(threshold, share * self.swing, self._scale.least)
        )

    def _per_c(self, point: Point) -> float:
        by_gauge = abs(point.per_c - self._weights[: len(LAGS)].sum())
        return max(float(by_gauge), self.swing / DAILY_C)

    def _unknown_c(self, days: float) -> float:
        """How far the temperature may have moved unseen. The scatter already holds one day's worth."""
        return 0.0 if self.gauge else min(SPELL_C * float(np.sqrt(max(days - 1, 0))), SEASON_C)

    def _reference(self, point: Point) -> Array:
        recent = self._learned.recent
        older = recent[np.abs(_days(point) - recent[:, 0]) * DAY_S >= GUARD_S]
        if not len(older):
            return self._learned.origin
        return np.asarray(older[np.abs(older[-1, 0] - older[:, 0]) < 1].mean(axis=0))

    def _record(self, point: Point) -> None:
        learned, reference, kept = self._learned, self._reference(point), 1 - 1 / MEMORY_ROWS
        if abs(_days(point) - reference[0]) < 2 or not learned.count:  # else a season may lie between them
            difference = point.row - reference[2:]
            learned.products = kept * learned.products + np.outer(difference, difference)
            learned.count = kept * learned.count + 1
        today = learned.recent[len(learned.recent) - learned.today :]
        if len(today) and abs(_days(point) - today[0, 0]) >= 1:
            if np.ptp(today[:, 0]) > 0.75:  # a part of a day has neither its mean nor its range
                day = np.concatenate([[today[:, 0].mean(), np.ptp(today[:, 1])], today[:, 2:].mean(axis=0)])
                ground_c = day[2 + SUSTAINED]
                if len(learned.days):
                    kept_c = np.exp(-abs(day[0] - learned.days[-1, 0]) / GROUND_DAYS)
                    ground_c += kept_c * (learned.ground_c[-1] - ground_c)
                learned.days = np.vstack([learned.days[1 - MONTH_DAYS :], day])
                learned.ground_c = np.append(learned.ground_c[1 - MONTH_DAYS :], ground_c)
            learned.today = 0
        learned.recent = np.vstack([learned.recent[1 - RECENT_ROWS :], _entry(point)])
        learned.today = min(learned.today + 1, RECENT_ROWS)

    def _refit(self) -> None:
        """Bayesian linear regression, in which the scatter and the correction are found by turns."""
        learned, (per_c, least) = self._learned, self._scale
        self.swing = (
            max(float(np.median(learned.days[:, 1])), least) if len(learned.days) else per_c * DAILY_C
        )
        per_c, products = self.swing / DAILY_C, learned.products
        prior_sd = per_c * np.repeat([0.5, 1 if self.gauge else DAILY_C / 4], [len(LAGS), 2 * len(CYCLES)])
        assumed = PRIOR_ROWS * (PRIOR_SCATTER_C * per_c) ** 2
        variance = (products[-1, -1] + assumed) / (learned.count + PRIOR_ROWS)
        for _ in range(3):
            noise = ALIKE_ROWS * variance
            self._covariance = np.linalg.inv(products[:-1, :-1] / noise + np.diag(prior_sd**-2))
            self._weights = np.append(-self._covariance @ products[:-1, -1] / noise, 1)
            unsure = np.sum(self._covariance * products[:-1, :-1])
            variance = (self._weights @ products @ self._weights + unsure + assumed) / (
                learned.count + PRIOR_ROWS
            )
        self.scatter = float(np.sqrt(variance))
        self._drift = None


def _days(point: Point) -> float:
    return point.time_ns / NS / DAY_S


def _entry(point: Point) -> Array:
    return np.concatenate([[_days(point), point.value], point.row])
