"""Where and how much: the network's answer, checked against the structural model and the rest of the deck."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.weather import Expectation
from spanwatch.finding import Sizer
from spanwatch.modal.change import Change, whitened, whitener, zeroed
from spanwatch.models.approximation import SLIGHT
from spanwatch.models.fit import Yardstick
from spanwatch.models.model import Model
from spanwatch.models.scan import Explanation, Fits
from spanwatch.samples import Array
from spanwatch.sensors.gains import relative_gains
from spanwatch.structures.pairing import CLOSE
from spanwatch.structures.scenarios import TRAINED_FLOOR

EXTRA_ZONE = 8.0  # the χ² that each further damaged zone must explain
ZONES_LEAD = 3.0  # the χ² by which zones may fit worse than a single loss, and must beat what is no loss
SATURATED = 0.7  # the network has seen few greater losses, so it cannot size those
VAGUE = 0.5  # of a loss: the half-width beyond which the network has hardly sized it
MOST_LEFT_OUT = 2  # groups of close modes
UNSURE = 0.3  # the standard deviation of a zone's loss before anything is measured


@dataclass(frozen=True)
class Diagnosis:
    losses: Array | None = None  # by zone; None where the zones do not explain the change
    half_widths: Array | None = None
    source: Sizer = "network"
    location_m: float | None = None
    single: Explanation | None = None  # the one damage or load that explains the change, if one does
    least_severity: float = 0.0  # see `Sizing`
    change: Array | None = None  # what the explanation predicts
    imprecision: Array | float = 0.0  # and the covariance of its error
    probabilities: Array | None = None  # the classifier's


class Trial(NamedTuple):
    value: Array
    stick: Yardstick
    fits: Fits
    single: Explanation


class Locator:
    def __init__(self, structure: Structure, baseline: Baseline, model: Model) -> None:
        self.model, self._layout, self._zones = model, baseline.layout, structure.watched_zones
        self._change, self._entries = model.physics.predictor(structure, baseline), model.physics.entries
        self._misfit = model.physics.pairing.misfit
        self._slopes = np.array([self._change(losses) / 0.05 for losses in 0.05 * np.eye(len(self._zones))])
        self._unevenness = model.scan.unevenness()
        self._floor = TRAINED_FLOOR * self._layout.floor
        self._model_error = 0.02 + 2 * self._misfit
        group = np.append(0, np.cumsum(np.diff(np.log(baseline.setup.frequency_hz)) > CLOSE))
        self._close = [self._layout.entries_of(group == i) for i in np.flatnonzero(np.bincount(group) > 1)]

    def diagnose(
        self, change: Change, expectation: Expectation, changed: bool, queue_lead: float = 0
    ) -> Diagnosis:
        """The costly checks run only if the structure has `changed`. For `queue_lead` see `Fits.best`."""
        value, error = change.value, change.covariance + expectation.learned
        losses, predicted = np.zeros(len(self._zones)), np.zeros(len(value))
        if not changed:
            losses, variance, cleaned = self._estimate(value, error, losses, predicted)
            half_widths, chances = (
                self.model.half_widths(losses, variance),
                self.model.adviser.probabilities(cleaned),
            )
            return Diagnosis(losses, half_widths, change=losses @ self._slopes, probabilities=chances)
        value, stick, fits, single = self._scan(value, change.covariance + expectation.spread, queue_lead)
        # The filter is linear. It starts from a damage that fits a part of a zone, or closes in by itself.
        zone = self._zones[int(single.shares.argmax())]
        is_part = single.shares.any() and single.site.to_m - single.site.from_m < zone.to_m - zone.from_m
        alone = is_part and stick.accepts(single.misfit) and single.misfit < stick.plausible / 2
        for turn in range(1 if alone else 3):
            predicted = single.change if alone else self._change(losses) if turn else predicted
            losses, variance, cleaned = self._estimate(value, error, losses, predicted)
        half_widths = self.model.half_widths(losses, variance + self._model_variance(losses))
        checked = self._checked(stick, losses, half_widths, fits, single)
        return replace(
            checked, imprecision=stick.imprecision, probabilities=self.model.adviser.probabilities(cleaned)
        )

    def advise(self, change: Change, expectation: Expectation) -> Diagnosis:
        """Where no shape can be trusted, the frequencies still tell the class."""
        value = np.where(self._layout.uniform, change.value, np.nan)
        error, none = change.covariance + expectation.learned, np.zeros(len(self._zones))
        cleaned = self._estimate(value, error, none, np.zeros(len(value)))[2]
        return Diagnosis(probabilities=self.model.adviser.probabilities(cleaned))

    def _scan(self, value: Array, noise: Array, queue_lead: float) -> Trial:
        """A great change makes close modes pass for each other. If nothing fits, some are left out."""

        def tried(value: Array) -> Trial:
            rivals = self.model.physics.surface is None
            stick = Yardstick.of(value, noise, self._layout, self._entries, self._model_error, rivals)
            fits = Fits(self.model.scan, stick.value, stick.whiten)
            return Trial(value, stick, fits, fits.best(queue_lead))

        whole = trial = tried(value)
        for _ in range(MOST_LEFT_OUT):
            left = [group for group in self._close if np.isfinite(trial.value[group]).any()]
            if trial.single.misfit < trial.stick.plausible or not left:
                break
            fewer = [tried(np.where(group, np.nan, trial.value)) for group in left]
            trial = min(fewer, key=lambda each: each.single.misfit / each.stick.unexplained)
        return (
            trial
            if trial.single.misfit < trial.stick.plausible and trial.stick.accepts(trial.single.misfit)
            else whole
        )

    def _estimate(
        self, value: Array, error: Array, near: Array, predicted: Array
    ) -> tuple[Array, Array, Array]:
        """The losses, their variance and the filtered change. Losses `near` give the `predicted` change.

        The network knows the baseline's noise. This window's may lie elsewhere, as when traffic differs or a
        sensor is lost or has drifted, so a Wiener filter first takes out what the network would misread.
        """
        layout, known = self._layout, np.isfinite(value) & self._entries
        slopes = self._slopes_at(near)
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
        return losses, np.maximum(variance, least * ((losses < SLIGHT) | (least > 0.1**2))), cleaned

    def _checked(
        self, stick: Yardstick, losses: Array, half_widths: Array, fits: Fits, single: Explanation
    ) -> Diagnosis:
        """The network's answer, if the model bears it out and it is sharp enough; or else the scan's."""
        claimed = losses > np.maximum(half_widths, SLIGHT)
        scanned = self._scanned(fits, single) if stick.accepts(single.misfit) else Diagnosis()
        if not claimed.any():
            return scanned
        most, site = int(np.argmax(losses * claimed)), single.site
        worst, widths = self._zones[most], np.maximum(half_widths, (1 - SATURATED) * (losses > SATURATED))
        within = single.shares[most] > 0 and worst.from_m <= site.x_m <= worst.to_m
        # Where one stretch explains the change, the network must blame only zones that it touches.
        agrees = scanned.single and within and single.shares[claimed].all()
        scan_width = np.inf if scanned.half_widths is None else scanned.half_widths[most]
        if agrees and half_widths[most] > max(VAGUE * losses[most], scan_width):
            return scanned
        predicted = self._change(losses * claimed)
        if _zones_fit(
            stick, self._zones_misfit(stick, predicted, losses, half_widths, claimed), claimed, single
        ):
            location_m = site.x_m if within else (worst.from_m + worst.to_m) / 2
            return Diagnosis(losses, widths, location_m=location_m, change=predicted)
        return replace(scanned, losses=losses, half_widths=widths, source="network") if agrees else scanned

    def _scanned(self, fits: Fits, single: Explanation) -> Diagnosis:
        location_m = single.site.x_m if single.site.is_loss else None
        found = Diagnosis(location_m=location_m, single=single, change=single.change, source="scan")
        if not (single.shares.any() and self.model.scan.losses.size):
            return found
        sizing = fits.sizing()
        half_widths = 1.96 * np.sqrt(sizing.variance + self._model_variance(sizing.losses))
        return replace(
            found, losses=sizing.losses, half_widths=half_widths, least_severity=sizing.least_severity
        )

    def _zones_misfit(
        self, stick: Yardstick, predicted: Array, losses: Array, half_widths: Array, claimed: Array
    ) -> float:
        """The χ² of the network's losses, each spread over its zone. Each may be off by its own interval."""
        slopes = stick.whiten @ self._slopes_at(losses)[claimed].T
        room = 2 * half_widths[claimed] + 0.1 * losses[claimed]
        misfit = lsq_linear(
            slopes, stick.whiten @ (stick.value - predicted), (-room, room), method="bvls"
        ).fun
        return float(misfit @ misfit)

    def _slopes_at(self, losses: Array) -> Array:
        """A change goes with the flexibility, which grows faster than the loss."""
        slopes: Array = self._slopes / (1 - 0.9 * losses[:, None]) ** 2
        return slopes

    def _model_variance(self, losses: Array) -> Array:
        variance: Array = np.square(2 * self._misfit * losses * (1 - losses))
        return variance


def _zones_fit(stick: Yardstick, misfit: float, claimed: Array, single: Explanation) -> bool:
    """Whether losses in the `claimed` zones explain a change, and about as well as any one site does."""
    cost = misfit + EXTRA_ZONE * stick.noise_level(misfit) * (claimed.sum() - 1)
    rival = single.misfit + (ZONES_LEAD if single.site.is_loss else -ZONES_LEAD)
    return bool(cost < rival and misfit < min(stick.plausible, stick.unexplained - EXTRA_ZONE))
