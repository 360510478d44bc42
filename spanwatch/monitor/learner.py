"""A structure that has no baseline yet: its modes are found and followed, and nothing is judged."""

from collections import deque

from spanwatch.config import Structure
from spanwatch.detection.thermometry import Thermometry
from spanwatch.modal.discovery import discover, new_window
from spanwatch.modal.window import Window
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import NS, Hop
from spanwatch.sensors.suspicion import maintenance


class Learner:
    def __init__(self, structure: Structure) -> None:
        self._structure, self.thermometry = structure, Thermometry()
        self.hops: deque[Hop] = deque(maxlen=structure.window_hops)
        self._window: Window | None = None
        self._search_ns = 0  # when to search for modes afresh, unless some are seen before

    def push(self, hop: Hop) -> bool:
        self.hops.append(hop)
        self.thermometry.advance(hop.end_ns)
        if self._window:
            self._window.push(hop.number, hop.values)
        return False

    def assess(self, time_ns: int) -> Assessment:
        structure, patience_ns = self._structure, round(self._structure.window_s * NS)
        if time_ns >= self._search_ns and not (self._window and self._window.identify()):
            self._window, self._search_ns = self._search(), time_ns + patience_ns
        faults = self._window.faults(structure.sensor_ids) if self._window else []
        observed = self._window and self._window.identify()
        if self._window and observed:
            self._window.follow(observed)
            self._search_ns = time_ns + patience_ns
        return Assessment(
            structure.name,
            time_ns,
            "learning",
            None if observed else "no modes are found",
            temperature_c=self.thermometry.celsius,
            modes=observed.described() if observed else {},
            faults=tuple(faults),
            findings=tuple(maintenance(faults, ())),
        )

    def _search(self) -> Window | None:
        if (setup := discover(self._structure, self.hops)) is None:
            return None
        window = new_window(self._structure, setup)
        for hop in self.hops:
            window.push(hop.number, hop.values)
        return window
