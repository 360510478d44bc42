"""What a queue on one side of the deck does to the modes, judged from the measured shapes alone."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import linear_sum_assignment

from spanwatch.config import Sensor
from spanwatch.detection.baseline import Baseline
from spanwatch.models.scan import SEVERITIES, Scan
from spanwatch.structures.model import Site, SiteKind
from spanwatch.structures.pairing import Reference
from spanwatch.structures.twin import measured_modes

LANES_ERROR = 0.2  # the sensors stand for the whole deck only roughly


def tabulate_lanes(sensors: Sequence[Sensor], baseline: Baseline) -> Scan | None:
    """None where the sensors lie along one line, and see every such queue as an even fall."""
    x_m, y_m, vertical = np.array([(s.x_m, s.y_m, s.direction == "vertical") for s in sensors]).T
    if not vertical.any() or not (width_m := np.ptp(y_m[vertical > 0])):
        return None
    measured, count = measured_modes(baseline), baseline.layout.modes
    unit = measured.shapes / np.linalg.norm(measured.shapes, axis=1, keepdims=True)
    reference = Reference(measured, np.arange(count), measured.shapes)
    even = np.diag(np.square(unit) @ vertical)
    lopsided = unit * (vertical * 2 * (y_m - y_m[vertical > 0].mean()) / width_m) @ unit.T
    changes = []
    for side in (-1, 1):
        for share in SEVERITIES[SiteKind.ADDED_MASS]:
            squares, mixtures = eigh(
                np.diag(measured.hz**2), np.eye(count) + share * (even + side * lopsided)
            )
            same = linear_sum_assignment(np.abs(mixtures), maximize=True)[1]
            changes.append(reference.changes(np.sqrt(squares[same]), mixtures[:, same].T @ unit))
    site = Site(SiteKind.ADDED_MASS, "", float(x_m.min()), float(x_m.max()))
    return Scan((site, site), 0, np.reshape(changes, (2, -1, baseline.layout.size)), np.zeros((2, 0)))
