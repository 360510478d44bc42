"""The natural excitation technique: correlations of ambient response decay as free vibrations do.

Sums over separate stretches add up, so a window slides by its new hop alone, and gaps are simply left out.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from spanwatch.modal.bands import Band
from spanwatch.samples import Array


def cut_frames(values: Array, starts: Array, length: int) -> Array:
    """Channels × frames × samples, each less its mean. That removes drift, and biases no mode."""
    frames = np.empty((len(values), len(starts), length), np.float32)
    for i, start in enumerate(starts.tolist()):
        frames[:, i] = values[:, start : start + length]
    frames -= frames @ np.full((length, 1), 1 / length, np.float32)
    return frames


def mixed(mix: Array, frames: Array) -> Array:
    """The reference signals of `frames`."""
    if mix.shape[0] == mix.shape[1]:
        return frames
    references: Array = mix @ frames.reshape(len(frames), -1)
    return references.reshape(len(mix), *frames.shape[1:])


def clear_of(unusable: Array, starts: Array, length: int, band: Band) -> Array:
    """Frames × samples: whether a sample's past and its lags hold nothing unusable."""
    seen = np.concatenate([[0], np.cumsum(unusable)])
    reach = band.memory + band.lags + 1
    clear: Array = sliding_window_view(seen[reach:] == seen[:-reach], length - reach + 1)[starts]
    return clear


def correlate(frames: Array, references: Array, weights: Array, band: Band, groups: int) -> Array:
    """Groups × channels × lags × references: Σ w(t) y(t + lag) r(t), over equal groups of frames."""
    size = fft.next_fast_len(frames.shape[-1], real=True)
    weighted = np.zeros((*references.shape[:2], size), np.float32)
    own = slice(band.memory, band.memory + weights.shape[-1])
    np.multiply(references[..., own], weights, out=weighted[..., own])
    later = fft.rfft(frames, size).reshape(len(frames), 1, groups, -1, size // 2 + 1)
    earlier = fft.rfft(weighted).reshape(len(references), *later.shape[2:])
    products = (later * np.conjugate(earlier, out=earlier)).view(np.float32)
    spectra = np.ones(products.shape[-2], np.float32) @ products if products.shape[-2] > 1 else products
    sums: Array = spectra.reshape(-1, spectra.shape[-1]) @ _first_lags(size, band.lags)
    return sums.reshape(len(frames), len(references), groups, -1).transpose(2, 0, 3, 1)


@cache
def _first_lags(size: int, lags: int) -> Array:
    """The inverse transform for the few lags wanted, from interleaved real and imaginary parts."""
    lines = np.arange(size // 2 + 1)
    turns = np.exp(-2j * np.pi / size * np.arange(size))[np.outer(np.arange(lags + 1), lines) % size]
    scale = np.where((lines == 0) | (2 * lines == size), 1, 2) / size
    return np.ascontiguousarray((turns * scale).view(float).T, np.float32)
