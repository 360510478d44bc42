"""Strong motion: an alert at once, and a comparison of before and after once there is enough new data."""

from dataclasses import dataclass

import numpy as np

from spanwatch.config import Structure
from spanwatch.monitor.assessment import Assessment, Finding
from spanwatch.samples import NS, Array

STRONG = 4.0  # times the baseline's largest swing
SETTLING = 1 / 4  # of a window


@dataclass
class Event:
    time_ns: int
    size: float


class EventWatch:
    def __init__(self, structure: Structure, peaks: Array) -> None:
        self._peaks, self._wait_ns = np.maximum(peaks, 5), round(SETTLING * structure.window_s * NS)
        self.event: Event | None = None
        self.before_hz: dict[int, float] = {}

    def observe(self, peaks: Array, time_ns: int) -> bool:
        """Whether a hop holds strong motion. One sensor among several may just have been knocked."""
        size = float(np.sort(peaks / self._peaks)[-2:][0])
        if size > STRONG:
            self.event = Event(time_ns, max(size, self.event.size if self.event else 0))
        return size > STRONG

    def findings(self, assessment: Assessment) -> list[Finding]:
        if self.event is None:
            self.before_hz |= {track: mode.frequency_hz for track, mode in assessment.modes.items()}
            return []
        if assessment.time_ns == self.event.time_ns:
            size = self.event.size
            summary = f"strong motion, as from an impact or an earthquake: {size:.0f} times the usual peak"
            return [Finding("event", "strong motion", "critical", summary)]
        if assessment.time_ns - self.event.time_ns < self._wait_ns or not assessment.modes:
            return []
        self.event = None
        moves = ", ".join(
            f"{self.before_hz[track]:.3f} to {mode.frequency_hz:.3f} Hz"
            for track, mode in assessment.modes.items()
            if track in self.before_hz
        )
        summary = f"after the strong motion the structure is {assessment.state}" + (
            f": {moves}" if moves else ""
        )
        return [
            Finding(
                "event",
                "before and after",
                "critical" if assessment.state == "damaged" else "warning",
                summary,
            )
        ]
