"""The natural excitation technique: correlations of ambient response decay as free vibrations do.

Sums over separate stretches add up, so a window slides by its new hop alone, and gaps are simply left out.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from spanwatch.modal.bands import Band
from spanwatch.samples import Array

CACHED_VALUES = 2**17  # worked on at a time


def cut_frames(values: Array, starts: Array | slice, length: int) -> Array:
    """Channels × frames × samples, each less its mean. That removes drift, and biases no mode."""
    frames = sliding_window_view(values, length, axis=1)[:, starts]
    means = np.vecdot(frames, np.full(length, 1 / length, np.float32))
    centred: Array = np.subtract(frames, means[..., None], order="C", dtype=np.float32)
    return centred


def batches(values: Array, groups: int, each: int, hop: int, length: int) -> Iterator[tuple[int, int, Array]]:
    """`groups` of `each` frames, as many as stay in the cache: their number, first sample and frames."""
    together = max(CACHED_VALUES // (len(values) * each * length), 1)
    for first in range(0, groups, together):
        count, start = min(together, groups - first), first * each * hop
        yield count, start, cut_frames(values, slice(start, start + count * each * hop, hop), length)


def mixed(mix: Array, frames: Array) -> Array:
    """The reference signals of `frames`."""
    if mix.shape[0] == mix.shape[1]:
        return frames
    references: Array = mix @ frames.reshape(len(frames), -1)
    return references.reshape(len(mix), *frames.shape[1:])


def clear_of(unusable: Array, band: Band) -> Array:
    """For each sample that has its past and its lags, whether these hold nothing unusable."""
    seen = np.concatenate([[0], np.cumsum(unusable)])
    clear: Array = seen[band.overlap + 1 :] == seen[: -band.overlap - 1]
    return clear


def correlate(frames: Array, references: Array, weights: Array, band: Band, groups: int) -> Array:
    """Groups × channels × lags × references: Σ w(t) y(t + lag) r(t), over equal groups of frames.

    `weights` starts at each frame's first sample that has its past.
    """
    size = fft.next_fast_len(frames.shape[-1], real=True)
    both, channels = np.zeros((len(frames) + len(references), len(weights), size), np.float32), len(frames)
    weighted = slice(band.memory, band.memory + weights.shape[-1])
    both[:channels, :, : frames.shape[-1]] = frames
    np.multiply(references[..., weighted], weights, out=both[channels:, :, weighted])
    lines = fft.rfft(both)
    earlier = np.conjugate(lines[channels:], out=lines[channels:])
    return _lagged(lines[:channels], earlier, size, band.lags, groups)


def correlate_evenly(values: Array, mix: Array, band: Band, groups: int) -> Array:
    """As `correlate` with weights of 1, for a whole stretch, by half the transforms.

    The frames abut, and one transform correlates each with itself. That wraps its tail round to its own
    head, so a small correction joins the tail to the next frame's head instead.
    """
    lags, room = band.lags, (values.shape[1] - band.lags) // groups
    fewest = -(-room // (1 << (8 * band.overlap).bit_length()))
    splits = ((each, fft.prev_fast_len(room // each, real=True)) for each in range(fewest, fewest + 3))
    each, length = max(splits, key=lambda split: split[0] * split[1] * (split[1] > lags))
    sums, tails = [], []
    for count, _, frames in batches(values, groups, each, length, length):
        lines = fft.rfft(frames)
        sums.append(_lagged(lines, mixed(mix, lines).conj(), length, lags, count))
        tails.append(frames[..., -lags:].copy())
    heads = sliding_window_view(values, lags, axis=1)[:, : groups * each * length + 1 : length]
    size = fft.next_fast_len(2 * lags, real=True)
    joints = np.zeros((len(values), groups * each, size), np.float32)
    joints[..., lags : 2 * lags] = np.diff(heads, axis=1)
    earlier = fft.ihfft(mixed(mix, np.concatenate(tails, axis=1)), size, norm="forward")
    joined = _lagged(fft.rfft(joints), earlier, size, lags, groups)
    return np.ascontiguousarray(np.concatenate(sums) + joined)


def cross_spectra(later: Array, earlier: Array) -> Array:
    """From signals × … × frames × lines: earlier × later × … × lines, summed over the frames.

    `earlier` is conjugated already.
    """
    if later.shape[-2] == 1:
        return np.asarray(later[..., 0, :] * earlier[:, None, ..., 0, :])
    spectra = np.empty((len(earlier), *later.shape[:-2], later.shape[-1]), np.complex64)
    every_frame = np.ones(later.shape[-2], np.float32)
    for signal, summed in zip(earlier, spectra, strict=True):  # one by one, to stay in the cache
        np.matmul(every_frame, (later * signal).view(np.float32), out=summed.view(np.float32))
    return spectra


def _lagged(later: Array, earlier: Array, size: int, lags: int, groups: int) -> Array:
    """From the transforms of signals × frames to groups × channels × lags × references."""
    by_group = (lines.reshape(len(lines), groups, -1, size // 2 + 1) for lines in (later, earlier))
    spectra = cross_spectra(*by_group).view(np.float32)
    sums: Array = spectra.reshape(-1, spectra.shape[-1]) @ _first_lags(size, lags)
    return sums.reshape(len(earlier), len(later), groups, -1).transpose(2, 1, 3, 0)


@cache
def _first_lags(size: int, lags: int) -> Array:
    """The inverse transform for the few lags wanted, from interleaved real and imaginary parts."""
    lines = np.arange(size // 2 + 1)
    turns = np.exp(-2j * np.pi / size * np.arange(size))[np.outer(np.arange(lags + 1), lines) % size]
    scale = np.where((lines == 0) | (2 * lines == size), 1, 2) / size
    return np.ascontiguousarray((turns * scale).view(float).T, np.float32)
