"""How well an explanation must fit a change, given that no model predicts one exactly."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from spanwatch.modal.change import Layout, whitener, zeroed
from spanwatch.samples import Array

TRUSTED_FLOOR = 0.5  # the part of the detector's floor that counts when explanations are compared
NEARLY_ALL, MUCH = 0.8, 0.4  # of a change's χ²: what an implausible fit must explain, and what any must


@dataclass(frozen=True)
class Yardstick:
    """Measures a misfit by χ². The shared shift and the sensors' gains count for nothing."""

    value: Array  # the change, with zero for what was not measured
    whiten: Array
    imprecision: Array  # the covariance of the model's error

    @staticmethod
    def of(value: Array, error: Array, layout: Layout, entries: Array, model_error: float) -> Yardstick:
        """The model predicts those `entries`, to within the part `model_error` of their change."""
        imprecision = model_error**2 * _sizes(value, layout)
        noise = error + TRUSTED_FLOOR * layout.floor + imprecision + layout.any_shift + layout.harmless(value)
        return Yardstick(zeroed(value), whitener(noise, np.isfinite(value) & entries), imprecision)

    @property
    def unexplained(self) -> float:
        """The misfit of no change at all."""
        return float(np.square(self.whiten @ self.value).sum())

    @property
    def plausible(self) -> float:
        """The greatest misfit that a right explanation leaves."""
        return float(2 * chdtri(len(self.whiten), 0.001))

    def accepts(self, misfit: float) -> bool:
        whole = self.unexplained
        return misfit < max(self.plausible, (1 - NEARLY_ALL) * whole) and misfit < (1 - MUCH) * whole


def _sizes(value: Array, layout: Layout) -> Array:
    """A diagonal of the mean square of the local change: over all frequencies, and over each shape."""
    modes = layout.modes
    whiten = whitener(layout.floor + layout.harmless(value) + layout.any_shift, np.isfinite(value))
    local = layout.floor @ (whiten @ zeroed(value) @ whiten)
    by_shape = np.square(local[modes:]).reshape(layout.shapes.shape).mean(axis=1)
    by_frequency = np.full(modes, np.square(local[:modes]).mean())
    return np.diag(np.append(by_frequency, by_shape.repeat(layout.shapes.shape[1])))
