"""Notices a sudden change, of the structure or of a sensor, so that the window can let go of the past.

A window that spans a step describes neither side of it. The newest data is therefore identified on its own
now and then, and a difference from the window before it must show again in data that is newer still.
"""

from dataclasses import dataclass, field

import numpy as np

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.scoring import Scorer
from spanwatch.modal.change import Change, measure
from spanwatch.modal.window import Window, WindowModes

RECENT = 1 / 16  # of a window
WEATHER_SHIFT = 0.001  # the spread of the shift that all frequencies share, within a window


@dataclass
class Lookback:
    """What the search for a step carries from hop to hop."""

    earlier: list[tuple[int, Change]] = field(default_factory=list)  # whole windows, by their last hop
    suspected: int | None = None  # the first hop after a step was seen


class StepWatch:
    def __init__(self, structure: Structure, baseline: Baseline, window: Window, lookback: Lookback) -> None:
        self._baseline, self._window, self._lookback = baseline, window, lookback
        self._scorer = Scorer(baseline.layout, structure.window_s, structure.false_alarms_per_year)
        groups = structure.window_hops / window.group_hops
        self._stride = window.group_hops * max(round(RECENT * groups / 2), 1)

    def look(self) -> int | None:
        """Call after each hop. Returns the first hop after a step, once that is certain."""
        window, past = self._window, self._lookback
        first = window.last + 1 - 2 * self._stride
        if first % self._stride or first < window.first:
            return None
        before = next((change for last, change in past.earlier if window.first <= last < first), None)
        if past.suspected is None:
            if before and self._differs(before, window.identify(first)):
                past.suspected, past.earlier = window.last + 1, [(first - 1, before)]
            elif whole := window.identify():
                past.earlier = [*past.earlier[-3:], (window.last, self._change(whole))]
        elif first >= past.suspected:
            step, past.suspected = past.suspected, None
            if before and self._differs(before, window.identify(step)):
                return step
        return None

    def _change(self, observed: WindowModes) -> Change:
        change = self._baseline.change(measure(observed, self._window.setup), observed.seconds)
        return Change(change.value, change.covariance)

    def _differs(self, before: Change, observed: WindowModes | None) -> bool:
        if observed is None:
            return False
        now, layout = self._change(observed), self._baseline.layout
        step = Change(now.value - before.value, now.covariance + before.covariance)
        if np.isnan(step.value[: layout.modes]).all():
            return False
        weather = WEATHER_SHIFT**2 * np.outer(layout.uniform, layout.uniform)
        return self._scorer.score(step, weather, gains=False)[1] > 1
