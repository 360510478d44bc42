"""Each sensor's gain against the others', from the way it moves in every shape alike."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from spanwatch.modal.change import Change, Layout, whitened, zeroed
from spanwatch.samples import Array

GAIN_TOLERANCE = 0.02
UNSURE = 0.3  # the standard deviation of a gain before anything is measured
MOST_ERROR = 2 * UNSURE  # a larger one is for `wiring` to find, and would make a gain negative


@dataclass(frozen=True)
class Gains:
    values: Array  # their median is 1
    sd: Array

    def beyond(self, tolerance: float) -> Array:
        """Which sensors are surely off by more than `tolerance`."""
        beyond: Array = np.abs(self.values - 1) > np.maximum(tolerance, 4 * self.sd)
        return beyond


def relative_gains(residual: Change, spread: Array, layout: Layout) -> Gains:
    noise = residual.covariance + spread + layout.floor + layout.harmless(residual.value, gains=False)
    noise.flat[:: layout.size + 1] += residual.bias_variance
    rows = np.concatenate([[zeroed(residual.value)], layout.gain_directions(residual.value)])
    rows = whitened(noise + layout.any_shift, np.isfinite(residual.value), rows)
    directions = rows[1:].T
    each = np.eye(directions.shape[1])
    covariance = lapack.dposv(directions.T @ directions + each / UNSURE**2, each)[1]
    errors = (covariance @ (rows[0] @ directions)).clip(-MOST_ERROR, MOST_ERROR)
    seen = np.flatnonzero(measured := directions.any(axis=0))
    if len(seen) < 3:  # of two sensors, either might be the wrong one
        return Gains(np.ones(len(errors)), np.full(len(errors), UNSURE))
    middle = seen[errors[seen].argsort()[len(seen) // 2]]
    variance = covariance.diagonal() + covariance[middle, middle] - 2 * covariance[middle]
    gains = (1 - errors[middle]) / (1 - errors)
    return Gains(np.where(measured, gains, 1), np.sqrt(np.maximum(variance, 0)))


def drifted_gains(residual: Change, spread: Array, layout: Layout) -> dict[int, float]:
    """By sensor, the gains that are surely off. One shape alone cannot show that, however sure it is."""
    gains = relative_gains(residual, spread, layout)
    if not (drifted := gains.beyond(GAIN_TOLERANCE)).any():
        return {}
    variance = np.where(
        np.isfinite(residual.value), residual.covariance.diagonal() + spread.diagonal(), np.inf
    )
    weights = layout.shapes**2 / (variance + layout.floor.diagonal())[layout.modes :].reshape(
        layout.shapes.shape
    )
    for mode in set(weights.argmax(axis=0)[drifted].tolist()):
        without = layout.entries_of(np.arange(layout.modes) == mode) & (layout.uniform == 0)
        others = relative_gains(residual.moved(np.where(without, np.nan, residual.value)), spread, layout)
        agree = np.abs(others.values - gains.values) < np.abs(gains.values - 1) / 2
        drifted &= others.beyond(GAIN_TOLERANCE / 2) & agree | (weights.argmax(axis=0) != mode)
    return {i: float(gains.values[i]) for i in np.flatnonzero(drifted).tolist()}
