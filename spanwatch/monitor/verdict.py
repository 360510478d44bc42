"""The one policy that gives a verdict.

The detector decides whether the structure has changed. The network says how much in each zone. The
structural model withholds that answer where it does not explain the change, and scans the rest of the deck.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from spanwatch.config import Structure
from spanwatch.modal.results import Fault
from spanwatch.models import indicator
from spanwatch.models.baseline import Baseline
from spanwatch.models.change import Change
from spanwatch.models.detector import RELEASE, Detector, Evidence
from spanwatch.models.gains import relative_gains
from spanwatch.models.locator import Diagnosis, Locator
from spanwatch.models.wiring import gain_fault
from spanwatch.monitor.assessment import Assessment, Finding, Level, Loss
from spanwatch.samples import Array

if TYPE_CHECKING:
    from spanwatch.models.model import Model

CONFIRMING_HOPS = 3
GAIN_TOLERANCE = 0.02
CRITICAL_SHIFT = 0.07  # with no estimate of the loss, a fall of any frequency by this, times `critical_loss`


@dataclass
class Standing:
    """What the policy carries from window to window."""

    verdicts: int = 0
    alarmed_hops: int = 0
    damaged: bool = False


class Judge:
    def __init__(self, structure: Structure, baseline: Baseline, model: "Model | None") -> None:
        self._structure, self._layout = structure, baseline.layout
        self.detector = Detector(baseline.normal, baseline.layout, structure.window_s, structure.false_alarms_per_year)
        self.locator = Locator(structure, baseline, model) if model else None
        self._indicator = indicator.published(structure.sensors, baseline.layout)
        self.standing = Standing()

    def judge(self, draft: Assessment, change: Change, temperatures: Array, fresh_s: float, steady: bool) -> Assessment:
        """Complete `draft`. A window that is not `steady` holds a step, and settles nothing new."""
        layout, standing = self._layout, self.standing
        names, matrix = self._indicator
        measured = ~(matrix.astype(bool) @ np.isnan(change.value))
        components = zip(names, (matrix @ np.nan_to_num(change.value)).tolist(), measured, strict=True)
        draft = replace(draft, indicator={name: value for name, value, known in components if known})

        # Gains are harmless only to first order, so take large ones out before anything else.
        expectation = self.detector.normal.environment.expect(change, layout, temperatures)
        gains, gain_sd = relative_gains(Change(expectation.residual, change.covariance), expectation.spread, layout)
        levelled = Change(layout.with_gains(change.value, 1 / gains), change.covariance)
        evidence = self.detector.update(levelled, temperatures, fresh_s if steady else 0)
        standing.verdicts += 1
        standing.alarmed_hops = (standing.alarmed_hops + steady) * self.detector.memory.alarmed
        confirmed = standing.alarmed_hops >= min(CONFIRMING_HOPS, standing.verdicts)
        standing.damaged = self.detector.memory.alarmed and (standing.damaged or confirmed)
        self.detector.memory.alarmed &= standing.damaged or evidence.total > 1
        local = standing.damaged and evidence.local > max(RELEASE, 0.3 * min(evidence.total, 3))

        diagnosis, explained = None, not local
        settled = Change(layout.with_gains(evidence.settled.value, gains), evidence.settled.covariance)
        if self.locator:
            diagnosis = self.locator.diagnose(settled, evidence.expectation, local)
            if diagnosis.change is not None:
                rest = Change(settled.value - diagnosis.change, settled.covariance)
                (gains, gain_sd), explained = relative_gains(rest, expectation.spread, layout), True
        drifted = np.flatnonzero(np.abs(gains - 1) > np.maximum(GAIN_TOLERANCE, 5 * gain_sd)) if explained and steady else []
        faults: list[Fault] = [gain_fault(self._structure.sensor_ids[i], gains[i]) for i in drifted]

        shift = evidence.expectation.shift
        if diagnosis and diagnosis.change is not None:
            shift = min(max(shift, 0), shift - layout.shift(diagnosis.change))
        draft = replace(
            draft,
            zones=self._zones(diagnosis),
            location_m=diagnosis.location_m if diagnosis else None,
            change_index=evidence.total,
            uniform_loss=float(-np.expm1(2 * shift)),
            faults=(*draft.faults, *faults),
        )
        if standing.damaged:
            findings = self._damage(draft, diagnosis, evidence) if local else [self._uniform(draft, change)]
            return replace(draft, state="damaged", reason=findings[0].summary, findings=tuple(findings) if steady else ())
        reason = self._doubt(evidence, steady)
        return replace(draft, state="inconclusive" if reason else "healthy", reason=reason)

    def _doubt(self, evidence: Evidence, steady: bool) -> str | None:
        if self.detector.memory.alarmed or not steady:
            return "the modes have just changed, and more data is awaited"
        if not evidence.testable:
            return "too few sensors or modes to tell local damage from the weather"
        if evidence.expectation.unseen:
            return "unseen weather: no local damage shows, but the structure is stiffer than the baseline has seen"
        return None

    def _zones(self, diagnosis: Diagnosis | None) -> dict[str, Loss]:
        if diagnosis is None or diagnosis.losses is None:
            return {}
        rows = zip(self._structure.watched_zones, diagnosis.losses.tolist(), diagnosis.half_widths.tolist(), strict=True)
        return {zone.name: Loss(loss, max(loss - half, 0.0), min(loss + half, 1.0)) for zone, loss, half in rows}

    def _damage(self, draft: Assessment, diagnosis: Diagnosis | None, evidence: Evidence) -> list[Finding]:
        worst_first = sorted(draft.zones.items(), key=lambda item: -item[1].loss)
        if findings := [
            Finding("damage", name, self._level(zone.loss), f"{name} has lost {zone.loss:.0%} of its stiffness ({zone.low:.0%} to {zone.high:.0%})", zone.loss)
            for name, zone in worst_first
            if zone.low > 0.01
        ]:
            return findings
        fall = -float(np.nanmin(evidence.settled.value[: self._layout.modes]))
        by_fall = self._level(fall / CRITICAL_SHIFT)
        if diagnosis is None or diagnosis.elsewhere is None:
            summary = f"the modes have changed as no weather or sensor fault explains, frequencies by up to {-fall:+.1%}"
            return [Finding("damage", "", by_fall, summary)]
        site, severity = diagnosis.elsewhere.site, diagnosis.elsewhere.severity
        if site.kind != "deck":
            cause = "has softened, as by scour or a failed bearing" if site.kind.startswith("soft") else "has seized"
            return [Finding("damage", site.name, by_fall, f"{site.name}, at {site.x_m:g} m, {cause}")]
        summary = f"the deck has lost about {severity:.0%} of its stiffness from {site.from_m:.1f} to {site.to_m:.1f} m"
        return [Finding("damage", "", self._level(severity), summary, severity)]

    def _uniform(self, draft: Assessment, change: Change) -> Finding:
        loss = max(draft.uniform_loss or 0, 0)
        fall = -self._layout.shift(change.value)
        summary = f"all frequencies have fallen by {fall:.1%}, more or faster than the weather explains: stiffness is lost or mass added"
        return Finding("stiffness", "", self._level(loss), summary, loss)

    def _level(self, loss: float) -> Level:
        return "critical" if loss >= self._structure.critical_loss else "warning"
