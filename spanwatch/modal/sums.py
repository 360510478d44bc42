"""Each band's correlations and spectrum, gathered from a recording of any length."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from spanwatch.modal import bands, correlation, excitation
from spanwatch.modal.bands import Band
from spanwatch.modal.realisation import Method, Realisation
from spanwatch.modal.spectrum import Spectrum
from spanwatch.samples import Array

GROUPS = 32
MIN_SAMPLES = 500
EVEN_SAMPLES = 16_000  # fill frames that are much longer than the lags
SHORT = 4000  # samples: too few to hold many events
LOWEST_HZ = 0.08
HELD_VALUES = 2**20  # a band gathers about this many before it correlates them
FIT_RUNS = 320
FEW_RUNS = 80  # enough to tell that the excitation is even
EVENT = 4  # amid even excitation, a weight that falls less than this is chance
GOLDEN = (5**0.5 - 1) / 2


class BandSums:
    """Gathers one band, and hands the slower samples on to the band below."""

    def __init__(self, band: Band, mix: Array, method: Method) -> None:
        self.band, self._mix, self._method = band, mix, method
        self.grown = False  # whether the modes filled the first matrix
        self._sums: list[Array] = []  # groups × channels × lags × references, for each weighting
        self._realisations: list[Realisation] | None = None
        self.spectrum: Spectrum | None = None
        self._below: BandSums | None = None
        self._waiting: list[tuple[Array, Array]] = []

    def __iter__(self) -> Iterator[BandSums]:
        """This band and those below it."""
        yield self
        yield from self._below or ()

    @property
    def realisations(self) -> list[Realisation]:
        """Of all that has been added, for each weighting that is worth trying."""
        if self._realisations is None:
            sums = (each for each in self._sums if each.any())
            self._realisations = [Realisation(each, self._mix, self.band, self._method) for each in sums]
        return self._realisations

    def add(self, values: Array, unusable: Array, last: bool, promising: bool = True) -> None:
        """A band that is not `promising`, and holds all its samples at once, is only passed through."""
        self._waiting.append((values, unusable))
        if not last and sum(waiting.size for waiting, _ in self._waiting) < HELD_VALUES:
            return
        if len(self._waiting) > 1:
            values, unusable = (np.concatenate(parts, axis=-1) for parts in zip(*self._waiting, strict=True))
        self._waiting = []
        if self.spectrum is None and len(unusable) - np.count_nonzero(unusable) < MIN_SAMPLES:
            return
        if self.spectrum is None:
            self.band = bands.searching_band(self.band, len(unusable))
            while self.band.rows >= 2 * bands.MIN_ROWS and not _fits_between(unusable, self.band):
                self.band = replace(self.band, rows=self.band.rows // 2)
        lower = Band(self.band.level + 1, self.band.recorded_hz, self.band.references)
        whole = last and self.spectrum is None
        if whole and len(bands.decimate_mask(unusable)) < MIN_SAMPLES:
            self.band = replace(self.band, last=True)
        if promising or not whole:
            self.spectrum = self.spectrum or Spectrum(self.band.fs, len(unusable), self._mix)
            if self.spectrum.add(values, unless_swept=True):
                values, unusable = excitation.scrambled(values), np.zeros_like(unusable)
                self.spectrum.add(values)
            if not whole or not self.band.level or self.spectrum.has_peak(self.band):
                self._gather(values, unusable, whole)
        if self.band.own_hz[0] > LOWEST_HZ:
            promising = self.spectrum is None or self.spectrum.has_peak(lower)
            self._below = self._below or BandSums(lower, self._mix, self._method)
            self._below.add(bands.decimate(values), bands.decimate_mask(unusable), last, promising)

    def _gather(self, values: Array, unusable: Array, whole: bool) -> None:
        if len(unusable) - self.band.overlap < GROUPS * excitation.RUN // 2:
            return
        correlate = self._correlator(values, unusable, whole)
        if self._sums:
            self._sums, self._realisations = [correlate()[0] + self._sums[0]], None
            return
        # The first stretch sizes the matrix.
        while True:
            self._sums, self._realisations = correlate(), None
            larger = bands.searching_band(self.band, len(unusable))
            full = {each.subspace.is_full for each in self.realisations} == {True}
            if not full or larger == self.band or not _fits_between(unusable, larger):
                return
            self.band, self.grown = larger, True

    def _correlator(self, values: Array, unusable: Array, whole: bool) -> Callable[[], list[Array]]:
        """What gives the sums at the band's present size, for each weighting that is worth trying."""
        steady = len(unusable) >= EVEN_SAMPLES and not unusable.any() and excitation.is_steady(values)
        if steady and (power := self._whitener(values, unusable, FEW_RUNS, rounds=1)[1]):
            weight = np.float32(excitation.weight_of(power))
            return lambda: [weight * correlation.correlate_evenly(values, self._mix, self.band, GROUPS)]
        whitener, even = self._whitener(values, unusable, FIT_RUNS, excitation.ROUNDS)
        # A few decays teach the predictor too little: it would take the fast modes for excitation.
        if whole and (len(unusable) < SHORT or _is_few_events(values, bool(even))):
            return lambda: [self._correlate(values, unusable, each, None) for each in (whitener, None)]
        return lambda: [self._correlate(values, unusable, whitener, even)]

    def _correlate(self, values: Array, unusable: Array, whitener: Array | None, even: float | None) -> Array:
        """Weighted by `whitener`, but only at rare events if the errors' power is `even`."""
        band, overlap = self.band, self.band.overlap
        room = len(unusable) - overlap
        longest = (1 << (8 * overlap).bit_length()) - overlap
        each = -(-room // (GROUPS * longest))  # frames in a group
        hop = room // (GROUPS * each)
        length = fft.next_fast_len(hop + overlap, real=True)
        hop = min(hop, (len(unusable) - length) // (GROUPS * each - 1))
        clear = correlation.clear_of(unusable, band) if unusable.any() else None
        usual, sums = excitation.weight_of(even or 1.0), []
        for groups, start, frames in correlation.batches(values, GROUPS, each, hop, length):
            references = correlation.mixed(self._mix, frames)
            if whitener is None:
                weights = np.ones((frames.shape[1], hop), np.float32)
            else:
                weights = excitation.weights(references, whitener, band.lags)[:, :hop]
                if even:
                    weights[weights > usual / EVENT] = usual
            if clear is not None:
                weights *= clear[start : start + weights.size].reshape(weights.shape)
            sums.append(correlation.correlate(frames, references, weights, band, groups))
        return np.ascontiguousarray(np.concatenate(sums))

    def _whitener(self, values: Array, unusable: Array, runs: int, rounds: int) -> tuple[Array, float | None]:
        """Fitted to short pieces from all over the stretch."""
        length = excitation.RUN + self.band.memory
        starts = np.linspace(0, len(unusable) - length, min(3 * FIT_RUNS, len(unusable) // length), dtype=int)
        # In golden order, which keeps time with no periodic load, and of which any first few spread evenly.
        starts = starts[np.argsort(np.arange(len(starts)) * GOLDEN % 1)[:runs]]
        usable = ~unusable[starts[:, None] + np.arange(length)].any(axis=1)
        pieces = sliding_window_view(values, length, axis=1)[
            :, starts[usable] if usable.sum() > 16 else starts
        ]
        pieces = correlation.mixed(self._mix, pieces)
        return excitation.fit_whitener(pieces, self.band.memory, rounds)


def _fits_between(unusable: Array, band: Band) -> bool:
    """Whether most usable samples have all of the band's lags before the next unusable one."""
    if not unusable.any():
        return True
    return bool(2 * np.count_nonzero(correlation.clear_of(unusable, band)) > np.count_nonzero(~unusable))


def _is_few_events(values: Array, brief: bool) -> bool:
    """Whether a few pieces hold nearly all the energy. Of `brief` events, as blows are, more will do."""
    energy = excitation.energies(values, min(excitation.PIECE, values.shape[1] // GROUPS)).astype(float)
    return bool(energy.sum() ** 2 < max(brief * len(energy) / 8, 6) * (energy @ energy))
