"""The change detector on a table of frequencies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spanwatch.detection.detector import RELEASE, Detector
from spanwatch.detection.history import History
from spanwatch.detection.normal import learn_normal
from spanwatch.detection.thermometry import Thermometry
from spanwatch.errors import InputError
from spanwatch.modal.change import Change, Layout
from spanwatch.samples import NS, Array, Scalar

MIN_ROWS = 30
ROW_S = 3600  # assumed where a table has no times


@dataclass(frozen=True)
class Row:
    row: int
    score: float
    alert: bool


def trend(
    frequencies: Array,
    temperatures: Array,
    time_ns: Array | None,
    learn: int,
    false_alarms_per_year: float = 0.02,
) -> Iterator[Row]:
    """Learn from the first `learn` rows, and score them all. An alert takes two rows in succession."""
    count, modes = frequencies.shape
    frequencies = np.where(frequencies > 0, frequencies, np.nan)  # loggers write 0 for a missed mode
    if not MIN_ROWS <= learn <= count:
        raise InputError(f"--learn must be from {MIN_ROWS} to the table's {count} rows, not {learn}")
    if not modes or (np.isfinite(frequencies[:learn]).sum(axis=0) < MIN_ROWS / 2).any():
        raise InputError(
            f"each frequency column needs at least {MIN_ROWS // 2} values in the first {learn} rows"
        )
    time_ns = np.arange(count) * ROW_S * NS if time_ns is None else time_ns
    if (backwards := np.flatnonzero(np.diff(time_ns) <= 0)).size:
        raise InputError(f"row {backwards[0] + 2} is not later than the one before: sort the table by time")

    row_s, reference = float(np.median(np.diff(time_ns))) / NS, np.nanmedian(frequencies[:learn], axis=0)
    values = np.log(frequencies / reference)
    history = History.of(time_ns.tolist(), np.full(count, row_s), values, _lagged(temperatures, time_ns))
    measured = np.isfinite(values).any(axis=1)
    steps = [np.abs(np.diff(column[np.isfinite(column)])) for column in values[:learn].T]
    noise = np.diag([(np.median(step) / 0.6745) ** 2 / 2 for step in steps])  # from row to row, robustly

    layout = Layout(reference, np.zeros(modes), np.zeros((modes, 0)))
    normal = learn_normal(history.rows(np.flatnonzero(measured[:learn])), noise * row_s, layout)
    detector = Detector(normal, layout, row_s, false_alarms_per_year)
    score, alert = 0.0, False
    for i in range(count):
        if measured[i]:
            earlier, drivers = score, normal.environment.drivers(history.temperatures[i])
            score = detector.update(Change(values[i], noise), drivers, row_s, alert).total
            alert = score > RELEASE if alert else min(earlier, score) > 1
        yield Row(i + 1, score, alert)


def _lagged(temperatures: Array, time_ns: Array) -> list[dict[str, Array]]:
    thermometry, rows = Thermometry(), []
    for at_ns, readings in zip(time_ns.tolist(), temperatures.tolist(), strict=True):
        for column, celsius in enumerate(readings):
            thermometry.add(Scalar(str(column), "temperature", at_ns, celsius))
        thermometry.advance(at_ns)
        rows.append(thermometry.lagged())
    return rows
