"""Where and how much: the network's answer, checked against the structural model and the rest of the deck."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import chdtri

from spanwatch.config import Structure
from spanwatch.models.baseline import Baseline
from spanwatch.models.change import FREE, Change, whitener
from spanwatch.models.environment import Expectation
from spanwatch.models.scan import Explanation
from spanwatch.models.scenarios import TRAINED_FLOOR
from spanwatch.models.twin import Twin
from spanwatch.samples import Array

if TYPE_CHECKING:
    from spanwatch.models.model import Model

EXTRA_ZONE = 8.0  # the χ² that each further damaged zone must explain
TRUSTED_FLOOR = 0.3  # the part of the detector's floor that counts when explanations are compared
UNSURE = 0.3  # the standard deviation of a zone's loss before anything is measured


@dataclass(frozen=True)
class Diagnosis:
    losses: Array | None  # by zone; None where the zones do not explain the change
    half_widths: Array
    location_m: float | None = None
    elsewhere: Explanation | None = None  # what explains the change where the zones do not
    change: Array | None = None  # what the explanation predicts


class Locator:
    def __init__(self, structure: Structure, baseline: Baseline, model: "Model") -> None:
        self.model, self._layout, self._zones = model, baseline.layout, structure.watched_zones
        self._twin = Twin(structure, baseline, model.pairing)
        self._slopes = np.array([self._change(losses) / 0.05 for losses in 0.05 * np.eye(len(self._zones))])
        self._uniform = FREE * np.outer(self._layout.uniform, self._layout.uniform)
        self._floor = TRAINED_FLOOR * self._layout.floor
        self._model_error = 0.02 + 2 * model.pairing.misfit
        self._trained_variance = self._variance(self._whitener(model.error, np.zeros(self._layout.size)))

    def diagnose(self, change: Change, expectation: Expectation, changed: bool) -> Diagnosis:
        """The costly checks run only if the structure has `changed`."""
        error = change.covariance + expectation.learned
        whiten = self._whitener(error + self._floor, change.value)
        level = np.sqrt(np.mean(self._variance(whiten) / self._trained_variance))
        value = self._completed(change.value, error)
        losses, half_widths = (rows[0] for rows in self.model.predict(value[None], np.array([level])))
        if not changed:
            return Diagnosis(losses, half_widths)
        half_widths = np.hypot(half_widths, 4 * self.model.pairing.misfit * losses * (1 - losses))
        return self._checked(change.value, change.covariance + expectation.spread, losses, half_widths)

    def _checked(self, value: Array, error: Array, losses: Array, half_widths: Array) -> Diagnosis:
        claimed = losses > np.maximum(half_widths, 0.01)
        predicted, known = self._change(losses * claimed), np.nan_to_num(value)
        whiten = self._whitener(error + TRUSTED_FLOOR * self._layout.floor + self._imprecision(value), value)
        misfit = whiten @ (known - predicted)
        if claimed.any():  # the network may be off by its own interval without being wrong
            slopes = whiten @ (self._slopes[claimed] / (1 - 0.9 * losses[claimed, None]) ** 2).T
            room = 2 * half_widths[claimed] + 0.1 * losses[claimed]
            misfit = lsq_linear(slopes, misfit, (-room, room), method="bvls").fun
        in_zones = float(misfit @ misfit)
        single = self.model.scan.explain(known, whiten)
        nothing, plausible = float(np.square(whiten @ known).sum()), 2 * chdtri(len(whiten), 0.001)

        worst = self._zones[int(np.argmax(losses * claimed))]
        site = single.site
        within = site.kind == "deck" and worst.from_m <= site.x_m <= worst.to_m
        alone = single.misfit < max(plausible, 0.2 * nothing) and single.misfit < 0.6 * nothing
        better = in_zones + EXTRA_ZONE * (claimed.sum() - 1) < single.misfit + 3
        if claimed.any() and better and in_zones < plausible:
            return Diagnosis(losses, half_widths, site.x_m if within else (worst.from_m + worst.to_m) / 2, None, predicted)
        if not alone:
            return Diagnosis(None, half_widths)
        # One stretch explains it. The network's answer stands if it blames only zones which that touches.
        touched = np.array([zone.from_m < site.to_m and site.from_m < zone.to_m for zone in self._zones])
        stands = claimed.any() and within and not (claimed & ~touched).any()
        return Diagnosis(losses if stands else None, half_widths, site.x_m, None if stands else single, single.change)

    def _change(self, losses: Array) -> Array:
        damage = self._twin.beam.intact()
        for zone, loss in zip(self._zones, losses, strict=True):
            damage = self._twin.beam.damaged(damage, zone.from_m, zone.to_m, min(loss, 0.95))
        return self._twin.change(damage)

    def _whitener(self, error: Array, value: Array) -> Array:
        return whitener(error + self._uniform + self._layout.harmless(value), np.isfinite(value) & self._twin.entries)

    def _variance(self, whiten: Array) -> Array:
        """Of each zone's loss, if it alone were fitted."""
        variance: Array = 1 / (np.square(whiten @ self._slopes.T).sum(axis=0) + UNSURE**-2)
        return variance

    def _imprecision(self, value: Array) -> Array:
        """The model predicts any change only to within a part of its size."""
        layout, modes = self._layout, self._layout.modes
        whiten = whitener(layout.floor + layout.harmless(value) + self._uniform, np.isfinite(value))
        local = layout.floor @ whiten.T @ whiten @ np.nan_to_num(value)
        sizes = np.square(local[modes:]).reshape(layout.shapes.shape).mean(axis=1)
        by_entry = np.append(np.full(modes, np.square(local[:modes]).mean()), np.repeat(sizes, layout.shapes.shape[1]))
        return np.diag(self._model_error**2 * by_entry)

    def _completed(self, value: Array, error: Array) -> Array:
        """`value` with what was not measured filled in by its likeliest guess, given the rest."""
        missing = np.isnan(value)
        if not (missing & self._twin.entries).any():
            return np.nan_to_num(value)
        prior = UNSURE**2 * self._slopes.T @ self._slopes + error + self._floor + self._uniform
        prior += self._layout.harmless(value, gains=False) + 0.01**2 * self._layout.harmless(value)
        whiten = whitener(prior, ~missing & self._twin.entries)
        guess = np.where(missing, prior @ whiten.T @ whiten @ np.nan_to_num(value), value)
        return self._layout.with_gains(guess, np.ones(self._layout.shapes.shape[1]))
