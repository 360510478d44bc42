"""Faults that are only inferred from the modes are reported once they have lasted."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spanwatch.config import Structure
from spanwatch.modal.results import Fault, FaultKind

INFERRED: set[FaultKind] = {"gain", "polarity", "swap", "skew", "noise", "inconsistent"}
LASTING = 1 / 8  # of a window: damage that is filling the window can look like a sensor's fault for less


@dataclass
class Suspicion:
    held_s: dict[str, float] = field(default_factory=dict)  # how long each sensor has been suspected

    def confirmed(self, faults: Sequence[Fault], fresh_s: float, structure: Structure) -> tuple[Fault, ...]:
        """Those of a window's `faults` that are to be reported, given `fresh_s` seconds of new data."""
        needed_s = dict.fromkeys(INFERRED, structure.lasting_s(LASTING * structure.window_s))
        needed_s["dead"] = structure.lasting_s(0)  # a node may miss one burst
        suspects = {fault.sensor for fault in faults if fault.kind in needed_s}
        self.held_s = {sensor: self.held_s.get(sensor, 0) + fresh_s for sensor in suspects}
        return tuple(f for f in faults if f.kind not in needed_s or self.held_s[f.sensor] >= needed_s[f.kind])
