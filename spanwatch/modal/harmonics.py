"""Tells a machine's harmonic from a lightly damped mode, by how its power moves from frame to frame.

A mode under random load has a Gaussian envelope, whose power keeps a correlation of exp(-2 α t) over a
time t, where α is its rate of decay. Each test takes that as its null hypothesis.
"""

import numpy as np

from spanwatch.modal.spectrum import RESONANCE, TALL, Peak, Spectrum
from spanwatch.modal.stabilisation import CLEAR, LIGHT_DAMPING, POSITIVE, Candidate
from spanwatch.samples import Array

SIGNIFICANT = 3.1  # standard deviations: chance gives it once in a thousand
HALF_WIDTHS = 4  # on each side of a mode: they hold 85 % of its power
WANDER = 0.03  # of its frequency: the furthest that a machine's speed is followed
UNLIKE_A_MODE = 2  # of `Candidate.inefficiency`: nine modes in ten stay under this, under steady load
FAINT = 0.01  # of a band's power


def is_harmonic(pole: Candidate, peak: Peak, spectrum: Spectrum, lines_hz: list[float]) -> bool:
    """`lines_hz` are the strong poles that show no damping."""
    hz, light = pole.frequency_hz, pole.damping_ratio < LIGHT_DAMPING
    reaches_hz = [HALF_WIDTHS * pole.half_width_hz]
    if pole.inefficiency > UNLIKE_A_MODE:
        # Noise hides the steadiness of a faint line, but a mode so narrow would stand higher or be surer.
        if light and not pole.is_brief and peak.prominence < RESONANCE and peak.share < FAINT:
            return True
        reaches_hz.append(WANDER * hz)
    else:
        # A line that has a pole of its own says nothing of the mode under it.
        covered = any(0 < abs(hz - line_hz) < max(reaches_hz[0], 2 * spectrum.hz[1]) for line_hz in lines_hz)
        if (pole.decay_score > CLEAR and not light) or (pole.decay_score > POSITIVE and covered):
            return False
    noisy = pole.decay_score < CLEAR and not pole.is_brief
    return any(
        _is_steady(powers, spectrum.steps_s, pole)
        or (noisy and _is_line_in_noise(powers, spectrum.steps_s, pole, TALL / peak.prominence))
        for powers in (spectrum.envelope(pole.shape, hz, reach_hz) for reach_hz in reaches_hz)
    )


def _is_steady(powers: Array, steps_s: Array, pole: Candidate) -> bool:
    """A sign test of whether the power changes less than a mode's would. A machine may change its level."""
    kept = np.exp(-2 * max(-pole.s.real, pole.sd, 1e-9) * steps_s)
    changes = np.abs(powers[1:] - powers[:-1]) / (powers[1:] + powers[:-1] + 1e-30)
    expected = np.sqrt((1 - kept) / (4 - kept))  # the median change of a mode
    ratios = np.sort(changes / expected)
    return bool(len(ratios) and (1 - ratios[len(ratios) // 2]) * np.sqrt(len(ratios) + 2) > SIGNIFICANT)


def _is_line_in_noise(powers: Array, steps_s: Array, pole: Candidate, noise_share: float) -> bool:
    """Von Neumann's test of whether the power, varying no more than noise explains, is too white for a mode.

    Noise with a share r of the power gives a steady line a relative variance of about 2 r.
    """
    variance = powers.var()
    if not 0 < variance < min(1, 2 * noise_share) * powers.mean() ** 2:
        return False
    observed = max(1 - np.square(np.diff(powers)).mean() / (2 * variance), 0)
    expected = np.exp(-2 * max(-pole.s.real - pole.sd, 0) * steps_s).mean()
    return bool((expected - observed) * np.sqrt(len(steps_s)) > SIGNIFICANT)
