"""Each band's correlations and spectrum, gathered from a recording of any length."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from spanwatch.modal import bands, correlation, excitation
from spanwatch.modal.bands import Band
from spanwatch.modal.spectrum import Spectrum
from spanwatch.samples import Array

GROUPS = 32
MIN_SAMPLES = 500
SHORT = 4000  # samples: too few to hold many events
LOWEST_HZ = 0.08
HELD_VALUES = 2**20  # a band gathers about this many before it correlates them
CACHED_VALUES = 2**17  # worked on at a time
FIT_RUNS = 320
EVENT = 4  # amid even excitation, a weight that falls less than this is chance
GOLDEN = (5**0.5 - 1) / 2


class BandSums:
    """Gathers one band, and hands the slower samples on to the band below."""

    def __init__(self, band: Band, mix: Array) -> None:
        self.band, self._mix = band, mix
        self.sums: list[Array] = []  # groups × channels × lags × references, for each weighting worth trying
        self.spectrum: Spectrum | None = None
        self._below: BandSums | None = None
        self._waiting: list[tuple[Array, Array]] = []

    def __iter__(self) -> Iterator["BandSums"]:
        """This band and those below it."""
        yield self
        yield from self._below or ()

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
        lower = Band(self.band.level + 1, self.band.recorded_hz, self.band.references)
        whole = last and self.spectrum is None
        if promising or not whole:
            self.spectrum = self.spectrum or Spectrum(self.band.fs, len(unusable), self._mix)
            if self.spectrum.add(values, unless_swept=True):
                values, unusable = excitation.scrambled(values), np.zeros_like(unusable)
                self.spectrum.add(values)
            if not whole or not self.band.level or self.spectrum.has_peak(self.band):
                self._gather(values, unusable, whole)
        if self.band.own_hz[0] > LOWEST_HZ:
            promising = self.spectrum is None or self.spectrum.has_peak(lower)
            self._below = self._below or BandSums(lower, self._mix)
            self._below.add(bands.decimate(values), bands.decimate_mask(unusable), last, promising)

    def _gather(self, values: Array, unusable: Array, whole: bool) -> None:
        if len(unusable) - self.band.overlap < GROUPS * excitation.RUN // 2:
            return
        whitener, even = self._whitener(values, unusable)
        self.sums = [self._correlate(values, unusable, whitener, even) + sum(self.sums)]
        # A single decay teaches the predictor too little: it would take the fast modes for excitation.
        if whole and (len(unusable) < SHORT or _is_one_event(values)):
            self.sums.append(self._correlate(values, unusable, None, 1.0))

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
        sums = np.empty((GROUPS, len(values), band.lags + 1, band.references), np.float32)
        usual = excitation.weight_of(even or 1.0)
        together = max(CACHED_VALUES // (len(values) * each * length), 1)
        for first in range(0, GROUPS, together):
            groups = sums[first : first + together]
            starts = slice(first * each * hop, (first + len(groups)) * each * hop, hop)
            frames = correlation.cut_frames(values, starts, length)
            references = correlation.mixed(self._mix, frames)
            if whitener is None or (even and excitation.is_steady(references)):
                weights = np.full((1, hop), usual, np.float32)
            else:
                weights = excitation.weights(references, whitener, band.lags)[:, :hop]
                if even:
                    weights[weights > usual / EVENT] = usual
            if clear is not None:
                weights = weights * clear[starts.start : starts.stop].reshape(-1, hop)
            groups[:] = correlation.correlate(frames, references, weights, band, len(groups))
        return sums

    def _whitener(self, values: Array, unusable: Array) -> tuple[Array, float | None]:
        """Fitted to short pieces from all over the stretch."""
        length = excitation.RUN + self.band.memory
        starts = np.linspace(0, len(unusable) - length, min(3 * FIT_RUNS, len(unusable) // length), dtype=int)
        # In golden order, which keeps time with no periodic load, and of which any first few spread evenly.
        starts = starts[np.argsort(np.arange(len(starts)) * GOLDEN % 1)[:FIT_RUNS]]
        usable = ~unusable[starts[:, None] + np.arange(length)].any(axis=1)
        pieces = sliding_window_view(values, length, axis=1)[
            :, starts[usable] if usable.sum() > 16 else starts
        ]
        pieces = correlation.mixed(self._mix, pieces)
        return excitation.fit_whitener(pieces, self.band.memory)


def _is_one_event(values: Array) -> bool:
    """Whether a few of the groups hold nearly all the energy."""
    groups = values[:, : values.shape[1] // GROUPS * GROUPS].reshape(len(values), GROUPS, -1)
    energy = np.vecdot(groups, groups).sum(axis=0, dtype=float)
    return bool(energy.sum() ** 2 < 4 * (energy @ energy))
