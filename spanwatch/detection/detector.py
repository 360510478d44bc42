"""Decides whether a structure has changed, for which its baseline is enough.

Each window is scored against what the weather predicts, and so is a running mean over fresh data, in which
sampling error shrinks and small damage shows. A score of 1 is the threshold for the false-alarm rate.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from spanwatch.detection.weather import FALL_S, Environment, Expectation, History, learn_environment
from spanwatch.modal.change import FREE, Change, Layout, whitened, zeroed
from spanwatch.samples import DAY_S, Array

MEMORY_WINDOWS = 6
RELEASE = 0.2  # an alert ends when its score falls below this
MOST_WEIGHT = 2.0  # the score at which a window enters the running mean, however wild it is
LOOKS_PER_WINDOW = 8  # a sliding window gives about this many independent chances of a false alarm
MANY_ENTRIES = 25  # degrees of freedom from which χ² hides enough for an aimed test to be worth its risk
TAIL_ROWS = 100
NO_TAILS = np.zeros((2, 2))


@dataclass(frozen=True)
class Normal:
    """All that the detector has learned."""

    environment: Environment
    sampling: Array  # the covariance of the sampling error of one second of data
    tails: Array  # for one window and for the running mean: the healthy χ²'s 95th centile, and mean excess


@dataclass(frozen=True)
class Evidence:
    expectation: Expectation
    local: float  # the score of what no shared shift explains
    total: float  # the score with the shared shift, where the weather cannot account for that
    testable: bool  # False where too few modes and sensors are left for a local test
    settled: Change  # the window, or the running mean if that speaks louder


@dataclass
class Memory:
    """What the detector carries from window to window. Weights count fresh windows, by entry."""

    weight: Array
    square_weight: Array
    total: Array
    sampling: Array
    spread: Array
    recent_shift: float | None = None

    @staticmethod
    def empty(size: int) -> Memory:
        return Memory(
            np.zeros(size), np.zeros(size), np.zeros(size), np.zeros((size, size)), np.zeros((size, size))
        )


class Scorer:
    """Scores a change against the threshold for a false-alarm rate."""

    def __init__(
        self, layout: Layout, window_s: float, false_alarms_per_year: float, tails: Array = NO_TAILS
    ) -> None:
        self.layout, self._window_s, self._tails = layout, window_s, tails
        self._chance = min(false_alarms_per_year * window_s / (365 * DAY_S) / LOOKS_PER_WINDOW, 0.01)

    def threshold(self, freedom: float, scale: int = 0) -> float:
        """The χ² that raises an alert: from theory, or from the baseline's own tail where that is heavier."""
        centile, excess = self._tails[scale]
        return float(
            max(chdtri(max(freedom, 1), self._chance), centile + excess * np.log(0.05 / self._chance))
        )

    def score(
        self, change: Change, spread: Array, scale: int = 0, gains: bool = True
    ) -> tuple[float, float, float]:
        """The local and the total score, and the degrees of freedom of the former."""
        local, total, freedom = chi_squares(change, spread, self.layout, gains)
        return local / self.threshold(freedom, scale), total / self.threshold(freedom + 1, scale), freedom

    def expected(self, change: Change, spread: Array, damages: Array) -> Array:
        """By how much each of `damages` would raise the local score of a window as sure as this one."""
        rows = self._local_parts(change, spread, damages)
        return np.asarray(np.square(rows).sum(axis=1) / self.threshold(rows.shape[1]))

    def _local_parts(self, change: Change, spread: Array, rows: Array) -> Array:
        """`rows` whitened by the change's noise, less what weather and gains could give."""
        layout = self.layout
        free = layout.harmless(change.value) + layout.any_shift
        return whitened(_noise(change, spread, layout) + free, np.isfinite(change.value), rows)


class Detector(Scorer):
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
        super().__init__(layout, window_s, false_alarms_per_year, normal.tails)
        self.normal, self._signatures = normal, signatures
        self.memory = memory or Memory.empty(layout.size)

    def restart(self) -> None:
        """Forget the running mean, after a sudden change."""
        self.memory = replace(Memory.empty(self.layout.size), recent_shift=self.memory.recent_shift)

    def update(self, change: Change, temperatures: Array, fresh_s: float, alarmed: bool = False) -> Evidence:
        """Weigh a window of which `fresh_s` seconds are new. `alarmed` is the caller's state so far."""
        expectation = self.normal.environment.expect(change, self.layout, temperatures)
        now = Change(expectation.residual, change.covariance)
        local, total, freedom = self.score(now, expectation.spread)
        local = max(local, self.aimed(now, expectation.spread, freedom))
        capped = now.moved(now.value / np.sqrt(max(local / MOST_WEIGHT, 1)))
        mean, mean_spread = self.accumulate(capped, expectation, fresh_s)
        mean_local, mean_total, _ = self.score(mean, mean_spread, 1)
        settled = mean if mean_local > max(local, 1) else now
        local = max(local, mean_local)
        fall = self._fall(change, expectation, fresh_s, alarmed)
        if expectation.shift_is_known:
            total = max(local, total, mean_total if self.layout.shift(mean.value) < 0 else 0)
        else:
            total = max(local, expectation.too_soft**2, fall**2)
        return Evidence(expectation, local, total, freedom > 0.5, settled)

    def aimed(self, change: Change, spread: Array, freedom: float) -> float:
        """A matched filter: the score along the best signature, which other entries' noise cannot hide."""
        if self._signatures is None or freedom < MANY_ENTRIES:
            return 0.0
        rows = self._local_parts(change, spread, np.vstack([zeroed(change.value), self._signatures]))
        along = rows[1:] @ rows[0] / (np.linalg.norm(rows[1:], axis=1) + 1e-30)
        heavier = self.threshold(freedom) / chdtri(max(freedom, 1), self._chance)
        return float(max(along.max(), 0) ** 2 / heavier / chdtri(1, 2 * self._chance / len(along)))

    def accumulate(self, now: Change, expectation: Expectation, fresh_s: float) -> tuple[Change, Array]:
        """The exponentially weighted mean with this window in it, and the weather's spread over it."""
        memory, fresh, known = self.memory, min(fresh_s / self._window_s, 1), np.isfinite(now.value)
        kept = np.exp(-fresh / MEMORY_WINDOWS)
        both = fresh * np.outer(known, known)
        memory.weight = kept * memory.weight + fresh * known
        memory.square_weight = kept**2 * memory.square_weight + fresh * known
        memory.total = kept * memory.total + fresh * np.where(known, now.value, 0)
        memory.sampling = kept * memory.sampling + both * now.covariance
        memory.spread = kept * memory.spread + both * expectation.spread
        known &= memory.weight > 0
        weight = np.where(known, memory.weight, np.inf)
        shrink = np.sqrt(np.minimum(memory.square_weight / weight**2, 1) / weight)
        value = np.where(known, memory.total / weight, np.nan)
        return Change(value, memory.sampling * np.outer(shrink, shrink)), memory.spread / np.sqrt(
            np.outer(weight, weight)
        )

    def _fall(self, change: Change, expectation: Expectation, fresh_s: float, alarmed: bool) -> float:
        """How fast the shared shift falls, against the fastest that weather does. A thaw is left out.

        It counts only without thermometers, but is always followed, since they may fall silent.
        """
        environment, memory = self.normal.environment, self.memory
        if np.isnan(change.value[: self.layout.modes]).any():
            return 0.0
        shift = min(self.layout.shift(change.value), environment.shift_range[1])
        recent = shift if memory.recent_shift is None else memory.recent_shift
        fall = max(recent - shift, 0) / environment.fastest_fall
        if not alarmed and (fall <= 1 or expectation.by_temperature):  # it never follows a fall that alarms
            memory.recent_shift = recent + (shift - recent) * -np.expm1(-fresh_s / FALL_S)
        return 0.0 if expectation.by_temperature else fall


def chi_squares(
    change: Change, spread: Array, layout: Layout, gains: bool = True
) -> tuple[float, float, float]:
    """χ² with any shared shift allowed, χ² without, and the degrees of freedom of the former."""
    noise = _noise(change, spread, layout)
    free = layout.harmless_directions(change.value, gains)
    rows = np.concatenate([[zeroed(change.value), layout.uniform], free])
    rows = whitened(noise + FREE * free.T @ free, np.isfinite(change.value), rows)
    residual, uniform, freed = rows[0], rows[1], rows[2:]
    total = float(residual @ residual)
    local = total - (residual @ uniform) ** 2 / (uniform @ uniform + 1 / FREE)
    return float(local), total, float(len(residual) - FREE * np.vdot(freed, freed) - 1)


def _noise(change: Change, spread: Array, layout: Layout) -> Array:
    # A covariance from few groups is too sure of some directions, the more so the more entries it has.
    noise: Array = change.covariance + spread + layout.floor
    noise.flat[:: layout.size + 1] += min(layout.size / 200, 0.5) * change.covariance.diagonal()
    return noise


def learn_normal(history: History, sampling: Array, layout: Layout) -> Normal:
    normal = Normal(learn_environment(history, sampling, layout), sampling, NO_TAILS)
    if len(history.values) < TAIL_ROWS:
        return normal
    detector = Detector(normal, layout, float(np.median(history.seconds)), 1.0)
    scores = []
    for value, seconds, temperatures in zip(
        history.values, history.seconds, history.temperatures, strict=True
    ):
        change = Change(value, sampling / seconds)
        expectation = normal.environment.expect(change, layout, temperatures)
        now = Change(expectation.residual, change.covariance)
        looks = (now, expectation.spread), detector.accumulate(now, expectation, seconds)
        scores.append([chi_squares(*look, layout)[expectation.shift_is_known] for look in looks])
    tails = np.sort(scores, axis=0)[-len(scores) // 20 :]
    # The median excess of an exponential tail is ln 2 times its mean, and ignores a few wild windows.
    excess = (np.median(tails, axis=0) - tails[0]) / np.log(2)
    return Normal(normal.environment, sampling, np.column_stack([tails[0], excess]))
