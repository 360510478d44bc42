"""Follows one cable or slow channel, and decides when a departure has lasted long enough to be told."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from spanwatch.analyses.baseline import Habit
from spanwatch.analyses.course import ROW_S, Course, Departure, Learned, Point, point_of
from spanwatch.analyses.thermometers import Bounds, Conduct
from spanwatch.detection.thermometry import NO_READING, Thermometry
from spanwatch.modal.results import Fault
from spanwatch.samples import DAY_S, NS, Array

LASTING_S = 4 * 3600  # at the threshold, as a long queue lasts; twice the threshold needs half the time
FASTEST = 24  # times sooner, however large the departure is
FEWEST_READINGS = 3
LONGEST_READING_S = 3600  # that one reading stands for
RELEASE = 0.5  # of the threshold
SEIZED, FREED = 0.2, 0.5  # of the motion that the weather asks for
SEIZED_SWINGS = 0.6  # of the daily swing, which a sound bearing may hold by friction before it slips


@dataclass
class Change:
    kind: Literal["step", "drift", "settlement", "seizure"]
    size: float  # of a seizure, the motion that has failed to come
    threshold: float  # when it was found
    days: float = 0.0  # over which a drift has come

    @property
    def when(self) -> str:
        return {"drift": f"in {self.days:.0f} days", "settlement": "since the baseline"}.get(
            self.kind, "in a step"
        )


@dataclass
class Track:
    """What a tracker carries."""

    habit: str  # its fingerprint
    learned: list[Learned]
    time_ns: int | None = None
    beyond_s: float = 0.0  # for which it has been beyond the threshold, weighted by how far
    beyond_readings: int = 0
    change: Change | None = None
    expected: float | None = None
    threshold: float = 0.0  # of a step
    day: list[tuple[int, float, float]] = field(default_factory=list)  # times, values and expectations
    conduct: dict[str, Conduct] = field(default_factory=dict)  # by thermometer

    @staticmethod
    def resumed(earlier: Track | None, habit: Habit) -> Track:
        is_same = earlier and earlier.habit == habit.fingerprint
        return earlier if earlier and is_same else Track(habit.fingerprint, deepcopy(habit.learned))


class Tracker:
    def __init__(self, habit: Habit, track: Track, falling_s: float = LASTING_S) -> None:
        """A fall must last for `falling_s` only."""
        self.thermometers, self._courses = habit.history.thermometers, habit.courses(track.learned)
        self.track, self._falling_s = track, falling_s
        self._bounds = [
            Bounds.of(habit.history.time_ns, each) for each in habit.history.temperatures[..., 0, 0].T
        ]

    def follow(self, time_ns: int, value: float, temperatures: Array) -> None:
        """`temperatures` are those of its `thermometers`, as `Thermometry.read` gives them."""
        track = self.track
        elapsed_s = 0 if track.time_ns is None else min((time_ns - track.time_ns) / NS, LONGEST_READING_S)
        pairs = [
            (c, point) for c in self._courses if (point := point_of(c.gauge, time_ns, value, temperatures))
        ]
        blamed = self._blamed(time_ns, temperatures, pairs)
        pairs = [
            (c, point) for c, point in pairs if not (c.gauge and blamed.intersection(c.gauge.thermometers))
        ]
        (course, point), others = pairs[0], pairs[1:-1]
        step, settlement = course.step(point), course.settlement(point)
        track.time_ns, track.expected, track.threshold = time_ns, value - settlement.size, step.threshold
        if not track.change and any(each.is_suspect(time_ns) for each in track.conduct.values()):
            track.day.clear()  # no seizure is found by motion that such a thermometer has asked for
        is_new_row = self._remember(time_ns, value, value - step.size)
        # A thermometer that has gone wrong moves the expectation, but another thermometer's stays.
        borne_out = all(_bears_out(other.step(its), step) for other, its in others)
        stepped = self._has_lasted(step, step.ratio * borne_out, elapsed_s)
        before = track.change
        if is_new_row or stepped or (before and before.kind == "step"):
            track.change = self._change(course, point, step, settlement, stepped)
        if not track.beyond_readings and not (track.change and track.change.kind in ("step", "seizure")):
            for each, its in pairs:
                each.learn(its)

    def _blamed(self, time_ns: int, temperatures: Array, pairs: list[tuple[Course, Point]]) -> set[int]:
        """The thermometers that explain a departure by sticking or jumping, until they agree again."""
        blamed, (ungauged, its) = set(), pairs[-1]
        for i, (name, bounds) in enumerate(zip(self.thermometers, self._bounds, strict=True)):
            conduct = self.track.conduct.setdefault(name, Conduct())
            conduct.take(time_ns, float(temperatures[i, 0, 0]), bounds)
            if conduct.blamed_ns is None and not conduct.is_suspect(time_ns):
                continue
            step = next((c.step(point) for c, point in pairs if c.gauge and i in c.gauge.thermometers), None)
            if step is None or (step.ratio < RELEASE and not conduct.is_stuck(bounds)):
                conduct.blamed_ns = None
            elif conduct.blamed_ns is None and step.ratio > 1 and not self.track.change:
                is_to_blame = conduct.is_stuck(bounds) or not _bears_out(ungauged.step(its), step)
                conduct.blamed_ns = time_ns if is_to_blame else None
            blamed |= {i} if conduct.blamed_ns is not None else set()
        return blamed

    def _remember(self, time_ns: int, value: float, expected: float) -> bool:
        day = self.track.day
        if is_due := not day or time_ns - day[-1][0] > 0.9 * ROW_S * NS:
            day[:] = [*(row for row in day if time_ns - row[0] < DAY_S * NS), (time_ns, value, expected)]
        return is_due

    def _has_lasted(self, step: Departure, ratio: float, elapsed_s: float) -> bool:
        track, beyond = self.track, ratio > 1
        track.beyond_s = (track.beyond_s + elapsed_s * min(ratio, FASTEST)) * bool(
            beyond and track.beyond_readings
        )
        track.beyond_readings = (track.beyond_readings + 1) * bool(beyond)
        needed_s = self._falling_s if step.size < 0 else LASTING_S
        return track.beyond_s >= needed_s and track.beyond_readings >= FEWEST_READINGS

    def _change(
        self, course: Course, point: Point, step: Departure, settlement: Departure, stepped: bool
    ) -> Change | None:
        before = self.track.change

        def held(kind: str, departure: Departure) -> Change | None:
            holds = before and before.kind == kind and departure.ratio > RELEASE
            return Change(before.kind, departure.size, before.threshold) if before and holds else None

        _, values, expected = np.array(self.track.day[::-1]).T
        moved, asked = (
            np.maximum.accumulate(each) - np.minimum.accumulate(each) for each in (values, expected)
        )
        failed = float(asked[moved < SEIZED * asked].max(initial=0))
        if before and before.kind == "seizure" and moved[-1] < max(FREED * asked[-1], step.threshold):
            return Change("seizure", max(failed, before.size), before.threshold)
        if failed > (step.threshold if stepped else max(step.threshold, SEIZED_SWINGS * course.swing)):
            return Change("seizure", failed, step.threshold)
        if change := held("step", step) or (Change("step", *step) if stepped else None):
            return change
        drift, days = course.drift(point)
        if drift.ratio > 1 or held("drift", drift):
            return Change("drift", *drift, days)
        # One wild reading is no settlement: the day before must have shown it too.
        lasting = Departure(settlement.size - step.size, settlement.threshold)
        return held("settlement", lasting) or (Change("settlement", *lasting) if lasting.ratio > 1 else None)


def _bears_out(witness: Departure, step: Departure) -> bool:
    return bool(witness.size * np.sign(step.size) > abs(step.size) / 2)


def thermometer_faults(trackers: Mapping[str, Tracker], thermometry: Thermometry) -> list[Fault]:
    """`trackers` are by the name of what they follow."""
    faults = {}
    for subject, tracker in trackers.items():
        for name, conduct in tracker.track.conduct.items():
            if conduct.blamed_ns is not None and conduct.time_ns - conduct.blamed_ns >= LASTING_S * NS:
                detail = f"the thermometer has stuck or jumped; if it reads rightly, {subject} has changed"
                faults[name] = Fault(name, "inconsistent", detail)
        faults |= {name: Fault(name, "dead", NO_READING) for name in thermometry.silent(tracker.thermometers)}
    return [faults[name] for name in sorted(faults)]
