"""Decides whether a structure has changed, for which its baseline is enough.

It asks two things of each window, and of a running mean over fresh data. Are the modes where the baseline and
the known weather put them? And if they are not, could any weather have put them where they are?
"""

from dataclasses import dataclass, replace

import numpy as np

from spanwatch.detection.running import RunningMean
from spanwatch.detection.scoring import Look, Scorer, chi_squares
from spanwatch.detection.weather import UNEVEN_SHIFT, Environment, Expectation
from spanwatch.modal.change import Change, Layout
from spanwatch.samples import Array

RELEASE = 0.2  # an alert ends when its score falls below this
MOST_WEIGHT = 2.0  # the score at which a window enters a running mean, however wild it is
MANY_ENTRIES = 25  # degrees of freedom from which χ² hides enough for an aimed test to be worth its risk
WARNINGS_PER_ALARM = 25  # a false warning may be this much more frequent: one in two years by default
FALL_S = 2 * 3600


@dataclass(frozen=True)
class Normal:
    """All that the detector has learned."""

    environment: Environment
    sampling: Array  # the covariance of the sampling error of one second of data
    tails: Array  # looks × 2 × subsets: the healthy χ²'s 95th centile, and its mean excess over that


@dataclass(frozen=True)
class Evidence:
    expectation: Expectation
    novelty: float  # the score against the weather that is foreseen; beyond 1 the structure is not healthy
    window_novelty: float  # that of the window alone
    local: float  # the score of what no weather and no shared shift explains
    total: float  # the score with the shared shift, where the weather cannot account for that
    even: bool  # whether nothing but the shared shift is amiss, even in the weather that is foreseen
    testable: bool  # False where too few modes and sensors are left for a local test
    now: Change  # the window's residual
    settled: Change  # the same, or a running mean if that speaks louder


@dataclass
class Memory:
    """What the detector carries from window to window."""

    mean: RunningMean
    foreseen_mean: RunningMean
    recent_shift: float | None = None

    @staticmethod
    def empty(size: int) -> Memory:
        return Memory(RunningMean.empty(size), RunningMean.empty(size))


class Detector:
    def __init__(
        self,
        normal: Normal,
        layout: Layout,
        window_s: float,
        false_alarms_per_year: float,
        signatures: Array | None = None,
        memory: Memory | None = None,
    ) -> None:
        """`signatures` are the changes that damage makes, where a structural model gives them."""
        self.environment, self.layout = normal.environment, layout
        self._window_s, self._signatures = window_s, signatures
        self.alarm = Scorer(layout, window_s, false_alarms_per_year, normal.tails)
        self._warning = Scorer(layout, window_s, WARNINGS_PER_ALARM * false_alarms_per_year, normal.tails)
        # The part of the learned scatter that a mean shrinks, as it does a window's unusual bias.
        kept = np.where(layout.uniform, np.sqrt(self.environment.persistence), 1)
        self._shrunk = 1 - np.outer(kept, kept)
        self.memory = memory or Memory.empty(layout.size)

    def restart(self) -> None:
        """Forget the running means, after a sudden or a passing change."""
        self.memory = replace(Memory.empty(self.layout.size), recent_shift=self.memory.recent_shift)

    def update(self, change: Change, drivers: Array, fresh_s: float, alarmed: bool = False) -> Evidence:
        """Weigh a window of which `fresh_s` seconds are new. `alarmed` is the caller's state so far."""
        environment, layout = self.environment, self.layout
        expectation = environment.expect(change, layout, drivers)
        now = Change(expectation.residual, change.covariance)
        squares = chi_squares(now, expectation.foreseen, layout)
        strict = self._warning.scaled(squares, Look.FORESEEN_WINDOW)
        same = np.array_equal(expectation.spread, expectation.foreseen)  # as it is in familiar weather
        local, window_total, freedom = self.window_score(now, expectation.spread, squares if same else None)
        novelty = own = strict[expectation.by_temperature]
        looks = self.looks(change, expectation, fresh_s, (local, novelty))
        mean_local, mean_total, _ = self.alarm.score(*looks[Look.MEAN], Look.MEAN)
        mean_strict = self._warning.score(*looks[Look.FORESEEN_MEAN], Look.FORESEEN_MEAN)
        mean_novelty = mean_strict[expectation.by_temperature]

        settled = now
        if mean_local > max(local, 1):
            settled = looks[Look.MEAN][0]
        elif mean_novelty > max(novelty, 1) and local < 1:
            settled = looks[Look.FORESEEN_MEAN][0]
        local, novelty = max(local, mean_local), max(novelty, mean_novelty)
        fall = self._fall(change, expectation, fresh_s, alarmed)
        has_fallen = expectation.shift < 0
        # `depth` scores how far the shared shift has gone, and `shifted` how far that counts as a loss.
        if expectation.by_temperature:
            depth = max(window_total, mean_total * (layout.shift(looks[Look.MEAN][0].value) < 0))
            shifted = depth * has_fallen
        else:
            beyond_margin = (expectation.shift / environment.margin) ** 2
            depth = (expectation.shift / UNEVEN_SHIFT) ** 2
            shifted, novelty = max(beyond_margin * has_fallen, fall**2), max(novelty, beyond_margin)
        # A fall that goes further than uneven weather's must be even, or like the weather of the baseline.
        uneven = max(strict[0], mean_strict[0])
        local = float(max(local, min(depth, uneven) * has_fallen))
        total = float(max(local, shifted))
        novelty, even = float(max(novelty, total)), uneven <= 1
        return Evidence(expectation, novelty, own, local, total, even, freedom > 0.5, now, settled)

    def window_score(
        self, residual: Change, spread: Array, squares: tuple[Array, Array, Array] | None = None
    ) -> tuple[float, float, float]:
        """As `Scorer.score`, with the aimed test where that is worth its risk."""
        local, total, freedom = self.alarm.scaled(
            squares or chi_squares(residual, spread, self.layout), Look.WINDOW
        )
        if self._signatures is not None and freedom >= MANY_ENTRIES:
            local = max(local, self.alarm.aimed(residual, spread, freedom, self._signatures))
        return local, total, freedom

    @property
    def aimed_gain(self) -> float:
        """How many times the aimed test raises the score of a change that lies along a signature."""
        freedom = self.layout.size - sum(self.layout.shapes.shape)
        if self._signatures is None or freedom < MANY_ENTRIES:
            return 1.0
        return float(
            self.alarm.threshold(freedom) / self.alarm.aimed_threshold(freedom, len(self._signatures))
        )

    def looks(
        self, change: Change, expectation: Expectation, fresh_s: float, scores: tuple[float, float] = (0, 0)
    ) -> dict[Look, tuple[Change, Array]]:
        """Add a window with these `scores` to the running means. Returns each look's residual and spread."""
        now, fresh = Change(expectation.residual, change.covariance), min(fresh_s / self._window_s, 1)
        capped, foreseen_capped = (now.value / np.sqrt(max(score / MOST_WEIGHT, 1)) for score in scores)
        learned = expectation.learned - (
            bias := np.diag(np.broadcast_to(change.bias_variance, now.value.shape))
        )
        passing = bias + np.diag(self._shrunk.diagonal() * learned.diagonal())
        lasting = expectation.foreseen - bias - learned * self._shrunk
        return {
            Look.WINDOW: (now, expectation.spread),
            Look.MEAN: self.memory.mean.add(now.moved(capped), expectation.spread, fresh),
            Look.FORESEEN_WINDOW: (now, expectation.foreseen),
            Look.FORESEEN_MEAN: self.memory.foreseen_mean.add(
                Change(foreseen_capped, now.covariance + passing), lasting, fresh
            ),
        }

    def _fall(self, change: Change, expectation: Expectation, fresh_s: float, alarmed: bool) -> float:
        """How fast the shared shift falls, against the fastest that weather does. A thaw is left out.

        It counts only without thermometers, but is always followed, since they may fall silent.
        """
        environment, memory = self.environment, self.memory
        if np.isnan(change.value[: self.layout.modes]).any():
            return 0.0
        shift = min(self.layout.shift(change.value), environment.shift_range[1])
        recent = shift if memory.recent_shift is None else memory.recent_shift
        fall = max(recent - shift, 0) / environment.fastest_fall
        if not alarmed and (fall <= 1 or expectation.by_temperature):  # it never follows a fall that alarms
            memory.recent_shift = recent + (shift - recent) * -np.expm1(-fresh_s / FALL_S)
        return fall
