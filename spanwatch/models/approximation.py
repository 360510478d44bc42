"""A network's own error: what is left without noise, as when a zone does not say where in it damage lies."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from spanwatch.samples import Array

LEAST = 2e-4
SLIGHT = 0.01  # below this loss, the measurement's error outweighs the network's


@dataclass(frozen=True)
class ApproximationError:
    weights: Array  # zones × terms

    def half_widths(self, losses: Array) -> Array:
        """Of 95 % intervals round the `losses` that the network gives. Leading axes are kept."""
        half_widths: Array = LEAST + (_terms(losses) * self.weights).sum(axis=-1)
        return half_widths


def fit_approximation_error(losses: Array, truth: Array) -> ApproximationError:
    """From scenarios × zones that were held out: each zone's mean error, widened until it holds 95 %."""
    errors, terms = np.abs(losses - truth), _terms(losses)
    weight = 1 / (0.05 + losses.max(axis=1))  # slight damage matters no less than great
    mean = ApproximationError(
        np.array(
            [nnls(terms[:, i] * weight[:, None], errors[:, i] * weight)[0] for i in range(losses.shape[1])]
        )
    )
    claimed = losses >= min(SLIGHT, losses.max())
    return ApproximationError(mean.weights * np.quantile((errors / mean.half_widths(losses))[claimed], 0.95))


def _terms(losses: Array) -> Array:
    """A zone's error grows with its own loss, and with the others', which can pass for it."""
    others = losses.sum(axis=-1, keepdims=True) - losses
    terms = np.ones_like(losses), np.sqrt(losses) * (1 - losses), losses, others, np.sqrt(losses * others)
    return np.stack(terms, axis=-1)
