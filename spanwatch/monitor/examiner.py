"""A structure that has a baseline: each window is measured against it, and put before the judge."""

import numpy as np
from msgspec.structs import replace

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.steps import StepWatch
from spanwatch.detection.thermometry import LAGS_S, Thermometry
from spanwatch.modal.change import measure
from spanwatch.modal.discovery import new_window
from spanwatch.modal.results import Fault
from spanwatch.modal.window import WindowModes
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment, Finding
from spanwatch.monitor.events import EventWatch
from spanwatch.monitor.verdict import Judge
from spanwatch.samples import Hop
from spanwatch.sensors.suspicion import Suspicion, maintenance, noisy
from spanwatch.sensors.wiring import find_repair

SHORTEST = 1 / 20  # of a window: no verdict rests on less, unless that is all there has been
LOST_S = 300  # without half of the modes, before that raises an alert
UNSIZED = 0.2  # the width of an interval that no longer sizes a loss


class Examiner:
    def __init__(
        self, structure: Structure, baseline: Baseline, model: Model | None, thermometry: Thermometry
    ) -> None:
        self._structure, self.baseline, self.thermometry = structure, baseline, thermometry
        self._window = new_window(structure, baseline.setup)
        self._temperatures = np.zeros((structure.window_hops, 2, len(LAGS_S)))  # by hop, in a ring
        self.judge = Judge(structure, baseline, model)
        self._steps = StepWatch(structure, baseline, self._window)
        self._events, self._upkeep = EventWatch(structure, baseline.peaks), Suspicion()
        self._hops = self._judged = 0
        self._lost_s = 0.0

    def push(self, hop: Hop) -> bool:
        """Returns whether someone must be told at once."""
        number = hop.number
        self._hops += 1
        self._temperatures[number % len(self._temperatures)] = self.thermometry.advance(hop.end_ns)
        shaken = self._events.observe(self._window.push(number, hop.values), hop.end_ns)
        if (step := number + 1 if shaken else self._steps.look()) is not None:
            self._window.drop_before(step)
            self.judge.restart()
        return shaken

    def assess(self, time_ns: int) -> Assessment:
        structure, window = self._structure, self._window
        faults = tuple(window.faults(structure.sensor_ids))
        draft = Assessment(
            structure.name,
            time_ns,
            "inconclusive",
            temperature_c=self.thermometry.celsius,
            faults=faults,
            baseline=self.baseline.fingerprint,
        )
        whole = not self._judged and window.seconds >= (self._hops - 1) * structure.hop_s
        if window.seconds < SHORTEST * structure.window_s and not whole:
            draft = replace(draft, reason="too little data since the last gap, fault or sudden change")
        elif window.stale:
            draft = replace(draft, reason="the samples that arrive cannot be used")
        elif seen := self._identify():
            draft = self._verdict(draft, *seen)
        else:
            draft = replace(draft, reason="no modes are found")

        lost = 2 * len(draft.modes) < self.baseline.layout.modes
        self._lost_s = (self._lost_s + structure.hop_s) * lost
        if lost and draft.state == "healthy":
            draft = replace(draft, state="inconclusive", reason="most of the modes are not found")
        unsized = [name for name, zone in draft.zones.items() if zone.high - zone.low > UNSIZED]
        findings = [*draft.findings, *self._events.findings(draft), *maintenance(draft.faults, unsized)]
        if self._lost_s >= LOST_S + SHORTEST * structure.window_s:
            summary = (
                "data arrives, but most of the modes are lost: the sensors have failed, or the structure has"
            )
            findings.append(Finding("silence", "modes", "critical", summary))
        return replace(draft, findings=tuple(findings))

    def _identify(self) -> tuple[WindowModes, list[Fault]] | None:
        """The modes as sound sensors would give them. Knowing the wiring can bring back modes that it hid."""
        seen = None
        for _ in range(2):
            if observed := self._window.identify():
                repair = find_repair(observed, self.baseline.setup, self._structure.sensor_ids)
                seen = repair.applied(observed), repair.faults
            if not observed or not self._window.rewire(repair.wiring):
                break
        if observed:
            self._window.follow(observed)
        return seen

    def _verdict(self, draft: Assessment, observed: WindowModes, faults: list[Fault]) -> Assessment:
        structure, window, baseline = self._structure, self._window, self.baseline
        fresh_s = structure.hop_s if self._judged else structure.window_s
        steady = self._steps.suspected is None or not self._judged
        self._judged += 1
        draft = replace(draft, faults=(*draft.faults, *faults), modes=observed.described())
        change = baseline.change(measure(observed, baseline.setup), observed.seconds)
        draft = self.judge.judge(
            draft, change, self._temperatures[window.filled].mean(axis=0), fresh_s, steady
        )
        loud = noisy(
            (window.levels() - baseline.levels) * observed.sensors, structure.sensor_ids, draft.faults
        )
        return replace(
            draft, faults=self._upkeep.confirmed((*draft.faults, *loud), fresh_s * steady, structure.window_s)
        )
