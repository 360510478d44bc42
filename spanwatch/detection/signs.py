"""What the signs of a change say without a structural model: a loss of stiffness raises no frequency."""

import numpy as np

from spanwatch.detection.detector import Detector, Evidence
from spanwatch.detection.weather import UNEVEN_SHIFT
from spanwatch.modal.change import Layout, zeroed
from spanwatch.samples import Array

SIGNIFICANT = 3.0  # standard deviations
# Cold alone lifts modes above the rest by less than this, and then hardly moves the shapes. The further they
# are lifted beyond it, the more has stiffened in one place, as at the bearings, and the more the shapes move.
LIFT = 0.01
GOOD_FIT = 0.5  # the score that a right explanation leaves, with a margin: sound windows have up to 0.3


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
    # Stiffening lifts some modes above the rest. A loss in the cold leaves some below them instead.
    rises = settled.value[: layout.modes]
    lift = np.sqrt(2 * np.nanmean(np.square(np.maximum(rises - np.nanmedian(rises), 0))))
    allowed = lift**2 * (np.diag(layout.uniform) + (lift / LIFT) ** 2 * layout.reshaping)
    allowed += detector.environment.restlessness(layout, expectation.shift)
    return bool(lift > 2 * LIFT) or detector.alarm.score(settled, expectation.spread + allowed)[0] < GOOD_FIT


def sure_fall(evidence: Evidence, layout: Layout) -> float:
    """The greatest fall of a frequency that neither its error nor the weather can have made."""
    settled, expectation, modes = evidence.settled, evidence.expectation, layout.modes
    sd = np.sqrt(settled.covariance.diagonal() + expectation.spread.diagonal())[:modes]
    weather = max(expectation.shift, 0 if expectation.by_temperature else -UNEVEN_SHIFT)
    return float(np.nanmax(weather - settled.value[:modes] - sd, initial=0))
