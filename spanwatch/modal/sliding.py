"""One band's correlations over a sliding window. Each hop is touched once, when it is new."""

from collections import deque

import numpy as np

from spanwatch.modal import bands, correlation, excitation
from spanwatch.modal.bands import Band
from spanwatch.samples import Array, centred

MAX_GROUPS = 64
MIN_NEW = 64  # a slow band waits for this many samples before it correlates them
MOST_RUNS = 320  # of a long hop, to fit the predictor; with half as many, frequencies scatter a tenth more
CONVERGED = 0.4  # while no weight changes by this part, a second round gained nothing in simulated traffic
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
        self._groups = np.zeros((slots, *shape), np.float32)
        self._members: list[list[int]] = [[] for _ in range(slots)]  # the hops of each group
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
        frames = centred(values)[:, None]
        references = correlation.mixed(self._mix, frames)
        spoiled = unusable.any()
        if self._whitener is None or not spoiled:
            self._whitener = self._adapted(references)
        weights = excitation.weights(references, self._whitener, band.lags)
        if spoiled:
            weights *= correlation.clear_of(unusable, band)
        slot = self._slot(hop)
        self._groups[slot] += correlation.correlate(frames, references, weights, band, 1)[0]
        self._members[slot].append(hop)

    def forget(self, hop: int) -> None:
        """Its group fades by its share, since to keep each hop's own sums would take most of the memory."""
        if hop in (members := self._members[slot := self._slot(hop)]):
            members.remove(hop)
            self._groups[slot] = self._groups[slot] * (len(members) / (len(members) + 1)) if members else 0

    @property
    def total(self) -> Array:
        """The sum of all groups."""
        total: Array = np.ones(len(self._groups), np.float32) @ self._groups.reshape(len(self._groups), -1)
        return total.reshape(self._groups.shape[1:])

    def groups(self, first_hop: int, last_hop: int) -> Array:
        """Groups × channels × lags × references, oldest first."""
        numbers = np.arange(first_hop // self.group_hops, last_hop // self.group_hops + 1)
        return self._groups[numbers % len(self._groups)]

    def _slot(self, hop: int) -> int:
        return hop // self.group_hops % len(self._groups)

    def _adapted(self, references: Array) -> Array:
        """The reweighted fit, carried on, so that the predictor follows damage and changes of sensors."""
        runs = excitation.histories(references, self.band.memory, MOST_RUNS)
        earlier, powers = sum(self._grams), excitation.run_powers(runs, self._whitener)
        gram = excitation.weighted_gram(runs, powers)
        whitener = excitation.solve_whitener(earlier + gram, self.band.references)
        # Without a second round where the weights have moved, frequencies scatter up to half as much again.
        if np.abs((again := excitation.run_powers(runs, whitener)) / powers - 1).max() > CONVERGED:
            gram = excitation.weighted_gram(runs, again)
            whitener = excitation.solve_whitener(earlier + gram, self.band.references)
        self._grams.append(gram)
        return whitener


def _joined(held: tuple[Array, Array] | None, values: Array, unusable: Array) -> tuple[Array, Array]:
    if held is None:
        return values, unusable
    return np.concatenate([held[0], values], axis=1), np.concatenate([held[1], unusable])
