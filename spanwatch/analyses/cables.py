"""Cable forces, each from one accelerometer, and their changes that the weather does not explain."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from spanwatch.analyses.analysis import BLIND_S, Analysis, Blindness, Report
from spanwatch.analyses.baseline import CABLE, SlowBaseline
from spanwatch.analyses.results import Force
from spanwatch.analyses.tension import measure_tension
from spanwatch.analyses.tracker import Change, Track, Tracker, thermometer_faults
from spanwatch.config import Cable, Structure
from spanwatch.detection.thermometry import Thermometry
from spanwatch.finding import Cause, Finding, Level
from spanwatch.samples import NS, Array, Hop, Scalar
from spanwatch.wording import duration, percent

EVERY_S = 200.0  # of new samples, from one estimate to the next
FALLING_S = 1200  # see `LASTING_S`; traffic only adds to a force, so a loss needs less time
CRITICAL_LOSS = 0.1
SEEN_LOSS = 0.05  # a cable is not called sound while the weather could hide this much


@dataclass
class CableState:
    thermometry: Thermometry = field(default_factory=Thermometry)
    forces: dict[str, Force] = field(default_factory=dict)  # those of the last estimate
    measured_ns: dict[str, int] = field(default_factory=dict)  # when each last had one, or was first sought
    tracks: dict[str, Track] = field(default_factory=dict)
    time_ns: int = 0  # of the last estimate
    blindness: Blindness = field(default_factory=Blindness)


def log_force(fundamental_hz: float) -> float:
    """But for a constant, so that a correction of the length or the mass is no change."""
    return 2 * math.log(fundamental_hz)


class CableWatch(Analysis):
    key = "cables"

    def __init__(self, structure: Structure, baseline: SlowBaseline | None, state: CableState) -> None:
        self._structure, self._state, self._has_baseline = structure, state, baseline is not None
        self._hops: deque[tuple[int, Array]] = deque()  # a window's, each with its number
        self._every = 1 if structure.report_every_s else math.ceil(EVERY_S / structure.hop_s)
        self._trackers: dict[str, Tracker] = {}
        for cable in structure.cables:
            if baseline and (habit := baseline.habit(cable.sensor, CABLE)):
                state.tracks[cable.name] = Track.resumed(state.tracks.get(cable.name), habit)
                self._trackers[cable.name] = Tracker(habit, state.tracks[cable.name], FALLING_S)

    def add(self, reading: Scalar) -> None:
        if reading.quantity == "temperature":
            self._state.thermometry.follow(reading)

    def refill(self, hop: Hop, last: int) -> None:
        self._hops.append((hop.number, hop.values[:, len(self._structure.deck_ids) :].copy()))
        while self._hops[0][0] <= hop.number - self._structure.window_hops:
            self._hops.popleft()

    def push(self, hop: Hop) -> bool:
        before = self._hops[-1][0] if self._hops else hop.number - 1
        self.refill(hop, hop.number)
        if hop.number // self._every > before // self._every and hop.end_ns > self._state.time_ns:
            self._estimate(hop.end_ns)
        return False

    def finish(self, time_ns: int) -> None:
        if self._hops and time_ns > self._state.time_ns:
            self._estimate(time_ns)

    def report(self, time_ns: int) -> Report:
        structure, state = self._structure, self._state
        is_fresh = time_ns - state.time_ns <= structure.lasting_s(2 * self._every * structure.hop_s) * NS
        forces = {
            c.name: state.forces[c.name] for c in structure.cables if is_fresh and c.name in state.forces
        }
        report = Report(forces)
        for cable in structure.cables:
            name, tracker = cable.name, self._trackers.get(cable.name)
            unmeasured_s = (state.time_ns - state.measured_ns.get(name, state.time_ns)) / NS
            if unmeasured_s > structure.lasting_s(BLIND_S):
                summary = f"cable {name} has shown no series of harmonics for {duration(unmeasured_s)}"
                report.findings.append(Finding(Cause.CABLE_UNMEASURED, name, "warning", summary))
            if tracker and tracker.track.change:
                report.findings.append(_finding(cable, tracker.track.change))
            if doubt := _doubt(name, name in forces, tracker.track if tracker else None):
                report.doubts[name] = doubt
        for fault in thermometer_faults(self._trackers, state.thermometry):
            report.tell(fault)
        if state.time_ns:  # it stands still without samples, and that has an alert of its own
            state.blindness.review(report, structure, self._has_baseline, state.time_ns)
        return report

    def _estimate(self, time_ns: int) -> None:
        state, structure = self._state, self._structure
        state.thermometry.advance(max(time_ns, state.thermometry.time_ns))
        state.time_ns, state.forces = time_ns, {}
        for column, cable in enumerate(structure.cables):
            state.measured_ns.setdefault(cable.name, time_ns)
            if not (tension := measure_tension(self._samples(column), structure.sample_rate_hz, cable)):
                continue
            force = Force(tension.force_kn, tension.low, tension.high, tension.series.fundamental_hz)
            if tracker := self._trackers.get(cable.name):
                tracker.follow(
                    time_ns,
                    value := log_force(force.fundamental_hz),
                    state.thermometry.read(tracker.thermometers),
                )
                force = replace(
                    force, expected_kn=force.force_kn * math.exp((tracker.track.expected or 0) - value)
                )
            state.forces[cable.name], state.measured_ns[cable.name] = force, time_ns

    def _samples(self, column: int) -> Array:
        """The window's, with NaN for its gaps."""
        first, size = self._hops[0][0], len(self._hops[0][1])
        samples = np.full((self._hops[-1][0] - first + 1, size), np.nan, np.float32)
        for number, values in self._hops:
            samples[number - first] = values[:, column]
        return samples.ravel()


def _doubt(name: str, is_measured: bool, track: Track | None) -> str | None:
    if not is_measured:
        return f"the force in cable {name} is not known"
    if not track:
        return f"cable {name} has no baseline"
    if track.beyond_readings:
        return f"the force in cable {name} has just changed, and more data is awaited"
    return f"the weather could hide a loss in cable {name}" if track.threshold > SEEN_LOSS else None


def _finding(cable: Cable, change: Change) -> Finding:
    if change.kind == "seizure":
        summary = f"the force in cable {cable.name} no longer follows the temperature"
        return Finding(Cause.CABLE_FORCE, cable.name, "warning", summary)
    share = math.expm1(change.size)
    level: Level = "critical" if share <= -CRITICAL_LOSS else "warning"
    summary = (
        f"cable {cable.name} has {'gained' if share > 0 else 'lost'} {percent(abs(share))} of its force "
        f"{change.when}, beyond what the weather explains"
    )
    return Finding(
        Cause.CABLE_FORCE, cable.name, level, summary, -share if share < 0 else None, size=abs(share)
    )
