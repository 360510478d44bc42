"""The one policy that gives a verdict.

The detector decides whether the structure has changed. The network says how much in each zone. The
structural model withholds that answer where it does not explain the change, and scans the rest of the deck.
The classifier only advises.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.detector import RELEASE, Detector, Evidence
from spanwatch.modal.change import Change, zeroed
from spanwatch.modal.results import Fault
from spanwatch.models import indicator
from spanwatch.models.locator import Diagnosis, Locator
from spanwatch.models.model import Model
from spanwatch.monitor import findings
from spanwatch.monitor.assessment import Assessment, Loss
from spanwatch.samples import Array
from spanwatch.sensors.gains import relative_gains
from spanwatch.sensors.wiring import gain_fault, is_ambiguous

CONFIRMING = 1 / 8  # of a window: long enough for a step, such as a sensor's, to be seen as one
CONFIRMING_AFTER_STEP_S = 15
CLEAR, CLEAR_AFTER_STEP = 6, 2  # a lower score must show again in a window that shares no data with this
GAIN_TOLERANCE = 0.02


@dataclass
class Standing:
    """What the policy carries from window to window."""

    alarmed_s: float = 0.0
    since_step_s: float = math.inf
    judged: bool = False
    alarmed: bool = False  # damaged, or perhaps about to be
    damaged: bool = False


class Judge:
    def __init__(self, structure: Structure, baseline: Baseline, model: Model | None) -> None:
        self._structure, self._baseline, self._layout = structure, baseline, baseline.layout
        self.detector = Detector(
            baseline.normal, baseline.layout, structure.window_s, structure.false_alarms_per_year
        )
        self._indicator = indicator.published(structure.sensors, baseline.layout)
        self.standing = Standing()
        self.use(model)

    def use(self, model: Model | None) -> None:
        self.locator = Locator(self._structure, self._baseline, model) if model else None
        self.detector.signatures = model.scan.signatures if model else np.zeros((0, self._layout.size))

    def judge(
        self, draft: Assessment, change: Change, temperatures: Array, fresh_s: float, steady: bool
    ) -> Assessment:
        """Complete `draft`. A window that is not `steady` holds a step, and settles nothing new."""
        layout, detector = self._layout, self.detector
        # Gains are harmless only to first order, so large ones are taken out before the detector looks.
        gains = relative_gains(change, layout.shift(change.value) ** 2 * layout.uneven, layout)
        large = gains.values if gains.beyond(GAIN_TOLERANCE / 2).any() else None
        levelled = change if large is None else change.moved(layout.with_gains(change.value, 1 / large))
        evidence = detector.update(levelled, temperatures, fresh_s * steady, self.standing.alarmed)
        self._confirm(evidence, fresh_s, steady)
        local = self.standing.damaged and evidence.local > max(RELEASE, 0.3 * min(evidence.total, 3))

        # In an alarm the locator must tell gains from damage. Otherwise gains have explained it all.
        measured = settled = evidence.settled
        if large is not None:
            measured = settled.moved(layout.with_gains(settled.value, large))
        judged, diagnosis = measured if self.standing.alarmed else settled, Diagnosis()
        if self.locator and not is_ambiguous(draft.faults):
            diagnosis = self.locator.diagnose(judged, evidence.expectation, local)
        elif self.locator:
            diagnosis = self.locator.advise(judged, evidence.expectation)
        shift, rest = evidence.expectation.shift, None if local else measured
        if diagnosis.change is not None:
            shift = min(max(shift, 0), shift - layout.shift(diagnosis.change))
            rest = measured.moved(measured.value - diagnosis.change)
        draft = replace(
            draft,
            zones=self._zones(diagnosis),
            location_m=diagnosis.location_m,
            advice=findings.advice(diagnosis.probabilities),
            change_index=evidence.total,
            uniform_loss=-math.expm1(2 * shift),
            indicator=self._published(change.value),
            faults=draft.faults + (() if large is None or rest is None else self._drifted(rest, evidence)),
        )
        if not self.standing.damaged:
            reason = self._doubt(evidence)
            return replace(draft, state="inconclusive" if reason else "healthy", reason=reason)
        if local:
            fall = -float(max(zeroed(measured.value[: layout.modes]), key=abs))
            found = findings.local_damage(self._structure, draft.zones, diagnosis.elsewhere, fall)
        else:
            found = [
                findings.uniform_damage(self._structure, -math.expm1(2 * shift), -layout.shift(change.value))
            ]
        news = steady and (local or evidence.total > 1)  # local damage that fades is no uniform loss
        return replace(draft, state="damaged", reason=found[0].summary, findings=tuple(found) if news else ())

    def restart(self) -> None:
        """The window now begins after a sudden change."""
        self.detector.restart()
        self.standing.since_step_s = 0

    def _confirm(self, evidence: Evidence, fresh_s: float, steady: bool) -> None:
        """An alarm becomes damage once it has held over fresh data: the weaker it is, the longer."""
        standing, window_s = self.standing, self._structure.window_s
        standing.alarmed_s = (standing.alarmed_s + fresh_s * steady) * (evidence.total > 1)
        standing.since_step_s += fresh_s
        if not standing.judged:  # a recording may hold no second window
            needed_s = fresh_s
        elif standing.since_step_s < window_s and evidence.total > CLEAR_AFTER_STEP:
            needed_s = CONFIRMING_AFTER_STEP_S
        else:
            needed_s = (CONFIRMING + (evidence.total < CLEAR)) * window_s
        standing.judged = True
        standing.damaged = evidence.total > RELEASE if standing.damaged else standing.alarmed_s >= needed_s
        standing.alarmed = standing.damaged or evidence.total > 1

    def _doubt(self, evidence: Evidence) -> str | None:
        if self.standing.alarmed:
            return "the modes have just changed, and more data is awaited"
        if not evidence.testable:
            return "too few sensors or modes to tell local damage from the weather"
        if evidence.expectation.unseen:
            return "unseen weather: no damage shows, but the structure is stiffer than it has been"
        return None

    def _drifted(self, unexplained: Change, evidence: Evidence) -> tuple[Fault, ...]:
        gains = relative_gains(unexplained, evidence.expectation.spread, self._layout)
        drifted = np.flatnonzero(gains.beyond(GAIN_TOLERANCE))
        return tuple(gain_fault(self._structure.sensor_ids[i], gains.values[i]) for i in drifted)

    def _published(self, value: Array) -> dict[str, float]:
        names, matrix = self._indicator
        measured = ~(matrix.astype(bool) @ np.isnan(value))
        components = zip(names, (matrix @ zeroed(value)).tolist(), measured, strict=True)
        return {name: component for name, component, known in components if known}

    def _zones(self, diagnosis: Diagnosis) -> dict[str, Loss]:
        if diagnosis.losses is None or diagnosis.half_widths is None:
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
