"""Sensor faults that last, as findings for whoever maintains the sensors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from spanwatch.modal.results import Fault
from spanwatch.monitor.assessment import Finding
from spanwatch.samples import Array

# Faults that show in the modes, and not in the samples.
INFERRED = {"gain", "polarity", "swap", "skew", "noise", "inconsistent"}
LASTING = 1 / 8  # of a window: damage that is filling the window can look like a sensor's fault for less
NOISY = np.log(4)


@dataclass
class Suspicion:
    held_s: dict[str, float] = field(default_factory=dict)  # how long each sensor has been suspected

    def confirmed(self, faults: Sequence[Fault], fresh_s: float, window_s: float) -> tuple[Fault, ...]:
        suspects = {fault.sensor for fault in faults if fault.kind in INFERRED}
        self.held_s = {sensor: self.held_s.get(sensor, 0) + fresh_s for sensor in suspects}
        return tuple(
            f for f in faults if f.kind not in INFERRED or self.held_s[f.sensor] >= LASTING * window_s
        )


def noisy(excess: Array, names: Sequence[str], explained: Iterable[Fault]) -> list[Fault]:
    """`excess` is each sensor's level against the others', less the baseline's."""
    named = {fault.sensor for fault in explained if fault.kind in INFERRED}
    return [
        Fault(names[i], "noise", f"it is {np.exp(excess[i]):.0f} times as loud as it was")
        for i in np.flatnonzero(excess > NOISY).tolist()
        if names[i] not in named
    ]


def maintenance(faults: Iterable[Fault], unseen: Sequence[str]) -> list[Finding]:
    """`unseen` names the zones in which damage can no longer be sized."""
    loss = f"; damage in {', '.join(unseen)} can no longer be sized" if unseen else ""
    return [
        Finding("sensor", fault.sensor, "warning", f"sensor {fault.sensor}: {fault.detail}{loss}")
        for fault in faults
        if fault.kind in INFERRED or fault.kind == "dead"
    ]
