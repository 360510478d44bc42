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
    limit: float  # the greatest misfit that any explanation may leave

    @staticmethod
    def of(
        value: Array, error: Array, layout: Layout, entries: Array, model_error: float, rivals: bool = True
    ) -> Yardstick:
        """The model predicts those `entries`, to within the part `model_error` of their change.

        Without `rivals` all over the structure, the best explanation may be far from the true one. It must
        then pass a test of fit at 5 %.
        """
        imprecision = model_error**2 * _sizes(value, layout)
        noise = error + TRUSTED_FLOOR * layout.floor + imprecision + layout.any_shift + layout.harmless(value)
        whiten = whitener(noise, np.isfinite(value) & entries)
        freedom = max(len(whiten) - sum(layout.shapes.shape), 1)
        return Yardstick(
            zeroed(value), whiten, imprecision, np.inf if rivals else float(chdtri(freedom, 0.05))
        )

    @property
    def unexplained(self) -> float:
        """The misfit of no change at all."""
        return float(np.square(self.whiten @ self.value).sum())

    @property
    def plausible(self) -> float:
        """The greatest misfit that a right explanation leaves."""
        return min(float(2 * chdtri(len(self.whiten), 0.001)), self.limit)

    def noise_level(self, misfit: float) -> float:
        """The errors are stated with a margin. This is their variance, halfway to what a good fit shows."""
        return min((1 + misfit / len(self.whiten)) / 2, 1)

    def accepts(self, misfit: float) -> bool:
        whole = self.unexplained
        return misfit < max(self.plausible, (1 - NEARLY_ALL) * whole) and misfit < min(
            (1 - MUCH) * whole, self.limit
        )


def _sizes(value: Array, layout: Layout) -> Array:
    """A diagonal of the mean square of the local change: over all frequencies, and over each shape."""
    modes = layout.modes
    whiten = whitener(layout.floor + layout.harmless(value) + layout.any_shift, np.isfinite(value))
    local = layout.floor @ (whiten @ zeroed(value) @ whiten)
    by_shape = np.square(local[modes:]).reshape(layout.shapes.shape).mean(axis=1)
    by_frequency = np.full(modes, np.square(local[:modes]).mean())
    return np.diag(np.append(by_frequency, by_shape.repeat(layout.shapes.shape[1])))
