"""The one policy that gives a verdict.

The detector decides whether the structure has changed. The explanations are then weighed, and only a loss of
stiffness that lasts is damage. The network or the scan says how much is lost in each zone. The classifier
only advises.
"""

import numpy as np
from msgspec.structs import replace

from spanwatch.config import Structure
from spanwatch.detection import signs
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.detector import Detector, Evidence, Memory
from spanwatch.detection.power import Power
from spanwatch.finding import Finding
from spanwatch.modal.change import Change, zeroed
from spanwatch.modal.results import Fault
from spanwatch.models import indicator
from spanwatch.models.locator import Diagnosis
from spanwatch.models.model import Model
from spanwatch.monitor import changes, findings
from spanwatch.monitor.assessment import Assessment, Loss, Reason
from spanwatch.monitor.explanation import Account, Explainer, Why
from spanwatch.monitor.standing import Standing
from spanwatch.samples import Array
from spanwatch.sensors.gains import GAIN_TOLERANCE, relative_gains


class Judge:
    def __init__(
        self,
        structure: Structure,
        baseline: Baseline,
        model: Model | None,
        memory: Memory | None = None,
        standing: Standing | None = None,
    ) -> None:
        self._structure, self._baseline, self._layout = structure, baseline, baseline.layout
        self._detector = Detector(
            baseline.normal,
            baseline.layout,
            structure.renewal_s,
            structure.false_alarms_per_year,
            model.scan.signatures if model else None,
            memory,
        )
        # Without a model, a critical loss is a fall of one frequency, and half of those must show.
        falls = (
            -structure.critical_loss
            / findings.LOSS_PER_FALL
            * np.eye(baseline.layout.modes, baseline.layout.size)
        )
        critical = (model.scan.at(structure.critical_loss), 1.0) if model else (falls, 0.5)
        self._power = Power(self._detector, baseline, baseline.window_seconds(structure), *critical)
        self._explainer = Explainer(structure, baseline, model, self._detector)
        self._indicator = indicator.published(structure.deck_sensors, baseline.layout)
        self.standing = standing or Standing()
        self.is_settled = False  # see `Standing.is_settled`; it is of the last verdict

    @property
    def memory(self) -> Memory:
        return self._detector.memory

    def judge(
        self, draft: Assessment, change: Change, drivers: Array, fresh_s: float, steady: bool
    ) -> Assessment:
        """Complete `draft`. A window that is not `steady` holds a step, and settles nothing new."""
        standing, (levelled, gains) = self.standing, self._without_large_gains(change)
        evidence = self._detector.update(levelled, drivers, fresh_s * steady, standing.alarmed)
        alarmed = evidence.total > 1 or standing.damaged
        account = self._explainer.explain(
            evidence, gains, draft.faults, alarmed, standing.queue_lead(self._structure)
        )
        standing.advance(self._structure, evidence, account.why, fresh_s, steady)
        if standing.has_passed(evidence, account.why):
            self._detector.restart()
        self.is_settled = standing.is_settled(evidence)
        diagnosis = account.diagnosis
        draft = replace(
            draft,
            zones=self._zones(diagnosis),
            sized_by=None if diagnosis.losses is None else diagnosis.source,
            location_m=diagnosis.location_m if standing.damaged else None,
            advice=findings.advice(diagnosis.probabilities),
            change_index=evidence.total,
            uniform_loss=account.uniform_loss,
            indicator=self._published(change.value),
            faults=draft.faults + account.drifted + self._misreading(evidence),
        )
        if standing.damaged and not account.why.is_loss:  # it is fading, or is hidden by another change
            return replace(draft, state="damaged", reason=Reason.EARLIER_DAMAGE)
        if standing.damaged:
            found = self._damage(account, draft.zones, evidence)
            return replace(draft, state="damaged", reason=found[0].summary, findings=tuple(found) * steady)
        if account.why == Why.WEATHER:
            return replace(draft, state="inconclusive", reason=Reason.UNSEEN_WEATHER)
        if standing.changed:
            told = changes.finding(account, evidence, self._baseline)
            why_not = Reason.UNCONFIRMED if account.why.is_loss else told.summary
            return replace(draft, state="inconclusive", reason=why_not, findings=(told,) * standing.warned)
        reason = self._why_not_healthy(evidence, levelled)
        return replace(draft, state="inconclusive" if reason else "healthy", reason=reason)

    def restart(self) -> None:
        """The window now begins after a sudden change."""
        self._detector.restart()
        self.standing.since_step_s = 0

    def _without_large_gains(self, change: Change) -> tuple[Change, Array | None]:
        """The detector ignores gains only to first order, so large ones are taken out, and returned."""
        layout = self._layout
        gains = relative_gains(change, layout.shift(change.value) ** 2 * layout.uneven, layout)
        if not gains.beyond(GAIN_TOLERANCE / 2).any():
            return change, None
        return change.moved(layout.with_gains(change.value, 1 / gains.values)), gains.values

    def _damage(self, account: Account, zones: dict[str, Loss], evidence: Evidence) -> list[Finding]:
        if account.why == Why.UNIFORM_LOSS:
            return [findings.uniform_damage(self._structure, account.uniform_loss)]
        fall, moved = signs.sure_fall(evidence, self._layout), changes.what_moved(evidence, self._baseline)
        if (single := account.diagnosis.single) and single.site.is_support:
            # The mode that has fallen most may be missed, or taken for its neighbour, but the model has it.
            fall = max(fall, -float(single.change[: self._layout.modes].min()))
        return findings.local_damage(self._structure, zones, account.diagnosis, fall, moved)

    def _why_not_healthy(self, evidence: Evidence, change: Change) -> Reason | None:
        if not evidence.testable:
            return Reason.UNTESTABLE
        if not self._power.suffices(change, evidence.expectation.foreseen):
            return Reason.WEAK_TEST
        return None

    def _misreading(self, evidence: Evidence) -> tuple[Fault, ...]:
        detail, names = (
            "the modes agree with another thermometer, and not with it",
            self._baseline.history.thermometers,
        )
        return tuple(Fault(names[i], "inconsistent", detail) for i in evidence.expectation.misreading)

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
