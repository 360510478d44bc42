"""The natural excitation technique: correlations of ambient response decay as free vibrations do.

Sums over separate stretches add up, so a window slides by its new hop alone, and gaps are simply left out.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from spanwatch.modal.bands import Band
from spanwatch.samples import Array


def cut_frames(values: Array, starts: Array | slice, length: int) -> Array:
    """Channels × frames × samples, each less its mean. That removes drift, and biases no mode."""
    frames = sliding_window_view(values, length, axis=1)[:, starts]
    means = np.vecdot(frames, np.full(length, 1 / length, np.float32))
    centred: Array = np.subtract(frames, means[..., None], order="C", dtype=np.float32)
    return centred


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
    padded = np.zeros((len(weights), frames.shape[-1]), np.float32)
    padded[:, band.memory : band.memory + weights.shape[-1]] = weights
    later = fft.rfft(frames, size).reshape(len(frames), groups, -1, size // 2 + 1)
    earlier = fft.ihfft(references * padded, size, norm="forward").reshape(len(references), *later.shape[1:])
    spectra = cross_spectra(later, earlier).view(np.float32)
    sums: Array = spectra.reshape(-1, spectra.shape[-1]) @ _first_lags(size, band.lags)
    return sums.reshape(len(references), len(frames), groups, -1).transpose(2, 1, 3, 0)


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


@cache
def _first_lags(size: int, lags: int) -> Array:
    """The inverse transform for the few lags wanted, from interleaved real and imaginary parts."""
    lines = np.arange(size // 2 + 1)
    turns = np.exp(-2j * np.pi / size * np.arange(size))[np.outer(np.arange(lags + 1), lines) % size]
    scale = np.where((lines == 0) | (2 * lines == size), 1, 2) / size
    return np.ascontiguousarray((turns * scale).view(float).T, np.float32)
