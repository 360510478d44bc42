"""The one policy that gives a verdict.

The detector decides whether the structure has changed. The network says how much in each zone. The
structural model withholds that answer where it does not explain the change, and scans the rest of the deck.
"""

import math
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
from spanwatch.models.wiring import gain_fault, is_ambiguous
from spanwatch.monitor.assessment import Assessment, Finding, Level, Loss
from spanwatch.samples import Array

if TYPE_CHECKING:
    from spanwatch.models.model import Model

CONFIRMING = 1 / 8  # of a window: long enough for a step, such as a sensor's, to be seen as one
CONFIRMING_AFTER_STEP_S = 15
GAIN_TOLERANCE = 0.02
CRITICAL_SHIFT = 0.07  # with no estimate of the loss, a fall of any frequency by this, times `critical_loss`


@dataclass
class Standing:
    """What the policy carries from window to window."""

    alarmed_s: float = 0.0
    since_step_s: float = math.inf
    damaged: bool = False


class Judge:
    def __init__(self, structure: Structure, baseline: Baseline, model: "Model | None") -> None:
        self._structure, self._layout = structure, baseline.layout
        self.detector = Detector(
            baseline.normal, baseline.layout, structure.window_s, structure.false_alarms_per_year
        )
        self.locator = Locator(structure, baseline, model) if model else None
        self._indicator = indicator.published(structure.sensors, baseline.layout)
        self.standing = Standing()

    def judge(
        self, draft: Assessment, change: Change, temperatures: Array, fresh_s: float, steady: bool
    ) -> Assessment:
        """Complete `draft`. A window that is not `steady` holds a step, and settles nothing new."""
        layout, standing = self._layout, self.standing
        names, matrix = self._indicator
        measured = ~(matrix.astype(bool) @ np.isnan(change.value))
        components = zip(names, (matrix @ np.nan_to_num(change.value)).tolist(), measured, strict=True)
        draft = replace(draft, indicator={name: value for name, value, known in components if known})

        # Gains are harmless only to first order, so take large ones out before anything else.
        expectation = self.detector.normal.environment.expect(change, layout, temperatures)
        gains = relative_gains(Change(expectation.residual, change.covariance), expectation.spread, layout)
        levelled = Change(layout.with_gains(change.value, 1 / gains.values), change.covariance)
        evidence = self.detector.update(levelled, temperatures, fresh_s if steady else 0)
        self._confirm(evidence, fresh_s, steady)
        local = standing.damaged and evidence.local > max(RELEASE, 0.3 * min(evidence.total, 3))

        diagnosis, explained = None, not local
        settled = Change(layout.with_gains(evidence.settled.value, gains.values), evidence.settled.covariance)
        if self.locator and not is_ambiguous(draft.faults):
            diagnosis = self.locator.diagnose(settled, evidence.expectation, local)
            if diagnosis.change is not None:
                rest = Change(settled.value - diagnosis.change, settled.covariance)
                gains, explained = relative_gains(rest, expectation.spread, layout), True
        drifted = (
            np.flatnonzero(gains.beyond(GAIN_TOLERANCE))
            if explained and steady and standing.damaged == self.detector.memory.alarmed
            else []
        )
        faults: list[Fault] = [gain_fault(self._structure.sensor_ids[i], gains.values[i]) for i in drifted]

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
            return replace(
                draft, state="damaged", reason=findings[0].summary, findings=tuple(findings) if steady else ()
            )
        reason = self._doubt(evidence)
        return replace(draft, state="inconclusive" if reason else "healthy", reason=reason)

    def restart(self) -> None:
        """The window now begins after a sudden change."""
        self.detector.restart()
        self.standing.since_step_s = 0

    def _confirm(self, evidence: Evidence, fresh_s: float, steady: bool) -> None:
        """An alarm becomes damage once it has held over fresh data. A stream's first window is all fresh."""
        standing, memory, needed_s = (
            self.standing,
            self.detector.memory,
            CONFIRMING * self._structure.window_s,
        )
        standing.alarmed_s = (standing.alarmed_s + fresh_s * steady) * (evidence.total > 1)
        standing.since_step_s += fresh_s
        if standing.since_step_s < needed_s:
            needed_s = min(needed_s, CONFIRMING_AFTER_STEP_S)
        standing.damaged = memory.alarmed and (standing.damaged or standing.alarmed_s >= needed_s)
        memory.alarmed = standing.damaged or evidence.total > 1

    def _doubt(self, evidence: Evidence) -> str | None:
        if self.detector.memory.alarmed:
            return "the modes have just changed, and more data is awaited"
        if not evidence.testable:
            return "too few sensors or modes to tell local damage from the weather"
        if evidence.expectation.unseen:
            return "unseen weather: no local damage shows, but the structure is stiffer than the baseline has seen"
        return None

    def _zones(self, diagnosis: Diagnosis | None) -> dict[str, Loss]:
        if diagnosis is None or diagnosis.losses is None:
            return {}
        rows = zip(
            self._structure.watched_zones,
            diagnosis.losses.tolist(),
            diagnosis.half_widths.tolist(),
            strict=True,
        )
        return {
            zone.name: Loss(loss, max(loss - half, 0.0), min(loss + half, 1.0)) for zone, loss, half in rows
        }

    def _damage(self, draft: Assessment, diagnosis: Diagnosis | None, evidence: Evidence) -> list[Finding]:
        worst_first = sorted(draft.zones.items(), key=lambda item: -item[1].loss)
        if findings := [
            Finding(
                "damage",
                name,
                self._level(zone.loss),
                f"{name} has lost {zone.loss:.0%} of its stiffness ({zone.low:.0%} to {zone.high:.0%})",
                zone.loss,
            )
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
            cause = (
                "has softened, as by scour or a failed bearing"
                if site.kind.startswith("soft")
                else "has seized"
            )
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
