"""The healthy change as a function of one driver, and how far each entry scatters around it."""

from bisect import bisect
from dataclasses import dataclass

import numpy as np

from spanwatch.modal.change import whitener, zeroed
from spanwatch.samples import Array

ROWS_PER_KNOT = 12
PRIOR_ROWS = 4  # the scatter of like entries counts as this many windows beside an entry's own
NEW_PATTERNS = 0.25  # of the variance that a few days' weather showed: what others' may add in any pattern


@dataclass(frozen=True)
class Curve:
    """Piecewise linear, and held level beyond the ends."""

    knots: Array
    values: Array  # knots × entries
    spreads: Array  # knots × entries × entries: the covariance around it, beyond sampling error

    def value(self, driver: float) -> Array:
        return self._at(driver, self.values)

    def spread(self, driver: float) -> Array:
        return self._at(driver, self.spreads)

    def onward(self, driver: float) -> Array:
        """What the curve would add beyond an end, if it went on with the slope of that half of it."""
        knots = self.knots.tolist()
        end, middle = min(max(driver, knots[0]), knots[-1]), (knots[0] + knots[-1]) / 2
        if end in (driver, middle):
            return np.zeros(self.values.shape[1])
        return np.asarray((self.value(end) - self.value(middle)) * (driver - end) / (end - middle))

    def _at(self, driver: float, by_knot: Array) -> Array:
        knots = self.knots.tolist()
        if not 0 < (after := bisect(knots, driver)) < len(knots):
            return np.array(by_knot[max(after - 1, 0)])
        part = (driver - knots[after - 1]) / (knots[after] - knots[after - 1])
        return np.asarray((1 - part) * by_knot[after - 1] + part * by_knot[after])


@dataclass(frozen=True)
class Observed:
    """What a curve is fitted to."""

    drivers: Array
    values: Array  # rows × entries; NaN where an entry was not measured
    seconds: Array
    weights: Array

    def line(self, knots: Array) -> tuple[Array, Array]:
        """The values at the knots, and the residuals. Where an entry has no rows, it is held level."""
        hats, count = _hats(knots, self.drivers), len(knots)
        weights = np.isfinite(self.values) * self.weights[:, None] / self.weights.mean()
        normal = (weights.T @ (hats[:, :, None] * hats[:, None]).reshape(len(hats), -1)).reshape(
            -1, count, count
        )
        steps = np.diff(np.eye(count), axis=0)
        normal += 1e-3 * steps.T @ steps + 1e-9 * np.eye(count)
        fitted = np.linalg.solve(normal, ((weights * zeroed(self.values)).T @ hats)[..., None])[..., 0].T
        return fitted, self.values - hats @ fitted

    def curve(self, knots: Array, sampling: Array, modes: int) -> Curve:
        """`sampling` is the covariance of the sampling error of one second of data."""
        fitted, residuals = self.line(knots)
        spreads = []
        for hat in _hats(knots, self.drivers).T:
            # A knot has seen few spells of its weather, so all rows count too.
            excess = self.excess(residuals, self.weights * (hat + hat.mean()), sampling, modes)
            known_s = np.sqrt(np.maximum(hat * self.seconds @ np.isfinite(self.values), 1))
            spreads.append(excess + sampling / np.outer(known_s, known_s))  # the curve has its own error
        return Curve(knots, fitted, np.array(spreads))

    def excess(self, residuals: Array, weights: Array, sampling: Array, modes: int) -> Array:
        """The covariance of `residuals` that sampling error does not explain."""
        weights = weights / weights.sum()
        rows, present = 1 / (weights @ weights), np.maximum(weights @ np.isfinite(residuals), 1e-9)
        scaled = zeroed(residuals) / np.sqrt(present)
        scatter, sampling = (
            (scaled.T * weights) @ scaled * rows / max(rows - 1, 1),
            sampling * (weights @ (1 / self.seconds)),
        )
        excess, sampled = _above_noise(scatter, sampling, rows), sampling.diagonal() + 1e-12
        # Few rows show correlations by chance. What is not clearly common to the entries is each one's own.
        total, doubt = excess.diagonal() + sampled, min(len(excess) / rows, 1)
        common = _above_noise(excess + np.diag(sampled), np.diag(total), rows)
        own = np.maximum(excess.diagonal() - common.diagonal(), 0) + doubt * NEW_PATTERNS * common.diagonal()
        # They may also show an entry steadier than it is, so it is drawn up towards others of its kind.
        shapes = (
            np.median(total[modes:].reshape(modes, -1), axis=1, keepdims=True) if len(total) > modes else []
        )
        kin = np.append(np.full(modes, np.median(total[:modes])), np.repeat(shapes, len(total) // modes - 1))
        drawn = total * (np.maximum(kin / total, 1) ** (PRIOR_ROWS / (PRIOR_ROWS + rows)) - 1)
        excess = (1 - doubt) * excess + doubt * (common + np.diag(own)) + np.diag(drawn)
        return np.asarray(excess * (1 + 3 / rows))  # about the variance of Student's t for a new window


def supported(knots: Array, drivers: Array, least_range: float) -> Array:
    """Both ends, and the inner knots with enough rows on either side; a single knot where nothing varied."""
    if len(drivers) < ROWS_PER_KNOT or knots[-1] - knots[0] < least_range:
        return np.array([drivers.mean()])
    kept = [knots[0]]
    for knot in knots[1:-1]:
        if min(((drivers > kept[-1]) & (drivers <= knot)).sum(), (drivers > knot).sum()) >= 2 * ROWS_PER_KNOT:
            kept.append(knot)
    return np.array([*kept, knots[-1]])


def _hats(knots: Array, drivers: Array) -> Array:
    """Drivers × knots: the weights of linear interpolation."""
    place = np.interp(drivers, knots, np.arange(len(knots)))
    return np.maximum(1 - np.abs(place[:, None] - np.arange(len(knots))), 0)


def _above_noise(scatter: Array, noise: Array, rows: float) -> Array:
    """What `scatter` has beyond `noise`, in the directions where so few rows make that certain."""
    whiten = whitener(noise + 1e-10 * np.eye(len(noise)), np.ones(len(noise), bool))
    power, directions = np.linalg.eigh(whiten @ scatter @ whiten.T)
    certain = power > (1 + np.sqrt(len(power) / rows)) ** 2  # the Marchenko-Pastur edge
    factors = np.linalg.solve(whiten, directions[:, certain]) * np.sqrt(power[certain] - 1)
    excess: Array = factors @ factors.T
    return excess
