"""The one policy that gives a verdict.

The detector decides whether the structure has changed. The network says how much in each zone. The
structural model withholds that answer where it does not explain the change, and scans the rest of the deck.
The classifier only advises.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.detector import RELEASE, Detector, Evidence, Memory
from spanwatch.detection.power import Power
from spanwatch.modal.change import Change, zeroed
from spanwatch.modal.results import Fault
from spanwatch.models import indicator
from spanwatch.models.locator import Diagnosis, Locator
from spanwatch.models.model import Model
from spanwatch.monitor import findings
from spanwatch.monitor.assessment import Assessment, Finding, Loss, Reason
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

    alarmed_s: float = 0.0  # of fresh data, for which the score has been above the threshold
    since_step_s: float | None = None
    judged: bool = False
    alarmed: bool = False  # damaged, or perhaps about to be
    damaged: bool = False


@dataclass(frozen=True)
class Account:
    """What explains a window's change."""

    measured: Change  # without the weather, but with any errors of gain
    is_local: bool  # whether there is damage that no uniform loss explains
    diagnosis: Diagnosis
    uniform_loss: float
    drifted: tuple[Fault, ...]


class Judge:
    def __init__(
        self,
        structure: Structure,
        baseline: Baseline,
        model: Model | None,
        memory: Memory | None = None,
        standing: Standing | None = None,
    ) -> None:
        self._structure, self._layout = structure, baseline.layout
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
        self._locator = Locator(structure, baseline, model) if model else None
        self._indicator = indicator.published(structure.sensors, baseline.layout)
        self.standing = standing or Standing()

    @property
    def memory(self) -> Memory:
        return self._detector.memory

    def judge(
        self, draft: Assessment, change: Change, temperatures: Array, fresh_s: float, steady: bool
    ) -> Assessment:
        """Complete `draft`. A window that is not `steady` holds a step, and settles nothing new."""
        levelled, gains = self._without_large_gains(change)
        evidence = self._detector.update(levelled, temperatures, fresh_s * steady, self.standing.alarmed)
        self._confirm(evidence, fresh_s, steady)
        account = self._explain(evidence, gains, draft.faults)
        draft = replace(
            draft,
            zones=self._zones(account.diagnosis),
            location_m=account.diagnosis.location_m,
            advice=findings.advice(account.diagnosis.probabilities),
            change_index=evidence.total,
            uniform_loss=account.uniform_loss,
            indicator=self._published(change.value),
            faults=draft.faults + account.drifted,
        )
        if not self.standing.damaged:
            reason = self._why_not_healthy(evidence, levelled)
            return replace(draft, state="inconclusive" if reason else "healthy", reason=reason)
        found = self._damage(account, draft.zones, change)
        news = steady and (account.is_local or evidence.total > 1)  # fading local damage is no uniform loss
        return replace(draft, state="damaged", reason=found[0].summary, findings=tuple(found) if news else ())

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

    def _explain(self, evidence: Evidence, gains: Array | None, faults: Sequence[Fault]) -> Account:
        layout, expectation, settled = self._layout, evidence.expectation, evidence.settled
        is_local = self.standing.damaged and evidence.local > max(RELEASE, 0.3 * min(evidence.total, 3))
        measured = settled if gains is None else settled.moved(layout.with_gains(settled.value, gains))
        # In an alarm the locator must tell gains from damage. Otherwise gains have explained it all.
        judged, diagnosis = measured if self.standing.alarmed else settled, Diagnosis()
        if self._locator and np.isfinite(judged.value[layout.modes :]).any() and not is_ambiguous(faults):
            diagnosis = self._locator.diagnose(judged, expectation, is_local)
        elif self._locator:
            diagnosis = self._locator.advise(judged, expectation)
        shift, rest = expectation.shift, None if is_local else measured
        if diagnosis.change is not None:
            shift = min(max(shift, 0), shift - layout.shift(diagnosis.change))
            rest = measured.moved(measured.value - diagnosis.change)
        drifted = () if gains is None or rest is None else self._drifted(rest, evidence)
        return Account(measured, is_local, diagnosis, -math.expm1(2 * shift), drifted)

    def _damage(self, account: Account, zones: dict[str, Loss], change: Change) -> list[Finding]:
        layout = self._layout
        if not account.is_local:
            return [
                findings.uniform_damage(self._structure, account.uniform_loss, -layout.shift(change.value))
            ]
        fall = -float(max(zeroed(account.measured.value[: layout.modes]), key=abs))
        return findings.local_damage(self._structure, zones, account.diagnosis.elsewhere, fall)

    def _confirm(self, evidence: Evidence, fresh_s: float, steady: bool) -> None:
        """An alarm becomes damage once it has held over fresh data: the weaker it is, the longer."""
        standing, window_s = self.standing, self._structure.renewal_s
        standing.alarmed_s = (standing.alarmed_s + fresh_s * steady) * (evidence.total > 1)
        if standing.since_step_s is not None:
            standing.since_step_s += fresh_s
        after_step = standing.since_step_s is not None and standing.since_step_s < window_s
        if not standing.judged:  # a recording may hold no second window
            needed_s = fresh_s
        elif after_step and evidence.total > CLEAR_AFTER_STEP:
            needed_s = CONFIRMING_AFTER_STEP_S
        else:
            needed_s = (CONFIRMING + (evidence.total < CLEAR)) * window_s
        standing.judged, needed_s = True, self._structure.lasting_s(needed_s)
        standing.damaged = evidence.total > RELEASE if standing.damaged else standing.alarmed_s >= needed_s
        standing.alarmed = standing.damaged or evidence.total > 1

    def _why_not_healthy(self, evidence: Evidence, change: Change) -> Reason | None:
        if self.standing.alarmed:
            return Reason.UNCONFIRMED
        if not evidence.testable:
            return Reason.UNTESTABLE
        if evidence.expectation.unseen:
            return Reason.UNSEEN_WEATHER
        if not self._power.suffices(change, evidence.expectation.learned):
            return Reason.WEAK_TEST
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
