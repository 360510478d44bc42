"""A structure that has a baseline: each window is measured against it, and put before the judge."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.detector import Memory
from spanwatch.detection.roster import Roster
from spanwatch.detection.steps import Lookback, StepWatch
from spanwatch.detection.thermometry import NO_READING, Thermometry
from spanwatch.detection.unsynchronised import despite_clocks
from spanwatch.finding import CHANGES, Finding
from spanwatch.modal.change import measure
from spanwatch.modal.discovery import new_window
from spanwatch.modal.results import Fault
from spanwatch.modal.shapes import redescribed
from spanwatch.modal.window import WindowModes
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment, Reason
from spanwatch.monitor.events import EventWatch, Shaking
from spanwatch.monitor.findings import MODES_LOST, no_verdict, sensor_faults
from spanwatch.monitor.standing import Standing
from spanwatch.monitor.state import Examination
from spanwatch.monitor.verdict import Judge
from spanwatch.samples import NS, Array, Hop
from spanwatch.sensors.clocks import skewed
from spanwatch.sensors.noise import noisy
from spanwatch.sensors.suspicion import Suspicion
from spanwatch.sensors.wiring import find_repair
from spanwatch.streams.clocks import ClockCheck

SHORTEST = 1 / 20  # of a window: no verdict rests on less, unless that is all there has been
LOST_S = 300  # without half of the modes, before that raises an alert
BLIND = 4.5  # windows without a verdict, before that raises an alert: two hours by default
UNSIZED = 0.2  # the width of an interval that no longer sizes a loss


class Examiner:
    def __init__(
        self,
        structure: Structure,
        baseline: Baseline,
        model: Model | None,
        thermometry: Thermometry,
        earlier: Examination | None = None,
    ) -> None:
        self._roster = Roster(baseline.sensor_places, structure)
        self._structure = structure = self._roster.structure
        self._baseline, self._thermometry = baseline, thermometry
        self._window = new_window(structure, baseline.setup)
        self._model = model.fingerprint if model else None
        self._start = start = earlier or self._blank()
        if start.model != self._model:  # another model's signatures may have raised the alarm
            start.standing.alarmed_s = start.standing.loss_s = 0.0
            self._start = start = dataclasses.replace(start, settled=None)
        self._window.resume(start.tracks)
        self._drivers, self._hops, self._lost_s = start.drivers, start.hops, start.modes_lost_s
        self._judged_ns, self._shortest_s = start.judged_ns, SHORTEST * baseline.window_seconds(structure)
        self._offsets_s: Array | None = None
        self._settled, self._unjudged_s = start.settled, start.unjudged_s
        self._judge = Judge(structure, baseline, model, start.memory, start.standing)
        self._steps = (
            None if structure.report_every_s else StepWatch(structure, baseline, self._window, start.lookback)
        )
        self._clocks = ClockCheck(structure.sample_rate_hz, structure.hop_samples)
        self._events = EventWatch(structure, baseline.peaks, start.shaking)

    def examination(self) -> Examination:
        """As it stands now. Its other parts are changed in place."""
        return dataclasses.replace(
            self._start,
            model=self._model,
            first_hop=self._window.cut_at,
            tracks=self._window.tracks,
            memory=self._judge.memory,
            hops=self._hops,
            modes_lost_s=self._lost_s,
            judged_ns=self._judged_ns,
            settled=self._settled,
            unjudged_s=self._unjudged_s,
        )

    def refill(self, hop: Hop, last: int) -> None:
        """Put a hop back in the window that has been examined before."""
        hop = self._roster.select(hop)
        self._clocks.push(hop.values)
        self._window.refill(hop.number, hop.values, last)
        self._window.drop_before(self._start.first_hop)

    def recall(self, judged_ns: int) -> None:
        self._judged_ns = judged_ns

    def push(self, hop: Hop) -> bool:
        """Returns whether someone must be told at once."""
        hop, baseline = self._roster.select(hop), self._baseline
        self._hops, self._offsets_s = self._hops + 1, hop.offsets_s
        self._clocks.push(hop.values)
        self._thermometry.advance(hop.end_ns)
        temperatures = self._thermometry.read(baseline.history.thermometers)
        self._drivers[hop.number % len(self._drivers)] = baseline.normal.environment.drivers(temperatures)
        shaken = self._events.observe(self._window.push(hop.number, hop.values), hop)
        if shaken or hop.resynchronised:
            step: int | None = self._window.last + 1
        else:
            step = self._steps.look() if self._steps else None
        if step is not None:
            self._window.drop_before(step)
            self._judge.restart()
            self._settled, self._unjudged_s = None, 0.0
        return shaken

    def assess(self, time_ns: int) -> Assessment:
        structure = self._structure
        draft = self._examined(
            Assessment(
                structure.name,
                time_ns,
                "inconclusive",
                faults=tuple(self._window.faults(structure.deck_ids)),
                baseline=self._baseline.fingerprint,
                model=self._model,
            )
        )
        silent = self._thermometry.silent(self._baseline.history.thermometers)
        faults = *self._roster.present(draft.faults), *(Fault(name, "dead", NO_READING) for name in silent)
        draft = replace(draft, faults=faults, modes=self._roster.as_configured(draft.modes))
        lost = 2 * len(draft.modes) < self._baseline.layout.modes
        self._lost_s = (self._lost_s + structure.step_s) * lost
        if lost and draft.state == "healthy":
            draft = replace(draft, state="inconclusive", reason=Reason.FEW_MODES)
        unsized = [name for name, zone in draft.zones.items() if zone.high - zone.low > UNSIZED]
        findings = [*draft.findings, *self._events.findings(draft), *sensor_faults(draft.faults, unsized)]
        return replace(draft, findings=(*findings, *self._blindness(draft)))

    def _blindness(self, verdict: Assessment) -> list[Finding]:
        structure = self._structure
        if verdict.state != "inconclusive" or self._judged_ns is None:
            self._judged_ns = verdict.time_ns
        if self._lost_s > structure.lasting_s(LOST_S + SHORTEST * structure.window_s - structure.hop_s):
            return [MODES_LOST]
        if any(finding.cause in CHANGES for finding in verdict.findings):  # that is the cause, and is told
            return []
        blind_s = (verdict.time_ns - self._judged_ns) / NS
        return (
            [no_verdict(blind_s, verdict.reason)]
            if blind_s > structure.lasting_s(BLIND * structure.window_s)
            else []
        )

    def _blank(self) -> Examination:
        return Examination(
            self._baseline.fingerprint,
            self._model,
            first_hop=-1,
            tracks=self._window.tracks,
            drivers=np.zeros((self._structure.window_hops, len(self._baseline.normal.environment.gauges), 3)),
            memory=Memory.empty(self._baseline.layout.size),
            standing=Standing(),
            lookback=Lookback(),
            suspicion=Suspicion(),
            shaking=Shaking(),
            hops=0,
            modes_lost_s=0.0,
        )

    def _examined(self, draft: Assessment) -> Assessment:
        structure, window = self._structure, self._window
        self._settled = self._updated(draft)
        if self._settled:
            self._unjudged_s += structure.step_s
            return self._settled
        whole = not self._judge.standing.judged and window.seconds >= (self._hops - 1) * structure.hop_s
        if window.seconds < self._shortest_s and not whole:
            return replace(draft, reason=Reason.TOO_LITTLE_DATA)
        if window.stale:
            return replace(draft, reason=Reason.UNUSABLE_SAMPLES)
        if seen := self._identify():
            return self._verdict(draft, *seen)
        return replace(draft, reason=Reason.NO_MODES)

    def _updated(self, draft: Assessment) -> Assessment | None:
        """A settled verdict with this window's modes, if those have moved too little to change it.

        It is judged anew with each new model of the modes, and when a sensor fails or a step is suspected.
        """
        settled, window = self._settled, self._window
        if not settled or window.stale or self._start.lookback.suspected is not None:
            return None
        known, observed = {(fault.sensor, fault.kind) for fault in settled.faults}, window.identify()
        if not (observed and observed.is_update and all((f.sensor, f.kind) in known for f in draft.faults)):
            return None
        modes = dict(zip(settled.modes, redescribed(settled.modes.values(), observed.modes), strict=True))
        return replace(settled, time_ns=draft.time_ns, modes=modes, window_s=observed.seconds)

    def _identify(self) -> tuple[WindowModes, list[Fault]] | None:
        """The modes as sound sensors would give them. Knowing the wiring can bring back modes that it hid."""
        seen = None
        for _ in range(2):
            if observed := self._window.identify():
                repair = find_repair(observed, self._baseline.setup, self._structure.deck_ids)
                seen = repair.applied(observed), repair.faults
            if not observed or not self._window.rewire(repair.wiring):
                break
        if observed:
            self._window.follow(observed)
        return seen

    def _has_a_clock_stepped(self) -> bool:
        """It is asked only if damage could be confirmed now. A burst has just had its clocks corrected."""
        standing = self._judge.standing
        at_stake = not standing.judged or standing.alarmed or self._window.cut_at >= 0
        return at_stake and not (standing.damaged or self._structure.report_every_s) and self._clocks.fails()

    def _verdict(self, draft: Assessment, observed: WindowModes, faults: list[Fault]) -> Assessment:
        structure, window, baseline = self._structure, self._window, self._baseline
        first = not self._judge.standing.judged
        fresh_s = structure.renewal_s if first else structure.step_s
        steady = (first or self._start.lookback.suspected is None) and not self._has_a_clock_stepped()
        if steady:  # the time for which the last verdict stood counts now
            fresh_s, self._unjudged_s = fresh_s + self._unjudged_s, 0.0
        draft = replace(
            draft, faults=(*draft.faults, *faults), modes=observed.described(), window_s=observed.seconds
        )
        change = baseline.change(measure(observed, baseline.setup), observed.seconds)
        change = despite_clocks(change, observed, baseline)
        draft = self._judge.judge(draft, change, window.mean(self._drivers), fresh_s, steady)
        if (
            draft.state == "healthy"
            and 2 * observed.sensors.sum() <= np.isfinite(baseline.setup.shapes[0]).sum()
        ):
            draft = replace(draft, state="inconclusive", reason=Reason.FEW_SENSORS)
        loud = noisy(window.levels() - baseline.levels, observed.sensors, structure.deck_ids, draft.faults)
        draft = replace(
            draft,
            faults=self._start.suspicion.confirmed(
                (*draft.faults, *loud, *skewed(self._offsets_s, observed.sensors, structure.deck_ids)),
                fresh_s * steady,
                structure,
            ),
        )
        if self._judge.is_settled and steady and not faults:  # an update knows nothing of repaired wiring
            self._settled = draft
        return draft
