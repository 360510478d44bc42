"""Which recurring poles are modes. `python -m benchmarks.selection --rules` takes each rule out in turn."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spanwatch.modal.harmonics import is_harmonic
from spanwatch.modal.realisation import STRONG
from spanwatch.modal.results import Doubt, Spurious
from spanwatch.modal.shapes import mac
from spanwatch.modal.spectrum import RESONANCE, TALL, Peak, Spectrum
from spanwatch.modal.stabilisation import CLEAR, FIRM, POSITIVE, Candidate
from spanwatch.samples import Array

RULES = frozenset(Spurious)  # those in force

FREE_DECAY = 0.7  # see `Candidate.inefficiency`: only a mode that is seen to decay freely beats the bound
# Of `Peak.prominence`:
HALF_POWER = 2
BEYOND_CHANCE = 4  # no pole of the noise in `testbed.records` reached this
TOO_STEEP = BEYOND_CHANCE * RESONANCE
# The rest were set on the development seeds of `testbed.records`.
ALIKE, SAME = 0.8, 0.98  # the MAC of two shapes
VAGUER = 2.5  # one pole's standard deviation, over that of another
OVERLAP = 2  # the distance between two poles, over the sum of their half-widths
WEAKER = 30  # the height of a mode's peak, over that of a peak of the load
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
        judged.append(replace(pole, reason=reason, doubt=doubt, height=peak.height))
    return judged


def _reasons(
    pole: Candidate, peak: Peak, spectrum: Spectrum, lines_hz: list[float], distortion: float
) -> Iterator[Spurious]:
    """All that speaks against a pole. `lines_hz` are the strong poles that show no damping."""
    # In a short record the sampling error rivals even a perfect correlation, so the peak may vouch.
    vouched = pole.is_brief and peak.prominence > BEYOND_CHANCE
    if pole.strength < (1 if pole.decay_score > CLEAR else STRONG) and not vouched:
        yield Spurious.NOISE
    if peak.share < distortion:
        yield Spurious.CLIPPING
    if pole.decay_score > CLEAR and pole.inefficiency < FREE_DECAY:
        return
    if not distortion and is_harmonic(pole, peak, spectrum, lines_hz):  # clipping steadies a mode too
        yield Spurious.HARMONIC
    if peak.steepness > TOO_STEEP:
        yield Spurious.LOAD
    if pole.decay_score < FIRM and peak.prominence < TALL and not pole.is_brief:
        yield Spurious.VAGUE_DAMPING
    if peak.prominence < HALF_POWER:
        yield Spurious.NO_PEAK


def without_echoes(candidates: list[Candidate]) -> list[Candidate]:
    """A model with orders to spare puts a vague second pole under a strong one, with much of its shape."""
    if Spurious.ECHO not in RULES:
        return candidates
    real = np.array([c.reason in (None, Spurious.HARMONIC) for c in candidates])
    apart, alike, vaguer = _compared(candidates)
    # The vaguer a pole is, the less its shape means.
    under = (apart < OVERLAP * 3 / 4) & (alike * vaguer > ALIKE * VAGUER)
    double = (apart < OVERLAP / 4) & (alike > ALIKE) & (vaguer > 1)
    echoes = (under | double) @ real
    return [c.rejected(Spurious.ECHO) if echo else c for c, echo in zip(candidates, echoes, strict=True)]


def without_load_peaks(candidates: list[Candidate]) -> list[Candidate]:
    """A resonance needs one pole, and a peak of the load takes several of one shape. So may a moving mode.

    Such poles are rejected only below the first strong mode, where a structure follows its load, and
    are otherwise in doubt. The candidates are in order of frequency.
    """
    apart, alike, vaguer = _compared(candidates)
    np.fill_diagonal(apart, np.inf)
    twins = (apart < OVERLAP) & (alike > ALIKE)
    hz, height = np.array([(c.frequency_hz, c.height) for c in candidates]).T
    kept = np.array([not c.reason for c in candidates])
    in_hump = np.array([c.reason not in (Spurious.NOISE, Spurious.HARMONIC) for c in candidates])

    overtopped = (height > WEAKER * height[:, None]) & (hz > 2 * hz[:, None])
    low = hz < hz[kept & ~(overtopped @ kept)].min(initial=np.inf)
    loads = low & kept & ((twins & (vaguer > VAGUER**-2)) @ in_hump)
    loads |= [c.reason is Spurious.LOAD for c in candidates]
    beside = np.abs(hz / hz[:, None] - 1) < LOAD_WIDTH
    rejected = low & (beside @ loads) & (Spurious.LOAD in RULES)

    kept &= ~rejected
    doubtful = (twins & (vaguer > 1)) @ kept
    doubtful[kept] |= _repeats_a_shape(alike[kept][:, kept], (vaguer * hz / hz[:, None])[kept][:, kept]) & (
        len(candidates[0].shape) > 2
    )
    return [
        c.rejected(Spurious.LOAD) if load else replace(c, doubt=Doubt.SHAPE) if doubt else c
        for c, load, doubt in zip(candidates, rejected, doubtful, strict=True)
    ]


def _repeats_a_shape(alike: Array, vaguer: Array) -> Array:
    """Whether each mode is far vaguer than another of the same shape, with no other shape between them."""
    run = np.append(0, np.cumsum(alike.diagonal(1) < SAME))
    repeats: Array = ((run == run[:, None]) & (vaguer > VAGUER)).any(axis=1)
    return repeats


def _compared(candidates: list[Candidate]) -> tuple[Array, Array, Array]:
    """Of each with each: the distance in summed half-widths, the MAC, and the ratio of their errors."""
    hz, half_width, sd = np.array([(c.frequency_hz, c.half_width_hz, c.sd + 1e-30) for c in candidates]).T
    shapes = np.array([c.shape for c in candidates])
    apart: Array = np.abs(hz - hz[:, None]) / (half_width + half_width[:, None] + 1e-30)
    return apart, mac(shapes, shapes), sd[:, None] / sd
