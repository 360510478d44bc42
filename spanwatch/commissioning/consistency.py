"""Refuses data that cannot all be of one healthy structure."""

from itertools import pairwise

import numpy as np

from spanwatch.commissioning.healthy import Row
from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.detector import Detector, Scorer
from spanwatch.detection.weather import unevenness
from spanwatch.errors import InputError
from spanwatch.modal.change import Change, measure, zeroed
from spanwatch.samples import Array
from spanwatch.sensors.wiring import find_repair

JUMP = 1.5  # the score of a step that no healthy period holds
MANY_ROWS = 12
MEDIAN_SIZE = 0.6745  # of a standard normal variable


def require_consistent(structure: Structure, baseline: Baseline, rows: list[Row]) -> None:
    """No sensor may have been rewired, and the modes may not jump between windows."""
    faults = [find_repair(row.observed, baseline.setup, structure.sensor_ids).faults for row in rows]
    for row, (own, following) in zip(rows, pairwise([*faults, faults[-1]]), strict=True):
        if own and following:
            raise InputError(f"inconsistent data in {row.source}: sensor {own[0].sensor}: {own[0].detail}")

    history, layout, many = baseline.history, baseline.layout, len(rows) > MANY_ROWS
    scorer = Scorer(layout, structure.renewal_s, structure.false_alarms_per_year)
    changes = [baseline.change(measure(row.observed, baseline.setup), row.observed.seconds) for row in rows]
    scores, reach = np.zeros(len(rows)), 3 if many else 1  # the median of three ignores one wild window
    steps = np.diff(history.values, axis=0)
    everywhere = _scatter(steps)
    for i in range(1, len(rows)):
        for j in range(i, min(i + 2, len(rows))):  # a window that spans the jump shows half of it, vaguely
            step = _median(history.values[j : j + reach]) - _median(history.values[max(i - reach, 0) : i])
            if np.isfinite(step).any():
                spread = (
                    np.diag(2 * baseline.bias_variance)
                    + unevenness(layout.shared_shift(step)) * layout.uneven
                )
                error = changes[i - 1].covariance + changes[j].covariance
                # A real structure differs between windows by more than their error. The other steps show it.
                usual = everywhere if many else _scatter(np.delete(steps, slice(i - 1, j), axis=0))
                spread += np.diag(np.maximum(usual - error.diagonal(), 0))
                scores[i] = max(scores[i], scorer.score(Change(step, error), spread)[0])
    if many:
        scores[[1, -2, -1]] = 0  # one window alone on its side
    if scores.max() > max(JUMP, 30 * np.quantile(scores, 0.4) * many):
        i = int(scores.argmax())
        raise InputError(
            f"inconsistent data: the modes jump in {rows[i].source}, in the window that begins after "
            f"{history.seconds[:i].sum():.0f} s or the next, as they do with damage. "
            "Choose a period on one side of that"
        )


def require_unchanged(structure: Structure, old: Baseline, new: Baseline) -> None:
    """Damage must not be learned as a new season."""
    detector = Detector(old.normal, old.layout, structure.renewal_s, structure.false_alarms_per_year)
    history, alarms = new.history, 0
    for value, seconds, temperatures in zip(
        history.values, history.seconds, history.temperatures, strict=True
    ):
        change = Change(value, new.normal.sampling / seconds, bias_variance=old.bias_variance)
        alarms += detector.update(change, temperatures, seconds).local > 1
    if alarms > 0.05 * len(history.values):
        raise InputError(
            f"inconsistent data: the present baseline finds damage in {alarms} of the {len(history.values)} "
            "new windows. After a repair or a change of sensors, make a new baseline instead"
        )


def _scatter(steps: Array) -> Array:
    """By entry, the variance of a step, from the median size of those given."""
    if not len(steps):
        return np.zeros(steps.shape[1])
    return zeroed(np.square(_median(np.abs(steps)) / MEDIAN_SIZE))


def _median(values: Array) -> Array:
    """By entry, of the windows that have it."""
    ordered, count = np.sort(values, axis=0), np.isfinite(values).sum(axis=0)
    median: Array = ordered[count // 2, np.arange(values.shape[1])]
    return median
