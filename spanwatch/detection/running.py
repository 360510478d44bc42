"""An exponentially weighted mean of windows, in which sampling error shrinks and small changes show."""

from dataclasses import dataclass

import numpy as np

from spanwatch.modal.change import Change
from spanwatch.samples import Array

MEMORY_WINDOWS = 6


@dataclass
class RunningMean:
    """Weights count fresh windows, by entry."""

    weight: Array
    square_weight: Array
    total: Array
    sampling: Array
    spread: Array

    @staticmethod
    def empty(size: int) -> RunningMean:
        return RunningMean(
            np.zeros(size), np.zeros(size), np.zeros(size), np.zeros((size, size)), np.zeros((size, size))
        )

    def add(self, now: Change, spread: Array, fresh: float) -> tuple[Change, Array]:
        """The mean with the part `fresh` of a window in it, and the weather's spread, which persists."""
        known, kept = np.isfinite(now.value), np.exp(-fresh / MEMORY_WINDOWS)
        both = fresh if known.all() else fresh * np.outer(known, known)
        self.weight = kept * self.weight + fresh * known
        self.square_weight = kept**2 * self.square_weight + fresh * known
        self.total = kept * self.total + fresh * np.where(known, now.value, 0)
        self.sampling = kept * self.sampling + both * now.covariance
        self.spread = kept * self.spread + both * spread
        known &= self.weight > 0
        weight = np.where(known, self.weight, np.inf)
        shrink, mean = np.sqrt(np.minimum(self.square_weight / weight**2, 1) / weight), weight**-0.5
        value = np.where(known, self.total / weight, np.nan)
        return Change(value, self.sampling * np.outer(shrink, shrink)), self.spread * np.outer(mean, mean)
