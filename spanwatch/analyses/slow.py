"""Slow channels: tilt, strain and displacement, against their limits and against the weather."""

import math
import statistics
from dataclasses import dataclass, field

from spanwatch.analyses.analysis import Analysis, Blindness, Report
from spanwatch.analyses.baseline import SlowBaseline
from spanwatch.analyses.results import Position
from spanwatch.analyses.tracker import FEWEST_READINGS, Change, Track, Tracker, thermometer_faults
from spanwatch.config import Limits, Sensor, Structure
from spanwatch.detection.thermometry import STALE_S, Thermometry
from spanwatch.finding import Cause, Finding, Level
from spanwatch.modal.results import Fault
from spanwatch.samples import NS, UNITS, Hop, Scalar

JUDGED_EVERY_S, MOST_PENDING = 300, 99  # the median of the readings since is judged
LATEST_S = 900  # a reading that is later than this has missed its weather
CRITICAL = 4.0  # times the least change that would be told
# A channel is *lively* if fewer than this share of its readings repeat the one before.
LIVELY = 0.2
SUSPECT, STUCK = 1e-2, 1e-9  # the chance that a lively channel repeats itself so often
STUCK_S = 3600


@dataclass
class Channel:
    time_ns: int
    value: float
    readings: int = 1  # but for the present run of repeats
    repeats: int = 0  # among those
    run: int = 0
    changed_ns: int = 0
    pending: list[float] = field(default_factory=list)
    judged_ns: int | None = None
    beyond: int = 0  # readings in a row beyond a limit
    worst: float | None = None  # of those, since the last report

    @property
    def chance_of_run(self) -> float:
        """A still channel has noise, or else has always repeated itself."""
        share = (self.repeats + 1) / (self.readings + 1)
        return share**self.run if share < LIVELY else 1.0

    def take(self, reading: Scalar) -> None:
        if reading.value == self.value:
            self.run += 1
        else:
            run = self.run * (self.chance_of_run > STUCK)
            self.readings, self.repeats = self.readings + run + 1, self.repeats + run
            self.run, self.changed_ns = 0, reading.time_ns
        self.time_ns, self.value = reading.time_ns, reading.value


@dataclass
class SlowState:
    thermometry: Thermometry = field(default_factory=Thermometry)
    channels: dict[str, Channel] = field(default_factory=dict)
    tracks: dict[str, Track] = field(default_factory=dict)
    began_ns: int | None = None
    blindness: Blindness = field(default_factory=Blindness)


class SlowWatch(Analysis):
    key = "slow"

    def __init__(self, structure: Structure, baseline: SlowBaseline | None, state: SlowState) -> None:
        self._structure, self._state, self._has_baseline = structure, state, baseline is not None
        self._sensors = {sensor.id: sensor for sensor in structure.slow_sensors}
        self._trackers: dict[str, Tracker] = {}
        for name, sensor in self._sensors.items():
            if baseline and (habit := baseline.habit(name, sensor.quantity)):
                state.tracks[name] = Track.resumed(state.tracks.get(name), habit)
                self._trackers[name] = Tracker(habit, state.tracks[name])
        self._due: list[str] = []  # they wait for any thermometer's reading of the same moment

    def push(self, hop: Hop) -> bool:
        self._state.began_ns = self._state.began_ns or hop.end_ns
        return False

    def add(self, reading: Scalar) -> None:
        state, sensor = self._state, self._sensors.get(reading.sensor)
        state.began_ns = state.began_ns or reading.time_ns
        if self._due and reading.time_ns > state.channels[self._due[0]].time_ns:
            self._judge()
        if reading.quantity == "temperature":
            state.thermometry.follow(reading)
        elif sensor and sensor.quantity == reading.quantity:
            self._take(sensor, reading)

    def report(self, time_ns: int) -> Report:
        self._judge()
        state, results = self._state, dict[str, Position]()
        report = Report(results)
        for name, sensor in self._sensors.items():
            channel, tracker = state.channels.get(name), self._trackers.get(name)
            if fault := self._fault(name, time_ns):
                report.tell(fault)
            elif channel:
                results[name] = Position(channel.value, tracker.track.expected if tracker else None)
            if not tracker or name not in results:
                report.doubts[name] = (
                    f"{name} has no baseline" if name in results else f"{name} gives no readings"
                )
            if channel and channel.worst is not None:
                report.findings.append(_beyond_limit(sensor, channel.worst))
                channel.worst = channel.value if channel.beyond else None
            if tracker and tracker.track.change:
                report.findings.append(_movement(sensor, tracker.track.change))
        for fault in thermometer_faults(self._trackers, state.thermometry):
            report.tell(fault)
        state.blindness.review(report, self._structure, self._has_baseline, time_ns)
        return report

    def _take(self, sensor: Sensor, reading: Scalar) -> None:
        channel = self._state.channels.get(sensor.id)
        if channel is None:
            channel = self._state.channels[sensor.id] = Channel(reading.time_ns, reading.value)
        elif reading.time_ns > channel.time_ns:
            channel.take(reading)
        else:
            return
        # Repeats count against the limits, since a large movement holds a sensor at the end of its range.
        excess = _excess(sensor.limits, reading.value)
        channel.beyond = (channel.beyond + 1) * (excess > 0)
        # One reading alone may be a glitch.
        if channel.beyond >= FEWEST_READINGS - 1 and excess > _excess(sensor.limits, channel.worst):
            channel.worst = reading.value
        if channel.chance_of_run < SUSPECT:
            return
        channel.pending = [*channel.pending[1 - MOST_PENDING :], reading.value]
        if channel.judged_ns is None or reading.time_ns - channel.judged_ns >= JUDGED_EVERY_S * NS:
            self._due.append(sensor.id)

    def _judge(self) -> None:
        thermometry = self._state.thermometry
        for name in self._due:
            channel, tracker = self._state.channels[name], self._trackers.get(name)
            if tracker and thermometry.time_ns - channel.time_ns < LATEST_S * NS:
                thermometry.advance(max(channel.time_ns, thermometry.time_ns))
                tracker.follow(
                    channel.time_ns,
                    statistics.median(channel.pending),
                    thermometry.read(tracker.thermometers),
                )
            channel.pending, channel.judged_ns = [], channel.time_ns
        self._due = []

    def _fault(self, name: str, time_ns: int) -> Fault | None:
        channel, began_ns = self._state.channels.get(name), self._state.began_ns or time_ns
        if time_ns - (channel.time_ns if channel else began_ns) > self._structure.lasting_s(STALE_S) * NS:
            return Fault(name, "dead", "it sends no readings")
        if channel and channel.chance_of_run < STUCK and channel.time_ns - channel.changed_ns > STUCK_S * NS:
            return Fault(name, "stuck", f"it is stuck at {channel.value:g}, without its usual noise")
        return None


def _excess(limits: Limits | None, value: float | None) -> float:
    if limits is None or value is None:
        return 0.0
    low, high = (
        -math.inf if limits.low is None else limits.low,
        math.inf if limits.high is None else limits.high,
    )
    return max(low - value, value - high)


def _beyond_limit(sensor: Sensor, value: float) -> Finding:
    limits = sensor.limits or Limits()
    limit = limits.high if limits.high is not None and value > limits.high else limits.low
    reading = f"{value:.4g} {UNITS[sensor.quantity]}"
    summary = f"the {sensor.quantity} at {sensor.id} has reached {reading}, and its limit is {limit:g}"
    return Finding(Cause.BEYOND_LIMIT, sensor.id, "critical", summary, size=abs(value))


def _movement(sensor: Sensor, change: Change) -> Finding:
    what, unit = f"the {sensor.quantity} at {sensor.id}", UNITS[sensor.quantity]
    if change.kind == "seizure":
        summary = f"{what} no longer follows the temperature, which asked for {change.size:.3g} {unit}"
        return Finding(Cause.SEIZED, sensor.id, "warning", summary)
    level: Level = "critical" if abs(change.size) >= CRITICAL * change.threshold else "warning"
    summary = (
        f"{what} has changed by {change.size:+.3g} {unit} {change.when}, beyond what the weather explains"
    )
    return Finding(Cause.MOVEMENT, sensor.id, level, summary, size=abs(change.size))
