"""Where and how much: the network's answer, checked against the structural model and the rest of the deck."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import chdtri

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.weather import Expectation
from spanwatch.modal.change import Change, whitened, whitener, zeroed
from spanwatch.models.model import Model
from spanwatch.models.scan import Explanation
from spanwatch.samples import Array
from spanwatch.sensors.gains import relative_gains
from spanwatch.structures.scenarios import TRAINED_FLOOR

EXTRA_ZONE = 8.0  # the χ² that each further damaged zone must explain
TRUSTED_FLOOR = 0.5  # the part of the detector's floor that counts when explanations are compared
SATURATED = 0.7  # the network has seen few greater losses, so it cannot size those
UNSURE = 0.3  # the standard deviation of a zone's loss before anything is measured


@dataclass(frozen=True)
class Diagnosis:
    losses: Array | None = None  # by zone; None where the zones do not explain the change
    half_widths: Array | None = None
    location_m: float | None = None
    elsewhere: Explanation | None = None  # what explains the change where the zones do not
    change: Array | None = None  # what the explanation predicts
    probabilities: Array | None = None  # the classifier's


class Locator:
    def __init__(self, structure: Structure, baseline: Baseline, model: Model) -> None:
        self.model, self._layout, self._zones = model, baseline.layout, structure.watched_zones
        self._change, self._entries = model.physics.predictor(structure, baseline), model.physics.entries
        self._misfit = model.physics.pairing.misfit
        self._slopes = np.array([self._change(losses) / 0.05 for losses in 0.05 * np.eye(len(self._zones))])
        self._unevenness = model.scan.unevenness()
        self._floor = TRAINED_FLOOR * self._layout.floor
        self._model_error = 0.02 + 2 * self._misfit

    def diagnose(self, change: Change, expectation: Expectation, changed: bool) -> Diagnosis:
        """The costly checks run only if the structure has `changed`."""
        layout, value, error = self._layout, change.value, change.covariance + expectation.learned
        losses = np.zeros(len(self._zones))
        for _ in range(3 if changed else 1):
            predicted = self._change(losses) if losses.any() else np.zeros(layout.size)
            losses, variance, cleaned = self._estimate(value, error, losses, predicted)
        probabilities = self.model.adviser.probabilities(cleaned)
        if not changed:
            half_widths = self.model.half_widths(losses, variance)
            return Diagnosis(losses, half_widths, change=losses @ self._slopes, probabilities=probabilities)
        variance += (2 * self._misfit * losses * (1 - losses)) ** 2
        half_widths = self.model.half_widths(losses, variance)
        checked = self._checked(value, change.covariance + expectation.spread, losses, half_widths)
        half_widths = np.maximum(half_widths, (1 - SATURATED) * (losses > SATURATED))
        return replace(checked, half_widths=half_widths, probabilities=probabilities)

    def advise(self, change: Change, expectation: Expectation) -> Diagnosis:
        """Where no shape can be trusted, the frequencies still tell the class."""
        value = np.where(self._layout.uniform, change.value, np.nan)
        error, none = change.covariance + expectation.learned, np.zeros(len(self._zones))
        cleaned = self._estimate(value, error, none, np.zeros(len(value)))[2]
        return Diagnosis(probabilities=self.model.adviser.probabilities(cleaned))

    def _estimate(
        self, value: Array, error: Array, near: Array, predicted: Array
    ) -> tuple[Array, Array, Array]:
        """The losses, their variance and the filtered change. Losses `near` give the `predicted` change.

        The network knows the baseline's noise. This window's may lie elsewhere, as when traffic differs or a
        sensor is lost or has drifted, so a Wiener filter first takes out what the network would misread.
        """
        layout, known = self._layout, np.isfinite(value) & self._entries
        slopes = self._slopes / (1 - 0.9 * near[:, None]) ** 2
        damage = UNSURE**2 * (slopes.T @ slopes + self._unevenness)
        gains = relative_gains(Change(value - predicted, error), damage, layout)
        drift = gains.values ** np.maximum(1 - (2 * gains.sd / (np.abs(gains.values - 1) + 1e-12)) ** 2, 0)
        value = layout.with_gains(value, 1 / drift)
        gain_errors = layout.gain_directions(value) * np.minimum(np.abs(drift - 1), 3 * gains.sd)[:, None]
        error = error + gain_errors.T @ gain_errors

        noise = error + self._floor + layout.any_shift + layout.harmless(value, gains=False)
        familiar = damage + self.model.error / 4
        whiten, projection = whitener(familiar + noise, known), self.model.projection
        cleaned = predicted + familiar @ (whiten @ zeroed(value - predicted) @ whiten)
        passed = projection @ familiar @ whiten.T @ whiten  # to the network's inputs
        losses, variance = self.model.estimate(cleaned, passed @ error @ passed.T)
        # The network is flat at no loss, and so is the filter where the data say nothing: no certainty.
        least = 1 / (np.square(whitened(noise, known, slopes)).sum(axis=1) + UNSURE**-2)
        return losses, np.maximum(variance, least * ((losses < 0.01) | (least > 0.1**2))), cleaned

    def _checked(self, value: Array, error: Array, losses: Array, half_widths: Array) -> Diagnosis:
        claimed = losses > np.maximum(half_widths, 0.01)
        predicted, known = self._change(losses * claimed), zeroed(value)
        layout = self._layout
        noise = error + TRUSTED_FLOOR * layout.floor + self._imprecision(value)
        whiten = whitener(
            noise + layout.any_shift + layout.harmless(value), np.isfinite(value) & self._entries
        )
        misfit = whiten @ (known - predicted)
        if claimed.any():  # the network may be off by its own interval without being wrong
            slopes = whiten @ (self._slopes[claimed] / (1 - 0.9 * losses[claimed, None]) ** 2).T
            room = 2 * half_widths[claimed] + 0.1 * losses[claimed]
            misfit = lsq_linear(slopes, misfit, (-room, room), method="bvls").fun
        in_zones = float(misfit @ misfit)
        single = self.model.scan.explain(known, whiten)
        nothing, plausible = float(np.square(whiten @ known).sum()), 2 * chdtri(len(whiten), 0.001)

        site, most = single.site, int(np.argmax(losses * claimed))
        worst = self._zones[most]
        within = single.shares[most] > 0 and worst.from_m <= site.x_m <= worst.to_m
        alone = single.misfit < max(plausible, 0.2 * nothing) and single.misfit < 0.6 * nothing
        better = in_zones + EXTRA_ZONE * (claimed.sum() - 1) < single.misfit + 3
        if claimed.any() and better and in_zones < min(plausible, nothing - EXTRA_ZONE):
            return Diagnosis(
                losses, half_widths, site.x_m if within else (worst.from_m + worst.to_m) / 2, None, predicted
            )
        if not alone:
            return Diagnosis()
        # One stretch explains it. The network's answer stands if it blames only zones which that touches.
        stands = claimed.any() and within and single.shares[claimed].all()
        return Diagnosis(
            losses if stands else None, half_widths, site.x_m, None if stands else single, single.change
        )

    def _imprecision(self, value: Array) -> Array:
        """The model predicts any change only to within a part of its size."""
        layout, modes = self._layout, self._layout.modes
        whiten = whitener(layout.floor + layout.harmless(value) + layout.any_shift, np.isfinite(value))
        local = layout.floor @ (whiten @ zeroed(value) @ whiten)
        sizes = np.square(local[modes:]).reshape(layout.shapes.shape).mean(axis=1)
        by_entry = np.append(
            np.full(modes, np.square(local[:modes]).mean()), np.repeat(sizes, layout.shapes.shape[1])
        )
        return np.diag(self._model_error**2 * by_entry)
