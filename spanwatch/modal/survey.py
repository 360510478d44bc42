"""One pass over a recording of any length: which channels are fit to use, their faults, and their sums."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from spanwatch.errors import InputError
from spanwatch.modal import bands, screening
from spanwatch.modal.bands import Band
from spanwatch.modal.interpolation import RESTORABLE
from spanwatch.modal.realisation import Method
from spanwatch.modal.results import Fault
from spanwatch.modal.sums import MIN_SAMPLES, BandSums
from spanwatch.samples import Array

STRETCH_VALUES = 2**21  # about this many values are held at a time
MAX_CHANNELS = 512
PAUSE = 64  # samples that are left of a gap
PIECES = 16  # between which a channel's zero is compared


class Survey:
    def __init__(
        self, chunks: Iterable[Array], fs: float, names: Sequence[str] | None, method: Method = "ssi"
    ) -> None:
        self.faults: list[Fault] = []
        self.bands: Iterable[BandSums] = ()
        samples, counts, top = 0, np.zeros(1, int), None
        for stretch, last in _stretches(chunks):
            if not samples:
                self._begin(stretch, names)
            screened = screening.screen(self._centred(stretch))
            if not samples and self._choose_channels(screened):
                self.bands = top = BandSums(Band(0, fs, len(self.mix)), self.mix, method)
            samples, counts = samples + len(stretch), counts + screened.counts
            if top:
                values = screened.values if self.used.all() else screened.values[self.used]
                values *= 1 / self.scale[:, None]
                if self._drifts:
                    _level(values)
                top.add(*_without_pauses(values, screened.unusable_in(self._trusted)), last)
        if not samples:
            raise InputError("the recording holds no samples")
        self.seconds = samples / fs
        # Where every channel is spoiled, clipped samples could not be left out.
        self.distortion = 0.0 if self._trusted.any() else screening.distortion(counts[self.used], samples)
        self.faults += screening.name_troubles(counts, samples, self.names)

    def _begin(self, stretch: Array, names: Sequence[str] | None) -> None:
        samples, channels = stretch.shape
        self.names = list(names) if names else [str(i + 1) for i in range(channels)]
        if samples < MIN_SAMPLES:
            hint = ": pass samples × channels" if channels > samples else ""
            raise InputError(f"{samples} samples are too few, at least {MIN_SAMPLES} are needed{hint}")
        if channels > MAX_CHANNELS:
            raise InputError(f"{channels} channels are too many, the limit is {MAX_CHANNELS}")
        if len(self.names) != channels:
            raise InputError(f"{len(self.names)} names were given for {channels} channels")
        self._offset = _offsets(stretch[:: samples // 256].astype(float))

    def _centred(self, stretch: Array) -> Array:
        """Channels × samples in single precision, which is enough once gravity is out."""
        values = np.empty(stretch.shape[::-1], np.float32)
        size = max(2**15 // stretch.shape[1], 256)  # a piece that stays in the cache
        biased = self._offset.any()
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(stretch), size):
                piece = stretch[start : start + size].T
                values[:, start : start + size] = (
                    np.subtract(piece, self._offset[:, None], order="C") if biased else piece
                )
        return values

    def _choose_channels(self, screened: screening.Screened) -> bool:
        """Returns whether any can be used."""
        channels, samples = screened.values.shape
        absent = screened.counts[:, :2].sum(axis=1) / samples
        enough = (1 + absent.min()) / 2  # half, of the time outside any pause that all channels share
        self._trusted = (screened.spoiled_share() < enough) & (absent <= screening.DEAD)
        # Clipping everywhere still leaves the frequencies.
        fit = self._trusted if self._trusted.any() else absent <= RESTORABLE

        pieces = screened.values[:, : samples // PIECES * PIECES].reshape(channels, PIECES, -1)
        levels = pieces @ np.full(pieces.shape[2], 1 / pieces.shape[2], np.float32)
        scale = np.sqrt(np.maximum(np.vecdot(pieces, pieces) / pieces.shape[2] - levels**2, 0).mean(axis=1))
        self.used = fit & (scale > 0)
        self.scale = scale[self.used]
        drifts = self.used & (levels.std(axis=1) > scale)
        self._drifts = drifts.any()
        for name, offset, size, drift, used, gone in zip(
            self.names, self._offset, scale, drifts, self.used, absent, strict=True
        ):
            if used and abs(offset) > 10 * size:
                self.faults.append(Fault(name, "offset", f"{offset:.3g} was removed: gravity or bias"))
            if drift:
                self.faults.append(Fault(name, "drift", "its zero wanders, and was removed"))
            if not used and gone <= screening.DEAD:
                self.faults.append(Fault(name, "excluded", "too little of it can be used"))
        if self._drifts:
            _level(screened.values)
            self.scale = screened.values[self.used].std(axis=1)
        if self.used.any():
            self.mix = bands.reference_mix(screened.values, self.used, self.scale)
        return bool(self.used.any())


def _offsets(sample: Array) -> Array:
    """Each channel's median, or zero where `sample` cannot tell that from zero."""
    finite = np.isfinite(sample)
    ordered = np.sort(np.where(finite, sample, np.inf), axis=0)
    ranks = np.outer([0.35, 0.5, 0.65], finite.sum(axis=0)).astype(int)
    low, median, high = np.take_along_axis(ordered, ranks, axis=0)
    offsets: Array = np.where(finite.any(axis=0) & ((low > 0) | (high < 0)), median, 0)
    return offsets


def _without_pauses(values: Array, unusable: Array) -> tuple[Array, Array]:
    """Long gaps are cut short, since they would pass for stillness in the spectrum."""
    if np.count_nonzero(unusable) <= PAUSE:
        return values, unusable
    usable_so_far = np.cumsum(~unusable)
    kept = np.append(np.ones(PAUSE, bool), usable_so_far[PAUSE:] > usable_so_far[:-PAUSE])
    return values[:, kept], unusable[kept]


def _level(values: Array) -> None:
    """Take a smooth drift out of channels × samples."""
    trends = np.polynomial.legendre.legvander(np.linspace(-1, 1, values.shape[1], dtype=np.float32), 7)
    values -= np.linalg.solve(trends.T @ trends, trends.T @ values.T).T @ trends.T


def _stretches(chunks: Iterable[Array]) -> Iterator[tuple[Array, bool]]:
    """The samples regrouped into long stretches, each with whether it is the last."""
    held: list[Array] = []
    count = 0
    for chunk in chunks:
        held.append(chunk)
        count, size = count + len(chunk), max(STRETCH_VALUES // chunk.shape[1], 2**15)
        if count >= 2 * size:
            joined = np.concatenate(held) if len(held) > 1 else chunk
            cut = (count // size - 1) * size
            yield from ((joined[start : start + size], False) for start in range(0, cut, size))
            held, count = [joined[cut:]], count - cut
    if held:
        yield np.concatenate(held) if len(held) > 1 else held[0], True
