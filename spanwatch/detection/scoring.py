"""Scores a change against the threshold for a false-alarm rate, at which the score is 1.

One χ² over every entry lets the vague ones hide a change in the sure ones. The surest few are therefore also
tested alone, and then twice as many, and so on (Neyman's adaptive test).
"""

from enum import IntEnum
from functools import lru_cache

import numpy as np
from scipy.special import chdtri

from spanwatch.detection.weather import Expectation
from spanwatch.modal.change import FREE, Change, Layout, whitened, zeroed
from spanwatch.samples import DAY_S, Array

LOOKS_PER_WINDOW = 8  # a sliding window gives about this many independent chances of a false alarm
FREEDOM_STEPS = 50  # to one degree of freedom, so that thresholds can be kept; they err by under 0.1 %
SUBSET_SHARE = 0.1  # of the false-alarm rate, which each test of a part of the entries adds


class Look(IntEnum):
    """A window or the running mean, against any weather or against the weather that is foreseen."""

    WINDOW = 0
    MEAN = 1
    FORESEEN_WINDOW = 2
    FORESEEN_MEAN = 3

    def counts_shift(self, expectation: Expectation) -> bool:
        """Whether the shared shift is tested too. Any weather includes frost, which may raise it at will."""
        return expectation.by_temperature and (expectation.shift < 0 or self >= Look.FORESEEN_WINDOW)


NO_TAILS = np.zeros((len(Look), 2, 1))


class Scorer:
    def __init__(
        self, layout: Layout, window_s: float, false_alarms_per_year: float, tails: Array = NO_TAILS
    ) -> None:
        self.layout = layout
        self._chance = min(false_alarms_per_year * window_s / (365 * DAY_S) / LOOKS_PER_WINDOW, 0.01)
        chances = self._chance * np.where(layout.subsets < layout.size, SUBSET_SHARE, 1)
        self._chances: list[float] = chances.tolist()
        # By look and subset, the χ² that the baseline's own tail reaches as seldom.
        self._heavy: list[list[float]] = (tails[:, 0] + tails[:, 1] * np.log(0.05 / chances)).tolist()

    def threshold(self, freedom: float, look: Look = Look.WINDOW, subset: int = -1) -> float:
        """The χ² that alerts: from theory, or from the baseline's own tail if that is heavier."""
        return max(
            _quantile(round(max(freedom, 1) * FREEDOM_STEPS), self._chances[subset]),
            self._heavy[look][subset],
        )

    def score(
        self, change: Change, spread: Array, look: Look = Look.WINDOW, gains: bool = True
    ) -> tuple[float, float, float]:
        """The local and the total score, and the degrees of freedom of the former."""
        return self.scaled(chi_squares(change, spread, self.layout, gains), look)

    def scaled(self, squares: tuple[Array, Array, Array], look: Look) -> tuple[float, float, float]:
        """The same, from what `chi_squares` gives."""
        local, total, freedom = (each.tolist() for each in squares)
        return (
            max(local[i] / self.threshold(count, look, i) for i, count in enumerate(freedom)),
            max(total[i] / self.threshold(count + 1, look, i) for i, count in enumerate(freedom)),
            freedom[-1],
        )

    def aimed(self, change: Change, spread: Array, freedom: float, signatures: Array) -> float:
        """A matched filter: the score along the best signature, which other entries' noise cannot hide."""
        rows = self._local_parts(change, spread, np.vstack([zeroed(change.value), signatures]))
        along = rows[1:] @ rows[0] / (np.linalg.norm(rows[1:], axis=1) + 1e-30)
        return float(max(along.max(), 0) ** 2 / self.aimed_threshold(freedom, len(signatures)))

    def aimed_threshold(self, freedom: float, signatures: int) -> float:
        heavier = self.threshold(freedom) / chdtri(max(freedom, 1), self._chance)
        return float(heavier * chdtri(1, 2 * self._chance / signatures))

    def expected(self, change: Change, spread: Array, damages: Array) -> Array:
        """By how much each of `damages` would raise the local score of a window as sure as this one."""
        rows = self._local_parts(change, spread, damages)
        return np.asarray(np.square(rows).sum(axis=1) / self.threshold(rows.shape[1]))

    def _local_parts(self, change: Change, spread: Array, rows: Array) -> Array:
        """`rows` whitened by the change's noise, less what weather and gains could give."""
        layout = self.layout
        free = layout.harmless(change.value) + layout.any_shift
        return whitened(_noise(change, spread, layout) + free, np.isfinite(change.value), rows)


def chi_squares(
    change: Change, spread: Array, layout: Layout, gains: bool = True
) -> tuple[Array, Array, Array]:
    """By subset: χ² with any shared shift allowed, χ² without, and the degrees of freedom of the former."""
    free, order = layout.harmless_directions(change.value, gains), layout.surest_first
    noise = (_noise(change, spread, layout) + FREE * free.T @ free).take(order, 0).take(order, 1)
    known = np.isfinite(change.value[order])
    rows = whitened(noise, known, np.concatenate([[zeroed(change.value), layout.uniform], free])[:, order])
    # Whitening takes the entries in turn, so the first few of the result depend on no later ones.
    residual, uniform, freedom = rows[0], rows[1], 1 - FREE * np.square(rows[2:]).sum(axis=0)
    within = np.arange(len(residual))[:, None] < known.cumsum()[layout.subsets - 1]
    total, along, size, count = np.array([residual**2, residual * uniform, uniform**2, freedom]) @ within
    return total - along**2 / (size + 1 / FREE), total, count - 1


@lru_cache(maxsize=2**14)
def _quantile(steps: int, chance: float) -> float:
    return float(chdtri(steps / FREEDOM_STEPS, chance))


def _noise(change: Change, spread: Array, layout: Layout) -> Array:
    # A covariance from few groups is too sure of some directions, the more so the more entries it has.
    noise: Array = change.covariance + spread + layout.floor
    noise.flat[:: layout.size + 1] += min(layout.size / 200, 0.5) * change.covariance.diagonal()
    return noise
