"""What still counts of a window whose clocks could not be corrected.

A delay leaves the frequencies as they are. It turns a shape's entry by ωτ, and scales it by only exp(ζωτ), so
the sizes of the entries still serve while the delays are small.
"""

from statistics import median

import numpy as np

from spanwatch.detection.baseline import Baseline
from spanwatch.modal.change import Change
from spanwatch.modal.shapes import collinearity
from spanwatch.modal.window import WindowModes

SCRAMBLED = 0.01  # the share of a shape's energy that is imaginary where its phases scatter by 6°
USUAL_TIMES = 4  # the baseline's share, which a sound window may have: phases that scatter twice as much
WRAPPED = 0.1  # beyond this share the lowest mode's phases no longer tell how large the delays are


def despite_clocks(change: Change, observed: WindowModes, baseline: Baseline) -> Change:
    """`change` as it is, unless the shapes are far more complex than the baseline's."""
    setup, layout, tracks = baseline.setup, baseline.layout, observed.tracks
    shapes, reference = observed.modes.shapes * observed.sensors, layout.shapes[tracks] * observed.sensors
    imaginary = (1 - np.sqrt(collinearity(shapes))) / 2
    usual = baseline.bias_variance[layout.modes :].reshape(layout.shapes.shape).max(axis=1)[tracks]
    beyond_usual = imaginary - USUAL_TIMES * usual / np.square(layout.shapes[tracks]).sum(axis=1)
    if median(beyond_usual.tolist()) < SCRAMBLED:
        return change
    sizes, errors = np.full((2, *layout.shapes.shape), np.nan)
    if imaginary[0] < WRAPPED and tracks[0] == 0:
        real = np.copysign(np.abs(shapes), reference)
        real *= (np.square(reference).sum(axis=1) / (real * reference).sum(axis=1))[:, None]
        sizes[tracks] = np.where(observed.sensors, real - reference, np.nan)
        # Sensors near the lowest mode's nodes hide their delays, so the largest is taken as thrice the usual.
        decay = 3 * np.sqrt(imaginary[0]) * setup.damping_ratio * setup.frequency_hz / setup.frequency_hz[0]
        errors = np.square(decay[:, None] * layout.shapes)
    bias = baseline.bias_variance + np.append(np.zeros(layout.modes), np.nan_to_num(errors))
    value = np.append(change.value[: layout.modes], sizes)
    return Change(value, change.covariance, bias_variance=bias)
