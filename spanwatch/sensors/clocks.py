"""Sensors whose clocks are far off. That is corrected, but a clock that runs free will go on to fail."""

from collections.abc import Sequence

import numpy as np

from spanwatch.modal.results import Fault
from spanwatch.samples import Array

NOTABLE_S = 0.01  # NTP on a local network does ten times better


def skewed(offsets_s: Array | None, working: Array, names: Sequence[str]) -> list[Fault]:
    if offsets_s is None:
        return []
    offsets_s = (offsets_s - np.sort(offsets_s[working])[working.sum() // 2]) * working
    return [
        Fault(names[i], "skew", f"its clock is off by {1000 * offsets_s[i]:+.0f} ms, which is corrected")
        for i in np.flatnonzero(np.abs(offsets_s) > NOTABLE_S).tolist()
    ]
