"""Which recurring poles are modes. `python -m benchmarks.selection --rules` takes each rule out in turn."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spanwatch.modal.harmonics import is_harmonic
from spanwatch.modal.results import Doubt, Spurious
from spanwatch.modal.shapes import mac
from spanwatch.modal.spectrum import RESONANCE, TALL, Peak, Spectrum
from spanwatch.modal.stabilisation import CLEAR, FIRM, POSITIVE, Candidate
from spanwatch.samples import Array

RULES = frozenset(Spurious)  # those in force

FREE_DECAY = 0.7  # see `Candidate.inefficiency`: only a mode that is seen to decay freely beats the bound
# Of `Peak.prominence`:
HALF_POWER = 2
BEYOND_CHANCE = 4  # poles of the noise in `testbed.records` stayed under this
TOO_STEEP = BEYOND_CHANCE * RESONANCE
# The rest were set on the development seeds of `testbed.records`.
DOMINANT = 4.5  # of `Candidate.strength`
ALIKE, SAME = 0.8, 0.98  # the MAC of two shapes
VAGUER = 2.5  # one pole's standard deviation, over that of another
OVERLAP = 2  # the distance between two poles, over the sum of their half-widths
WEAKER, FAR_WEAKER = 30, 1e4  # the height of a mode's peak, over that of a peak of the load
LOAD_WIDTH = 0.2  # of a peak of the load, as a part of its frequency


def judged(candidates: list[Candidate], spectrum: Spectrum, distortion: float) -> list[Candidate]:
    """The candidates of one band, each with the first reason against it, if there is one.

    `distortion` is the share of the signals' power that clipping has added.
    """
    if not candidates:
        return []
    s, shapes = np.array([c.s for c in candidates]), np.array([c.shape for c in candidates])
    lines_hz = [c.frequency_hz for c in candidates if c.decay_score < POSITIVE < c.strength]
    judged = []
    for pole, peak in zip(candidates, spectrum.peaks(s, shapes), strict=True):
        reasons = _reasons(pole, peak, spectrum, lines_hz, distortion)
        reason = next((reason for reason in reasons if reason in RULES), None)
        doubt = Doubt.DAMPING if pole.decay_score < POSITIVE else None
        judged.append(
            replace(pole, reason=reason, doubt=doubt, height=peak.height, prominence=peak.prominence)
        )
    return judged


def _reasons(
    pole: Candidate, peak: Peak, spectrum: Spectrum, lines_hz: list[float], distortion: float
) -> Iterator[Spurious]:
    """All that speaks against a pole. `lines_hz` are the strong poles that show no damping."""
    # In a short record the sampling error rivals even a perfect correlation, so the peak may vouch.
    vouched = peak.prominence > (BEYOND_CHANCE if pole.is_brief else RESONANCE)
    if pole.strength < 1 and not vouched:
        yield Spurious.NOISE
    if peak.share < distortion:
        yield Spurious.CLIPPING
    if pole.decay_score > CLEAR and pole.inefficiency < FREE_DECAY:
        return
    if not distortion and is_harmonic(pole, peak, spectrum, lines_hz):  # clipping steadies a mode too
        yield Spurious.HARMONIC
    if not distortion and peak.steepness > TOO_STEEP:
        yield Spurious.LOAD
    tall = peak.prominence > (BEYOND_CHANCE if pole.strength > DOMINANT else TALL)
    if pole.decay_score < FIRM and not (tall or pole.is_brief):
        yield Spurious.VAGUE_DAMPING
    if peak.prominence < HALF_POWER:
        yield Spurious.NO_PEAK


def without_echoes(candidates: list[Candidate]) -> list[Candidate]:
    """A model with orders to spare puts a vague second pole under a strong one, with much of its shape."""
    if Spurious.ECHO not in RULES:
        return candidates
    real = np.array([c.reason in (None, Spurious.HARMONIC) for c in candidates])
    apart, alike, vaguer = _compared(candidates)
    # The vaguer a pole is, the less its shape means, unless it is clear in itself.
    clear = np.array([[c.decay_score > CLEAR] for c in candidates])
    excuse = np.where(clear, np.minimum(vaguer / VAGUER, 1), vaguer / VAGUER)
    under = (apart < OVERLAP * 3 / 4) & (alike * excuse > ALIKE)
    double = (apart < OVERLAP / 4) & (alike > ALIKE) & (vaguer > 1)
    return _rejected(candidates, (under | double) @ real, Spurious.ECHO)


def without_load_peaks(candidates: list[Candidate], spectra: dict[int, Spectrum]) -> list[Candidate]:
    """Below its first strong mode a structure follows its load. Only there are these signs trusted.

    A resonance has a sharp crest and needs one pole. A peak of the load is blunt, or takes several poles of
    one shape, or is a mere ripple. `spectra` are by band level.
    """
    if Spurious.LOAD not in RULES:
        return candidates
    hz, height = np.array([(c.frequency_hz, c.height) for c in candidates]).T
    kept = np.array([not c.reason for c in candidates])
    far_above = kept & (hz > 2 * hz[:, None])
    overtopped: Array = (far_above * height).max(axis=1) / (height + 1e-30)
    if not (low := hz < hz[kept & (overtopped < WEAKER)].min(initial=np.inf))[kept].any():
        return candidates

    apart, alike, vaguer = _compared(candidates)
    twins = (apart < OVERLAP) & (alike > ALIKE) & (vaguer > VAGUER**-2)
    of_signal = np.array([c.reason not in (Spurious.NOISE, Spurious.HARMONIC) for c in candidates])
    loads = np.array([c.reason is Spurious.LOAD for c in candidates])
    for i in np.flatnonzero(low & kept).tolist():
        loads[i] = (twins[i] & of_signal).any() or spectra[candidates[i].band.level].is_hump(hz[i])
    beside = np.abs(hz / hz[:, None] - 1) < LOAD_WIDTH
    ripples = (overtopped > FAR_WEAKER) & [c.decay_score < CLEAR and c.prominence < TALL for c in candidates]
    return _rejected(candidates, low & ((beside @ loads) | ripples), Spurious.LOAD)


def with_doubts(candidates: list[Candidate]) -> list[Candidate]:
    """A pole that repeats the shape of a surer one may be the load's. The candidates are by frequency."""
    if len(modes := [c for c in candidates if not c.reason]) < 2:
        return candidates
    apart, alike, vaguer = _compared(modes)
    repeats = (apart < OVERLAP) & (alike > ALIKE) & (vaguer > 1)
    if len(modes[0].shape) > 2:  # fewer sensors cannot tell shapes apart
        hz = np.array([mode.frequency_hz for mode in modes])
        run = np.append(0, np.cumsum(alike.diagonal(1) < SAME))  # neighbours of one shape share a number
        repeats |= (run == run[:, None]) & (vaguer * hz > VAGUER * hz[:, None])
    doubted = {mode.s for mode, repeat in zip(modes, repeats.any(axis=1), strict=True) if repeat}
    return [replace(c, doubt=Doubt.SHAPE) if c.s in doubted else c for c in candidates]


def _rejected(candidates: list[Candidate], which: Array, reason: Spurious) -> list[Candidate]:
    """Those that have a reason already keep it."""
    pairs = zip(candidates, which.tolist(), strict=True)
    return [replace(c, reason=reason) if rejected and not c.reason else c for c, rejected in pairs]


def _compared(candidates: list[Candidate]) -> tuple[Array, Array, Array]:
    """Of each with each: the distance in summed half-widths, the MAC, and the ratio of their errors."""
    hz, half_width, sd = np.array([(c.frequency_hz, c.half_width_hz, c.sd + 1e-30) for c in candidates]).T
    shapes = np.array([c.shape for c in candidates])
    apart: Array = np.abs(hz - hz[:, None]) / (half_width + half_width[:, None] + 1e-30)
    np.fill_diagonal(apart, np.inf)
    return apart, mac(shapes, shapes), sd[:, None] / sd
