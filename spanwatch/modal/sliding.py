"""One band's correlations over a sliding window. Each hop is touched once, when it is new."""

from collections import deque

import numpy as np

from spanwatch.modal import bands, correlation, excitation
from spanwatch.modal.bands import Band
from spanwatch.samples import Array, centred

MAX_GROUPS = 64
MIN_NEW = 64  # a slow band waits for this many samples before it correlates them
PREDICTOR_HOPS = 12  # the excitation's predictor forgets outright, or exact old data would outweigh any new


class SlidingDecimator:
    """`bands.decimate` across the edges of hops."""

    def __init__(self) -> None:
        self._held: tuple[Array, Array] | None = None

    def push(self, values: Array, unusable: Array) -> tuple[Array, Array]:
        values, unusable = _joined(self._held, values, unusable)
        slow = bands.decimate(values)
        used = slow.shape[1] * bands.FACTOR
        self._held = values[:, used:], unusable[used:]
        return slow, bands.decimate_mask(unusable)


class SlidingBand:
    def __init__(self, band: Band, mix: Array, window_hops: int) -> None:
        self.band, self._mix = band, mix
        self.group_hops = -(-window_hops // MAX_GROUPS)
        slots = -(-window_hops // self.group_hops) + 1  # one spare, so that no group holds both ends
        shape = (mix.shape[1], band.lags + 1, len(mix))
        self._hops = np.zeros((slots, self.group_hops, *shape), np.float32)
        self._groups = np.zeros((slots, *shape), np.float32)
        self._grams: deque[Array] = deque(maxlen=PREDICTOR_HOPS)
        self._whitener: Array | None = None
        self.interrupt()

    def interrupt(self) -> None:
        """The next hop does not follow on from the last."""
        self._decimators = [SlidingDecimator() for _ in range(self.band.level)]
        self._held: tuple[Array, Array] | None = None

    def push(self, hop: int, values: Array, unusable: Array) -> None:
        for decimator in self._decimators:
            values, unusable = decimator.push(values, unusable)
        values, unusable = self._held = _joined(self._held, values, unusable)
        band, overlap = self.band, self.band.overlap
        if len(unusable) < overlap + MIN_NEW:
            return
        self._held = values[:, -overlap:], unusable[-overlap:]
        values = centred(values)
        references = correlation.mixed(self._mix, values[:, None])
        spoiled = unusable.any()
        if self._whitener is None or not spoiled:
            self._whitener = self._adapted(references)
        weights = excitation.weights(references, self._whitener, band.lags)
        if spoiled:
            weights *= correlation.clear_of(unusable, band)
        weighted = references[:, 0, band.memory : -band.lags] * weights
        self._set(hop, correlation.correlate_directly(values, weighted, band))

    def forget(self, hop: int) -> None:
        self._set(hop, 0)

    @property
    def total(self) -> Array:
        """The sum of all groups."""
        total: Array = np.ones(len(self._groups), np.float32) @ self._groups.reshape(len(self._groups), -1)
        return total.reshape(self._groups.shape[1:])

    def groups(self, first_hop: int, last_hop: int) -> Array:
        """Groups × channels × lags × references, oldest first."""
        numbers = np.arange(first_hop // self.group_hops, last_hop // self.group_hops + 1)
        return self._groups[numbers % len(self._groups)]

    def _set(self, hop: int, sums: Array | int) -> None:
        slot = hop // self.group_hops % len(self._groups)
        self._hops[slot, hop % self.group_hops] = sums
        self._hops[slot].sum(axis=0, out=self._groups[slot])

    def _adapted(self, references: Array) -> Array:
        """The reweighted fit, carried on, so that the predictor follows damage and changes of sensors."""
        runs = excitation.histories(references, self.band.memory)
        earlier, whitener = sum(self._grams), self._whitener
        for _ in range(2):  # with one round, frequencies scatter up to half as much again
            gram = excitation.weighted_gram(runs, excitation.run_powers(runs, whitener))
            whitener = excitation.solve_whitener(earlier + gram, self.band.references)
        self._grams.append(gram)
        assert whitener is not None
        return whitener


def _joined(held: tuple[Array, Array] | None, values: Array, unusable: Array) -> tuple[Array, Array]:
    if held is None:
        return values, unusable
    return np.concatenate([held[0], values], axis=1), np.concatenate([held[1], unusable])
