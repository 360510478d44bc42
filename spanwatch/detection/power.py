"""Whether a window could have shown a critical loss wherever the baseline could: the power of its test."""

import numpy as np

from spanwatch.detection.baseline import Baseline
from spanwatch.detection.detector import Detector
from spanwatch.modal.change import Change
from spanwatch.samples import Array

SURE = 1.4  # the expected score at which about nine windows in ten raise the alert
LEAST_SHARE = 1 / 3  # of the baseline's expected score; traffic moves a sound window's by less


class Power:
    def __init__(
        self, detector: Detector, baseline: Baseline, seconds: float, losses: Array, needed: float
    ) -> None:
        """`losses` are the changes that critical losses make, of which the share `needed` must show."""
        layout, self._scorer, self._needed = baseline.layout, detector.alarm, needed
        nothing = np.append(np.zeros(layout.modes), 0 * baseline.setup.shapes)
        usual = Change(nothing, baseline.normal.sampling / seconds)
        scores = self._scorer.expected(usual, baseline.usual_error(seconds) - usual.covariance, losses)
        self._losses = losses[scores >= SURE]
        self._least = np.minimum(LEAST_SHARE * scores[scores >= SURE], SURE / detector.aimed_gain)

    def suffices(self, change: Change, spread: Array) -> bool:
        if not len(self._losses):
            return True
        return bool(
            np.mean(self._scorer.expected(change, spread, self._losses) >= self._least) >= self._needed
        )
