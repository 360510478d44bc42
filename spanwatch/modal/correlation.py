"""The natural excitation technique: correlations of ambient response decay as free vibrations do.

Sums over separate stretches add up, so a window slides by its new hop alone, and gaps are simply left out.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from spanwatch.modal.bands import Band
from spanwatch.samples import Array


def cut_frames(values: Array, starts: Array, length: int) -> Array:
    """Channels × frames × samples. Taking out each frame's mean removes gravity and drift, and biases no mode."""
    frames: Array = np.ascontiguousarray(sliding_window_view(values, length, axis=1)[:, starts])
    frames -= np.einsum("cft->cf", frames)[..., None] / length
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
    later = fft.rfft(frames, size).reshape(len(frames), groups, -1, size // 2 + 1)
    earlier = fft.rfft(weighted).reshape(len(references), *later.shape[1:])
    np.conjugate(earlier, out=earlier)
    if later.shape[2] == 1:
        spectra = later[:, None, :, 0] * earlier[None, :, :, 0]
    else:
        by_line = later.transpose(1, 3, 0, 2).copy() @ earlier.transpose(1, 3, 2, 0).copy()
        spectra = by_line.transpose(2, 3, 0, 1)
    sums: Array = fft.irfft(spectra, size)[..., : band.lags + 1]
    return sums.transpose(2, 0, 3, 1)
