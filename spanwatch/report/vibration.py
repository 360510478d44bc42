"""A period's vibration: its daily peaks, and the time spent in each class."""

import math
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter

import numpy as np

from spanwatch.config import Limits, Sensor, Structure
from spanwatch.config.limits import STANDARDS, WITHIN
from spanwatch.report.figures import Trend
from spanwatch.report.plots import Axis
from spanwatch.samples import DAY_S, NS, Array
from spanwatch.store.peaks import MINUTE_NS, Peaks

PIECE_NS = 14 * DAY_S * NS  # that is read at once; a whole year of 64 sensors would take 600 MB


@dataclass(frozen=True)
class SensorVibration:
    sensor: str
    limits: Limits
    peak_m_s2: float
    peak_ns: int
    trend: Trend
    seconds: dict[str, float]  # by class; each minute counts by its peak

    @property
    def liveliness(self) -> tuple[float, float]:
        """Those that come nearest to their limits rank highest."""
        return self.peak_m_s2 / (self.limits.peak_m_s2 or math.inf), self.peak_m_s2


def vibration_of(
    structure: Structure, peaks: Peaks, from_ns: int, to_ns: int, slot_s: int = DAY_S
) -> list[SensorVibration]:
    """The largest peak of each slot of time is drawn. A day must be a whole number of slots."""
    tallies = {each.id: _Tally(each, structure.limits_at(each)) for each in structure.accelerometers}
    cuts_ns = range((from_ns // PIECE_NS + 1) * PIECE_NS, to_ns, PIECE_NS)
    for start_ns, end_ns in pairwise([from_ns, *cuts_ns, to_ns]):
        for sensor, minutes in peaks.between(structure.name, start_ns, end_ns).items():
            if sensor in tallies:
                tallies[sensor].add(*minutes, slot_s * NS)
    time = Axis(from_ns, max(to_ns, from_ns + 1))
    return [tally.result(time) for tally in tallies.values() if tally.highest]


class _Tally:
    """What is kept of one sensor's minutes."""

    def __init__(self, sensor: Sensor, limits: Limits) -> None:
        self.highest: list[tuple[int, float]] = []  # the time and the size of each slot's largest peak
        self._sensor, self._limits, self._classes = sensor, limits, _classes(sensor, limits)
        self._minutes = np.zeros(len(self._classes), int)

    def add(self, time_ns: Array, peaks: Array, slot_ns: int) -> None:
        slots = np.arange(time_ns[0] // slot_ns, time_ns[-1] // slot_ns + 2)
        for start, stop in pairwise(np.searchsorted(time_ns, slots * slot_ns).tolist()):
            if start < stop:
                at = start + peaks[start:stop].argmax()
                self.highest.append((int(time_ns[at]), float(peaks[at])))
        if bounds := list(self._classes.values()):
            self._minutes += np.bincount(np.searchsorted(bounds, peaks), minlength=len(bounds))

    def result(self, time: Axis) -> SensorVibration:
        name, limit = self._sensor.id, self._limits.peak_m_s2
        peak_ns, peak = max(self.highest, key=itemgetter(1))
        points = [(max(time.at(time_ns), 0), size) for time_ns, size in self.highest]
        trend = Trend(name, "", Axis(1.1 * max(peak, limit or 0) or 1, 0), points, threshold=limit)
        seconds = dict(zip(self._classes, (self._minutes * MINUTE_NS / NS).tolist(), strict=True))
        return SensorVibration(name, self._limits, peak, peak_ns, trend, seconds)


def _classes(sensor: Sensor, limits: Limits) -> dict[str, float]:
    """Each with the largest peak that it takes."""
    classes = STANDARDS[limits.standard][0].classes(sensor.direction) if limits.standard else {}
    if len(classes) > 1:
        return {**classes, "unacceptable": math.inf}
    return {WITHIN: limits.peak_m_s2, "beyond the limit": math.inf} if limits.peak_m_s2 else {}
