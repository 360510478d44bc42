"""One pass over a recording of any length, which leaves only each band's correlations and spectrum."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from spanwatch.errors import InputError
from spanwatch.modal import bands, correlation, excitation, screening
from spanwatch.modal.bands import Band
from spanwatch.modal.results import Fault
from spanwatch.modal.spectrum import Spectrum
from spanwatch.samples import Array

GROUPS = 32
STRETCH_VALUES = 2**21  # about this many values are held at a time
MIN_SAMPLES = 500
MAX_CHANNELS = 512
LOWEST_HZ = 0.08
FIT_SAMPLES = 8192


class BandSums:
    """Gathers one band, and hands the slower samples on to the band below."""

    def __init__(self, band: Band, mix: Array) -> None:
        self.band, self._mix = band, mix
        self.sums = np.zeros((GROUPS, mix.shape[1], band.lags + 1, len(mix)), np.float32)
        self.spectrum: Spectrum | None = None
        self._waiting: list[tuple[Array, Array]] = []
        lower = Band(band.level + 1, band.recorded_hz, band.references)
        self.below = BandSums(lower, mix) if band.own_hz[0] > LOWEST_HZ else None

    def add(self, values: Array, unusable: Array, last: bool) -> None:
        self._waiting.append((values, unusable))
        if not last and 2 * sum(v.size for v, _ in self._waiting) < STRETCH_VALUES:
            return
        if len(self._waiting) > 1:
            values, unusable = (np.concatenate(parts, axis=-1) for parts in zip(*self._waiting, strict=True))
        self._waiting = []
        if len(unusable) - np.count_nonzero(unusable) < MIN_SAMPLES and self.spectrum is None:
            return
        self.spectrum = self.spectrum or Spectrum(self.band.fs, len(unusable))
        self.spectrum.add(correlation.mixed(self._mix, values))
        if not last or self.worth_modelling:
            self._correlate(values, unusable)
        if self.below:
            self.below.add(bands.decimate(values), bands.decimate_mask(unusable), last)

    @property
    def worth_modelling(self) -> bool:
        return self.spectrum is not None and (
            not self.band.level or self.spectrum.has_peak(*self.band.own_hz)
        )

    def _correlate(self, values: Array, unusable: Array) -> None:
        band, overlap = self.band, self.band.memory + self.band.lags
        room = len(unusable) - overlap
        if room < GROUPS:
            return
        longest = 2 ** int(np.ceil(np.log2(8 * overlap))) - overlap
        count = GROUPS * -(-room // (GROUPS * longest))
        starts, length = np.arange(count) * (room // count), room // count + overlap
        clear = correlation.clear_of(unusable, starts, length, band) if unusable.any() else None
        frames = correlation.cut_frames(values, starts, length)
        references = correlation.mixed(self._mix, frames)
        sample = (
            np.arange(count)
            if clear is None
            else np.flatnonzero(clear.mean(axis=1) >= np.median(clear.mean(axis=1)))
        )
        runs = excitation.histories(references[:, sample], band.memory, FIT_SAMPLES)
        weights = excitation.weights(references, excitation.fit_whitener(runs, band.references), band.lags)
        self.sums += correlation.correlate(
            frames, references, weights if clear is None else weights * clear, band, GROUPS
        )


class Survey:
    """The channels that are fit to use, their faults, and the sums of every band."""

    def __init__(self, chunks: Iterable[Array], fs: float, names: Sequence[str] | None) -> None:
        self.faults: list[Fault] = []
        self.samples = 0
        counts: Array | int = 0
        for stretch, last in _stretches(chunks):
            if not self.samples:
                self._begin(stretch, names)
            screened = screening.screen(self._centred(stretch))
            if not self.samples:
                self._choose_channels(screened, fs)
            self.samples, counts = self.samples + len(stretch), counts + screened.counts
            values = screened.values if self.used.all() else screened.values[self.used]
            values /= self.scale[:, None]
            unusable = np.zeros(len(stretch), bool)
            if screened.unusable is not None:
                unusable = screened.unusable[self._trusted].any(axis=0)
            if self.used.any():
                self._top.add(values, unusable, last)
        if not self.samples:
            raise InputError("the recording holds no samples")
        self.faults += screening.name_troubles(np.asarray(counts), self.samples, self.names)

    def bands(self) -> Iterator[BandSums]:
        sums = self._top if self.used.any() else None
        while sums and sums.spectrum:
            yield sums
            sums = sums.below

    def _begin(self, stretch: Array, names: Sequence[str] | None) -> None:
        if len(stretch) < MIN_SAMPLES:
            hint = ": pass samples × channels" if stretch.shape[1] > len(stretch) else ""
            raise InputError(f"{len(stretch)} samples are too few, at least {MIN_SAMPLES} are needed{hint}")
        self.names = list(names) if names else [str(i + 1) for i in range(stretch.shape[1])]
        if stretch.shape[1] > MAX_CHANNELS:
            raise InputError(f"{stretch.shape[1]} channels are too many, the limit is {MAX_CHANNELS}")
        if len(self.names) != stretch.shape[1]:
            raise InputError(f"{len(self.names)} names were given for {stretch.shape[1]} channels")
        sample = np.ma.masked_invalid(stretch[:: max(1, len(stretch) // 256)].astype(float))
        self._offset = np.ma.median(sample, axis=0).filled(0)

    def _centred(self, stretch: Array) -> Array:
        """Channels × samples in single precision, which is enough once gravity is out."""
        values = np.empty(stretch.shape[::-1], np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(stretch), 4096):  # pieces that stay in the cache
                piece = slice(start, start + 4096)
                np.subtract(
                    stretch[piece].T, self._offset[:, None], out=values[:, piece], casting="same_kind"
                )
        return values

    def _choose_channels(self, screened: screening.Screened, fs: float) -> None:
        spoiled = screening.spoiled_share(screened)
        self.used = self._trusted = spoiled < 0.5
        if not self.used.any():  # clipping everywhere still leaves the frequencies
            self.used = screened.counts[:, :2].sum(axis=1) < screened.values.shape[1] / 2
        pieces = screened.values[:, : screened.values.shape[1] // 16 * 16].reshape(len(spoiled), 16, -1)
        levels = np.einsum("cpt->cp", pieces) / pieces.shape[2]
        swing = pieces[..., ::3] - levels[..., None]
        scale = np.sqrt(np.einsum("cpt,cpt->c", swing, swing, dtype=float) / swing[0].size)
        self.used = self.used & (scale > 0)
        self.scale = scale[self.used].astype(np.float32)
        for i in np.flatnonzero(self.used):
            if abs(self._offset[i]) > 10 * scale[i]:
                self.faults.append(
                    Fault(self.names[i], "offset", f"{self._offset[i]:.3g} was removed: gravity or bias")
                )
            if levels[i].std() > scale[i]:
                self.faults.append(Fault(self.names[i], "drift", "its zero wanders, and was removed"))
        for i in np.flatnonzero(
            ~self.used & (screened.counts[:, :2].sum(axis=1) < 0.99 * screened.values.shape[1])
        ):
            self.faults.append(Fault(self.names[i], "excluded", "too little of it can be used"))
        if self.used.any():
            sample = screened.values[self.used, :: max(1, screened.values.shape[1] // 8192)]
            self.mix = bands.reference_mix(sample / self.scale[:, None])
            self._top = BandSums(Band(0, fs, len(self.mix)), self.mix)


def _stretches(chunks: Iterable[Array]) -> Iterator[tuple[Array, bool]]:
    """The samples regrouped into long stretches, each with whether it is the last."""
    held: list[Array] = []
    for chunk in chunks:
        held.append(chunk)
        size = max(STRETCH_VALUES // chunk.shape[1], 2**15)
        if sum(map(len, held)) >= 2 * size:
            joined = np.concatenate(held) if len(held) > 1 else chunk
            cut = (len(joined) // size - 1) * size
            yield from ((joined[start : start + size], False) for start in range(0, cut, size))
            held = [joined[cut:]]
    if held:
        yield np.concatenate(held) if len(held) > 1 else held[0], True
