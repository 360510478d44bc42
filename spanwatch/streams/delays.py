"""Finds the offsets between sensors' clocks from their signals.

All points of a lightly damped structure move in phase or in opposition, so the cross-spectrum of two sensors
is real. A delay turns its phase in proportion to frequency. This is generalised cross-correlation (Knapp and
Carter, 1976) on twice that phase, so no sign matters: it needs no baseline, and neither damage nor a sensor's
gain or polarity moves it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from spanwatch.samples import Array

FRAME_S = 8.0  # at least; it finds offsets up to a quarter of this
REFERENCES = 6  # sensors that each is compared with
FEWEST_FRAMES = 3  # that overlap by half; in fewer, any two signals seem coherent
FINE = 16  # steps of the search in half a sample
# On simulated beams with true clocks the fit is above the first, and a search betters the misfit by less than
# the second. On the real Z24 no delay fits so well, and none is found.
GOOD_FIT, BETTER = 0.8, 3.0
# The mean coherence at the resonances. Over 4 to 16 frames of simulated traffic it is above 0.79 for sensors
# that saw the same vehicles, and below 0.71 for one that is too far off in time, which may fit by chance.
COHERENT = 0.75


class Delays(NamedTuple):
    samples: Array  # how late each sensor's samples are stamped; 0 where the signals do not say
    evident: bool  # whether they fit far better than no delays
    complete: bool  # whether the signals say so for every sensor that has any


def frame_length(fs: float) -> int:
    return 1 << int(FRAME_S * fs - 1).bit_length()


def find_delays(values: Array, frame: int, only_if_evident: bool = False) -> Delays:
    """`values` is samples × sensors, and should hold a few frames."""
    phasors, references, coherence = _phasors(values, frame)
    delays, unmoved = np.zeros(values.shape[1]), phasors.sum(axis=(1, 2)).real
    heard = phasors.any(axis=(1, 2))
    if not heard.any() or (only_if_evident and unmoved[heard].min() > 1 - (1 - GOOD_FIT) / 4):
        return Delays(delays, False, True)
    fits, turn = np.zeros(len(delays)), 4j * np.pi * np.arange(phasors.shape[2]) / frame
    for count in (1, len(references), len(references)):  # against one reference, and then against them all
        for i in np.flatnonzero(heard).tolist():
            spectrum = (phasors[i, :count] * np.exp(-turn * delays[references[:count], None])).sum(axis=0)
            delays[i], fits[i] = _best_delay(spectrum, frame) if spectrum.any() else (delays[i], 0)
    good = (fits > GOOD_FIT) & (coherence > COHERENT)
    if 2 * np.count_nonzero(good) <= np.count_nonzero(heard):
        return Delays(np.zeros(len(delays)), False, False)
    phases = np.exp(turn[1] * delays)  # delays half a frame apart look alike, so the nearest is taken
    delays = np.angle(phases * phases[good].sum().conj()) / turn[1].imag
    evident = (1 - unmoved > BETTER * (1 - fits))[good].any()
    return Delays(np.where(good, delays - np.median(delays[good]), 0), bool(evident), bool(good[heard].all()))


def _phasors(values: Array, frame: int) -> tuple[Array, Array, Array]:
    """Sensors × references × lines: twice the cross-spectrum's phase, with weights that add up to 1.

    With it come the references, and each sensor's coherence with them under the same weights.
    """
    frames = sliding_window_view(np.ascontiguousarray(values.T), frame, axis=1)[:, :: frame // 2]
    means = frames.mean(axis=-1, keepdims=True)
    whole, frames = np.isfinite(means[..., 0]), (frames - means) * _taper(frame)
    frames[~whole] = 0
    lines: Array = fft.rfft(frames)
    power: Array = _squared(lines)
    evened: Array = 1 / (power.sum(axis=(0, 2))[:, None] + 1e-30)  # so that no one vehicle rules
    power *= evened
    references = np.argsort(-power.sum(axis=(1, 2)))[:REFERENCES]
    spectra = [(lines * (line.conj() * evened)).sum(axis=1) for line in lines[references]]
    cross: Array = np.stack(spectra, axis=1, dtype=complex)
    square: Array = _squared(cross) + 1e-60
    # Each pair is compared over the frames that both have, or sensors that came back together would be
    # tied only to each other.
    autos: Array = (whole[references] @ power) * (whole @ power[references]).transpose(1, 0, 2)
    shared = whole.astype(int) @ whole[references].T >= FEWEST_FRAMES
    coherence: Array = shared[..., None] * square / (autos + 1e-30)
    # The eighth power of the coherence leaves only the resonances.
    weights: Array = np.square(np.square(np.square(coherence))) * np.sqrt(np.sqrt(square))
    weights[references, np.arange(len(references))] = 0
    total: Array = weights.sum(axis=(1, 2), keepdims=True)
    weights *= (total > 1e-100) / (total + 1e-300)
    return weights / square * np.square(cross), references, (weights * coherence).sum(axis=(1, 2))


def _squared(values: Array) -> Array:
    """The squares of complex numbers' sizes."""
    squares: Array = np.square(values.real) + np.square(values.imag)
    return squares


@cache
def _taper(frame: int) -> Array:
    return np.hanning(frame).astype(np.float32)


def _best_delay(spectrum: Array, frame: int) -> tuple[float, float]:
    """The delay in samples that makes the phasors agree best, and how well they then do."""
    size = frame * FINE
    fit: Array = (fft.irfft(spectrum, size, norm="forward") + spectrum[0].real) / 2  # the real part
    best = int(fit.argmax())
    below, peak, above = fit[best - 1], fit[best], fit[(best + 1) % size]
    place = (best + size // 2) % size - size // 2 + (above - below) / (4 * peak - 2 * (above + below) + 1e-30)
    return float(place) / (2 * FINE), float(peak)
