"""Fits a structural model to measured modes, freeing no more of its unknowns than the modes call for."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import approx_fprime, least_squares

from spanwatch.modal.change import Layout, whitener
from spanwatch.samples import Array
from spanwatch.structures.model import StructuralModel, Unknown
from spanwatch.structures.pairing import Modes, Pairing, match, misfit, require_alike, scaled, too_far
from spanwatch.wording import percent

FREQUENCY_SD, SHAPE_SD, GAIN_SD = 0.002, 0.003, 0.005  # what no model, and no sensor's data sheet, settles
MOST_MODES = 30  # of the model; the sensors may see few of a frame's
COSTLY = 400  # degrees of freedom
MAX_FACTOR = 2.0  # on the stiffness of the whole
POOR_MISFIT, MAX_MISFIT = 0.1, 0.25  # from a mean MAC of 0.99, and of 0.94
KEPT_MISFIT = 0.15  # of the misfit that calibration removed: other values may fit as well


def calibrate(
    model: StructuralModel, sensors: Array, measured: Modes, layout: Layout, error: Array
) -> Pairing:
    """`sensors` reads the model's vectors, and `error` is the covariance of `measured` as a change vector."""
    costly = len(model.mass) > COSTLY
    condition, values, misfits = model.intact(), np.zeros(0), []
    modelled = modes_of(model, sensors, condition)
    rows, columns = match(measured, modelled)
    for depth in range(3):
        require_alike(measured, modelled, len(rows) + (len(rows) > 1))  # calibration may yet bring one in
        unknowns = [unknown for unknown in model.unknowns() if unknown.depth <= depth]
        whiten = _paired_whitener(layout, error, rows)
        gap = _Gap(model, sensors, unknowns, measured.subset(rows), columns, whiten, condition)
        values = gap.least(np.pad(values, (0, len(unknowns) - len(values))), costly and depth < 2)
        condition, explained = gap.condition(values), gap.excess(values) <= 1
        modelled, paired = modes_of(model, sensors, condition), len(rows)
        rows, columns = match(measured, modelled)
        misfits.append(misfit(measured.subset(rows), modelled.subset(columns)) if len(rows) else np.inf)
        if explained and len(rows) == paired:
            break
    require_alike(measured, modelled, len(rows))
    if abs(values[0]) > np.log(MAX_FACTOR):
        raise too_far(f"it would need {np.exp(values[0]):.2g} times its stiffness")
    if misfits[-1] > MAX_MISFIT:
        raise too_far(f"even when calibrated, its modes differ from the measured ones by {misfits[-1]:.0%}")
    factors = {
        u.name: u.origin + float(np.expm1(v)) for u, v in zip(unknowns, values, strict=True) if u.depth < 2
    }
    return Pairing(rows, columns, condition, float(np.hypot(misfits[-1], KEPT_MISFIT * misfits[0])), factors)


def fit_text(misfit: float) -> str:
    text = f"The model's misfit is {percent(misfit)}."
    if misfit > POOR_MISFIT:
        text += (
            " That is a poor fit: damage is still detected, but its place and size may be wrong. "
            "Check the model's supports, sections and masses, and the sensors' places."
        )
    return text


def modes_of(model: StructuralModel, sensors: Array, condition: Array, count: int = MOST_MODES) -> Modes:
    hz, vectors = model.modes(condition, count)
    return Modes(hz, (sensors @ vectors).T)


def _paired_whitener(layout: Layout, error: Array, paired: Array) -> Array:
    """For the entries of the `paired` modes, with the errors that no measurement shows added."""
    gains = np.hstack([np.zeros_like(layout.shapes.T), *(np.diag(shape) for shape in layout.shapes)])
    floor = np.where(layout.uniform, FREQUENCY_SD, SHAPE_SD)
    known = layout.entries_of(np.isin(np.arange(layout.modes), paired))
    return whitener(error + np.diag(floor**2) + GAIN_SD**2 * gains.T @ gains, known)[:, known]


class _Gap:
    """Between the paired modes, in standard deviations, as the unknowns vary."""

    def __init__(
        self,
        model: StructuralModel,
        sensors: Array,
        unknowns: Sequence[Unknown],
        measured: Modes,
        columns: Array,
        whiten: Array,
        near: Array,
    ) -> None:
        """`columns` are the numbers that the `measured` modes have in the model."""
        self._model, self._sensors, self._measured = model, sensors, measured
        self._columns, self._whiten = columns, whiten
        self._patterns = np.array([unknown.pattern for unknown in unknowns])
        self._sd, self._least = np.array([(unknown.sd, unknown.least) for unknown in unknowns]).T
        self._vectors = model.modes(near, 2 * int(columns.max()) + 4)[1]

    def condition(self, values: Array) -> Array:
        condition: Array = -np.expm1(values @ self._patterns)
        return condition

    def excess(self, values: Array) -> float:
        """The mean square, which is about 1 where the model is as good as the measurement."""
        return float(np.square(self._differences(values)).mean())

    def least(self, start: Array, searching: bool) -> Array:
        """The likeliest values. What the model cannot fit counts as noise, so that it distorts no unknown.

        The fit follows the gradient from `start` or, if `searching`, from the best that a wide search finds.
        """
        sd, values = self._sd, start
        if searching:
            from spanwatch.structures.surrogate import surrogate_search  # scipy.stats is slow to import

            low, noise = np.maximum(self._least, -3 * sd), np.sqrt(max(self.excess(values) / 4, 1))
            values = np.clip(values, low, 3 * sd)
            values = surrogate_search(lambda trial: self._residuals(trial, noise), values, low, 3 * sd)
        low, high = np.maximum(self._least, -20 * sd), 20 * sd
        values = np.clip(values, low + 0.01 * sd, high - 0.01 * sd)
        for _ in range(3):
            noise = np.sqrt(max(self.excess(values), 1))
            values = least_squares(
                self._residuals,
                values,
                self._slopes,
                (low, high),
                x_scale=self._sd,
                ftol=1e-2,
                max_nfev=15,
                args=(noise,),
            ).x
        return np.asarray(values)

    def _residuals(self, values: Array, noise: float) -> Array:
        return np.append(self._differences(values) / noise, values / self._sd)

    def _slopes(self, values: Array, noise: float) -> Array:
        """By steps that stand well clear of the eigensolver's rounding."""
        slopes: Array = approx_fprime(values, self._residuals, 1e-3 * self._sd, noise)
        return slopes

    def _differences(self, values: Array) -> Array:
        hz, vectors = self._model.modes_near(self.condition(values), self._vectors)
        shapes = scaled((self._sensors @ vectors[:, self._columns]).T, self._measured.shapes)
        gaps = np.append(np.log(hz[self._columns] / self._measured.hz), shapes - self._measured.shapes)
        differences: Array = self._whiten @ gaps
        return differences
