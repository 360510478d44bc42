"""Surrogate-assisted evolutionary search, for models that are too costly to differentiate."""

from collections.abc import Callable

import numpy as np
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from scipy.interpolate import RBFInterpolator
from scipy.stats.qmc import LatinHypercube

from spanwatch.samples import Array

ROUNDS = 24
GENERATIONS = 25
POPULATION = 30


class _SumOfSquares(Problem):  # type: ignore[misc]
    def __init__(self, surrogate: Callable[[Array], Array], low: Array, high: Array) -> None:
        super().__init__(n_var=len(low), xl=low, xu=high)
        self._surrogate = surrogate

    def _evaluate(self, points: Array, out: dict[str, Array], *_: object, **__: object) -> None:
        out["F"] = np.square(self._surrogate(points)).sum(axis=1)


def surrogate_search(residuals: Callable[[Array], Array], start: Array, low: Array, high: Array) -> Array:
    """The values within bounds whose `residuals` have the least sum of squares.

    Radial basis functions stand in for the residuals, and differential evolution searches those. Each round
    tries the winner on the true model. The search narrows round the best point when a round gains nothing.
    """
    size, rng = len(start), np.random.default_rng(0)
    points = np.vstack([(start - low) / (high - low), LatinHypercube(size, rng=rng).random(3 * size + 3)])
    values = np.array([residuals(low + point * (high - low)) for point in points])
    reach = 0.5
    for seed in range(ROUNDS):
        costs = np.square(values).sum(axis=1)
        best = points[costs.argmin()]
        surrogate = RBFInterpolator(points, values, kernel="cubic", smoothing=1e-12)
        problem = _SumOfSquares(surrogate, np.maximum(best - reach, 0), np.minimum(best + reach, 1))
        found = minimize(problem, DE(POPULATION), ("n_gen", GENERATIONS), seed=seed).X
        points = np.vstack([points, found])
        values = np.vstack([values, residuals(low + found * (high - low))])
        reach *= 1.0 if np.square(values[-1]).sum() < 0.9 * costs.min() else 0.7
    winner: Array = low + points[np.square(values).sum(axis=1).argmin()] * (high - low)
    return winner
