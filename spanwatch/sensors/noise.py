"""Sensors that have become much louder than the others."""

from collections.abc import Iterable, Sequence
from statistics import median

import numpy as np

from spanwatch.modal.results import Fault
from spanwatch.samples import Array
from spanwatch.sensors.suspicion import INFERRED

NOISY = np.log(4)  # traffic moves one sensor's level against the others' by far less than this


def noisy(excess: Array, working: Array, names: Sequence[str], explained: Iterable[Fault]) -> list[Fault]:
    """`excess` is each sensor's log level against the others', less the baseline's.

    Only the `working` sensors are compared, and it takes three to tell which one has changed.
    """
    if np.count_nonzero(working) < 3:
        return []
    excess = (excess - median(excess[working].tolist())) * working
    named = {fault.sensor for fault in explained if fault.kind in INFERRED}
    return [
        Fault(names[i], "noise", f"it is {np.exp(excess[i]):.0f} times as loud as it was")
        for i in np.flatnonzero(excess > NOISY).tolist()
        if names[i] not in named
    ]
