"""What the signs of a change say without a structural model: a loss of stiffness raises no frequency."""

import numpy as np

from spanwatch.detection.detector import Detector, Evidence
from spanwatch.detection.weather import UNEVEN_SHIFT
from spanwatch.modal.change import Layout, zeroed
from spanwatch.samples import Array

SIGNIFICANT = 3.0  # standard deviations
# Stiffening is spread wide, as by bearings or a frozen surfacing, and so moves the shapes about as little as
# it moves the frequencies against each other. A local loss moves them several times as much.
SHAPE_PER_SPREAD = 1.0


def standard_scores(evidence: Evidence, layout: Layout) -> Array:
    """Each entry's residual in standard deviations, in the weather that is foreseen; 0 if not measured."""
    settled, variance = evidence.settled, evidence.expectation.foreseen.diagonal() + layout.floor.diagonal()
    return zeroed(settled.value / np.sqrt(settled.covariance.diagonal() + variance))


def has_risen(evidence: Evidence, layout: Layout) -> bool:
    """Whether the frequencies have risen on the whole, and none has surely fallen."""
    scores = standard_scores(evidence, layout)[: layout.modes]
    return bool(evidence.expectation.shift > 0 and scores.min() > -SIGNIFICANT)


def has_only_stiffened(evidence: Evidence, detector: Detector) -> bool:
    """Whether they have risen, and the shapes have moved no more than goes with that."""
    layout, settled, expectation = detector.layout, evidence.settled, evidence.expectation
    if not has_risen(evidence, layout):
        return False
    spread = np.nanstd(settled.value[: layout.modes])
    allowed = spread**2 * (np.diag(layout.uniform) + SHAPE_PER_SPREAD**2 * layout.reshaping)
    allowed += detector.environment.restlessness(layout, expectation.shift)
    return detector.alarm.score(settled, expectation.spread + allowed)[0] <= 1


def sure_fall(evidence: Evidence, layout: Layout) -> float:
    """The greatest fall of a frequency that neither its error nor the weather can have made."""
    settled, expectation, modes = evidence.settled, evidence.expectation, layout.modes
    sd = np.sqrt(settled.covariance.diagonal() + expectation.spread.diagonal())[:modes]
    weather = max(expectation.shift, 0 if expectation.by_temperature else -UNEVEN_SHIFT)
    return float(np.nanmax(weather - settled.value[:modes] - sd, initial=0))
