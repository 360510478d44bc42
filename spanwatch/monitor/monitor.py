"""The pipeline of one structure. It runs on the samples' own time, so a replay gives what the live run gave."""

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from spanwatch.config import Structure
from spanwatch.modal.shapes import describe
from spanwatch.modal.window import Sighting, Window
from spanwatch.models.baseline import Baseline
from spanwatch.models.change import measure
from spanwatch.models.thermometry import LAGS_S, Thermometry
from spanwatch.models.wiring import repaired
from spanwatch.monitor.align import Aligner
from spanwatch.monitor.assessment import Assessment, Finding
from spanwatch.monitor.discovery import discover, hop_number, new_window
from spanwatch.monitor.events import EventWatch
from spanwatch.monitor.steps import StepWatch
from spanwatch.monitor.upkeep import Upkeep, maintenance, noisy
from spanwatch.monitor.verdict import Judge
from spanwatch.samples import NS, Hop, Reading, Stream, Temperature

if TYPE_CHECKING:
    from spanwatch.models.model import Model

SILENCE_S = 300  # without data, or without modes, before that raises an alert
SHORTEST = 1 / 20  # of a window: no verdict rests on less
UNSIZED = 0.2  # the width of an interval that no longer sizes a loss


class Monitor:
    def __init__(
        self, structure: Structure, baseline: Baseline | None = None, model: "Model | None" = None
    ) -> None:
        self.structure, self.aligner = structure, Aligner(structure)
        self._thermometry, self._upkeep = Thermometry(), Upkeep()
        self._temperatures = np.zeros((structure.window_hops, 2, len(LAGS_S)))  # by hop, in a ring
        self._unassigned: deque[Hop] = deque(maxlen=structure.window_hops)  # kept while there is no baseline
        self._baseline: Baseline | None = None
        self._window: Window | None = None
        self._judge: Judge | None = None
        self._events: EventWatch | None = None
        self._steps: StepWatch | None = None
        self._first: int | None = None  # the number of the first hop
        self._latest_ns: int | None = None  # the end of the last hop, or the first tick
        self._assessed_ns: int | None = None
        self._modes_ns = 0  # when modes were last found, or last sought afresh
        self.commission(baseline, model)

    def commission(self, baseline: Baseline | None, model: "Model | None") -> None:
        """Go on with another baseline or model. A new baseline starts a new window, unless there was none."""
        earlier, self._judge = self._judge, Judge(self.structure, baseline, model) if baseline else None
        if baseline and self._baseline and baseline.fingerprint == self._baseline.fingerprint:
            assert self._judge and earlier
            self._judge.standing, self._judge.detector.memory = earlier.standing, earlier.detector.memory
        elif baseline or self._baseline:
            self._baseline, self._events = (
                baseline,
                EventWatch(self.structure, baseline.peaks) if baseline else None,
            )
            self._window = new_window(self.structure, baseline.setup) if baseline else None
            self._steps = (
                StepWatch(self.structure, baseline, self._window) if baseline and self._window else None
            )
            self._modes_ns = self._latest_ns or 0
            self._refill()
            self._unassigned.clear()

    def feed(self, reading: Reading) -> list[Assessment]:
        if isinstance(reading, Temperature):
            self._thermometry.add(reading)
            return []
        return self._take(self.aligner.feed(reading))

    def tick(self, now_ns: int) -> list[Assessment]:
        """Learn that time has passed, in the stream's own time."""
        assessments = self._take(self.aligner.tick(now_ns))
        if self._latest_ns is None:
            self._latest_ns = now_ns
        quiet_s = (now_ns - self._latest_ns) / NS
        unreported = now_ns - max(self._assessed_ns or 0, self._latest_ns) >= SILENCE_S * NS
        if quiet_s >= SILENCE_S + self.structure.lateness_s and unreported:
            self._assessed_ns, reason = now_ns, f"no data for {quiet_s / 60:.0f} minutes"
            finding = Finding("silence", "", "warning", reason)
            assessments.append(
                Assessment(self.structure.name, now_ns, "inconclusive", reason, findings=(finding,))
            )
        return assessments

    def flush(self) -> list[Assessment]:
        """End a finite stream. One that is shorter than the window is assessed as one window."""
        assessments = self._take(self.aligner.flush())
        if self._first is not None and self._latest_ns is not None and self._assessed_ns != self._latest_ns:
            assessments.append(self._assess(self._latest_ns, whole=True))
        return assessments

    def _take(self, hops: list[Hop]) -> list[Assessment]:
        assessments = []
        for hop in hops:
            number = hop_number(self.structure, hop)
            if self._first is None:
                self._first, self._modes_ns = number, hop.end_ns
            if hop.end_ns - (self._latest_ns or 0) > SILENCE_S * NS:
                self._modes_ns = hop.end_ns
            self._latest_ns = hop.end_ns
            self._temperatures[number % len(self._temperatures)] = self._thermometry.advance(hop.end_ns)
            if self._baseline is None:
                self._unassigned.append(hop)
            shaken = False
            if self._window:
                peaks = self._window.push(number, hop.values)
                if shaken := bool(self._events and self._events.observe(peaks, hop.end_ns)):
                    self._restart(number + 1)
                elif self._steps and (step := self._steps.look()) is not None:
                    self._restart(step)
            if shaken or number - self._first + 1 >= self.structure.window_hops:
                assessments.append(self._assess(hop.end_ns))
        return assessments

    def _assess(self, time_ns: int, whole: bool = False) -> Assessment:
        fresh_s = self.structure.window_s if self._assessed_ns is None else self.structure.hop_s
        draft = Assessment(self.structure.name, time_ns, "inconclusive" if self._baseline else "learning")
        if self._baseline is None:
            self._seek_modes(time_ns)
        window = self._window
        if window:
            draft = replace(draft, faults=tuple(window.faults(self.structure.sensor_ids)))
        if window and window.seconds < SHORTEST * self.structure.window_s and not whole:
            draft = replace(draft, reason="too little data since the last gap or sudden change")
        elif window and (sighting := window.sight()):
            self._modes_ns = time_ns
            draft = self._verdict(draft, window, sighting, fresh_s)
        else:
            draft = replace(draft, reason="no modes are found")
        self._assessed_ns = time_ns
        findings = [*draft.findings, *(self._events.findings(draft) if self._events else ())]
        findings += maintenance(
            draft.faults, [name for name, z in draft.zones.items() if z.high - z.low > UNSIZED]
        )
        if self._baseline and time_ns - self._modes_ns >= SILENCE_S * NS:
            findings.append(Finding("silence", "modes", "warning", "data arrives, but the modes are lost"))
        return replace(draft, findings=tuple(findings))

    def _verdict(self, draft: Assessment, window: Window, sighting: Sighting, fresh_s: float) -> Assessment:
        if self._baseline and self._judge and self._steps:
            names = self.structure.sensor_ids
            sighting, rewired = repaired(sighting, window.setup, names)
            hops = np.arange(window.first, window.last + 1) % len(self._temperatures)
            temperatures = self._temperatures[hops[window.filled[hops]]].mean(axis=0)
            celsius = float(self._thermometry.lagged_c[0]) if np.isfinite(temperatures[0, 0]) else None
            draft = replace(draft, faults=(*draft.faults, *rewired), temperature_c=celsius)
            change = self._baseline.change(measure(sighting, window.setup), sighting.seconds)
            steady = self._steps.memory.suspected is None or self._assessed_ns is None
            draft = self._judge.judge(draft, change, temperatures, fresh_s, steady)
            loud = noisy((window.levels() - self._baseline.levels) * sighting.sensors, names, draft.faults)
            faults = self._upkeep.confirmed((*draft.faults, *loud), fresh_s * steady, self.structure.window_s)
            draft = replace(draft, faults=faults)
        modes = describe(sighting.modes.scaled(sighting.sensors))
        return replace(draft, modes=dict(zip((sighting.tracks + 1).tolist(), modes, strict=True)))

    def _restart(self, hop: int) -> None:
        assert self._window and self._judge
        self._window.drop_before(hop)
        self._judge.restart()

    def _seek_modes(self, time_ns: int) -> None:
        """Without a baseline, identify afresh at the first window, and whenever one has passed without modes."""
        if self._assessed_ns is None or time_ns - self._modes_ns >= self.structure.window_s * NS:
            setup, self._modes_ns = discover(self.structure, self._unassigned), time_ns
            self._window = new_window(self.structure, setup) if setup else None
            self._refill()

    def _refill(self) -> None:
        for hop in self._unassigned if self._window else ():
            assert self._window
            self._window.push(hop_number(self.structure, hop), hop.values)


def assess(
    structure: Structure, baseline: Baseline | None, model: "Model | None", stream: Stream
) -> Iterator[Assessment]:
    """What the daemon would say of a finite stream."""
    monitor = Monitor(structure, baseline, model)
    for reading in stream.readings():
        yield from monitor.feed(reading)
    yield from monitor.flush()
