"""Surrogate-assisted evolutionary search, for models that are too costly to differentiate."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.optimize import Bounds, differential_evolution
from scipy.stats.qmc import LatinHypercube

from spanwatch.samples import Array

ROUNDS = 24
GENERATIONS = 25
POPULATION = 30


def surrogate_search(residuals: Callable[[Array], Array], start: Array, low: Array, high: Array) -> Array:
    """The values within bounds whose `residuals` have the least sum of squares.

    Radial basis functions stand in for the residuals, and differential evolution searches those. Each round
    tries the winner on the true model. The search narrows round the best point when a round gains nothing.
    """
    size, rng = len(start), np.random.default_rng(0)
    points = np.vstack([(start - low) / (high - low), LatinHypercube(size, rng=rng).random(3 * size + 3)])
    values = np.array([residuals(low + point * (high - low)) for point in points])
    reach = 0.5
    for _ in range(ROUNDS):
        costs = np.square(values).sum(axis=1)
        best = points[costs.argmin()]
        surrogate = RBFInterpolator(points, values, kernel="cubic", smoothing=1e-12)
        found = _least(surrogate, np.maximum(best - reach, 0), np.minimum(best + reach, 1), best, rng)
        points = np.vstack([points, found])
        values = np.vstack([values, residuals(low + found * (high - low))])
        reach *= 1.0 if np.square(values[-1]).sum() < 0.9 * costs.min() else 0.7
    winner: Array = low + points[np.square(values).sum(axis=1).argmin()] * (high - low)
    return winner


def _least(
    residuals: Callable[[Array], Array], low: Array, high: Array, best: Array, rng: np.random.Generator
) -> Array:
    """Differential evolution (Storn and Price, 1997), from a population that holds `best`."""
    found: Array = differential_evolution(
        lambda columns: np.square(residuals(columns.T)).sum(axis=1),
        Bounds(low, high),
        maxiter=GENERATIONS,
        init=np.vstack([best, rng.uniform(low, high, (POPULATION - 1, len(best)))]),
        tol=0,
        rng=rng,
        polish=False,
        vectorized=True,
        updating="deferred",
    ).x
    return found
