"""Notices a thermometer that sticks or jumps as it never did in the baseline.

That alone is no fault, since the weather has its surprises. It decides whom a tracker blames for a departure.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spanwatch.analyses.course import ROW_S
from spanwatch.samples import DAY_S, NS, Array

STILL_C = 0.02  # from one row to the next: less than the noise and the resolution of usual thermometers
BEYOND = 1.5  # times the most that the baseline has seen
LEAST_STILL_S = 3600
LEAST_JUMP_C = 2.0  # in a row: more than the air warms on a clear morning
FARTHEST_ROWS_S = 4500  # hourly readings with some jitter; across a longer gap the weather may do anything
AFTERMATH_S = DAY_S  # for which the lagged temperatures go on showing a jump, or the end of a stillness


class Bounds(NamedTuple):
    """What is unheard of in one thermometer."""

    still_s: float
    jump_c: float

    @staticmethod
    def of(time_ns: Array, celsius: Array) -> Bounds:
        gaps_s, changes = np.diff(time_ns) / NS, np.abs(np.diff(celsius))
        known = (gaps_s < FARTHEST_ROWS_S) & np.isfinite(changes)
        still = known & (changes < STILL_C)
        longest_s = np.bincount(np.cumsum(~still), gaps_s * still).max(initial=0)
        return Bounds(
            max(BEYOND * float(longest_s), LEAST_STILL_S),
            max(BEYOND * float(changes[known].max(initial=0)), LEAST_JUMP_C),
        )


@dataclass
class Conduct:
    """Of one thermometer, as one tracker has seen it."""

    time_ns: int = 0  # of the last row
    celsius: float = 0.0
    still_s: float = 0.0
    odd_ns: int | None = None  # when it last was stuck, or jumped
    blamed_ns: int | None = None  # since when it is left out

    def take(self, time_ns: int, celsius: float, bounds: Bounds) -> None:
        gap_s, change = (time_ns - self.time_ns) / NS, abs(celsius - self.celsius)
        if np.isnan(celsius) or abs(gap_s) < 0.9 * ROW_S:
            return
        is_next = 0 < gap_s < FARTHEST_ROWS_S
        self.still_s = self.still_s + gap_s if is_next and change < STILL_C else 0.0
        if self.is_stuck(bounds) or (is_next and change > bounds.jump_c):
            self.odd_ns = time_ns
        self.time_ns, self.celsius = time_ns, celsius

    def is_stuck(self, bounds: Bounds) -> bool:
        return self.still_s >= bounds.still_s

    def is_suspect(self, time_ns: int) -> bool:
        return self.odd_ns is not None and abs(time_ns - self.odd_ns) < AFTERMATH_S * NS
