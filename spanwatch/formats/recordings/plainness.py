"""Refuses text that looks like a table with a column for each sensor, but is something else."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.cells import kind_of, split
from spanwatch.formats.recordings.channel import HEAD_ROWS, Channel
from spanwatch.formats.recordings.layout import Column, Layout
from spanwatch.formats.recordings.selection import is_counter, is_time

_TABLE_ROWS = 10  # a header may have a few rows of gains or limits, but more rows of numbers are a table
_FEWEST_TURNS = 4  # a remark or a state may come back once or twice, but a device keeps coming back
_MOST_DEVICES = 32  # as many as one RS-485 line carries; more values are something like a checksum
_LONGEST_CYCLE = 8  # a longer cycle of numbers is a counter, such as one of four bits
_FEWEST_ROWS = 100  # a mean square of this many values is known to about 15 %
_SMOOTHER = 0.6  # which puts this ratio of two of them some three standard errors below 1
_RUN_TOGETHER = re.compile(r"-?\d*\.\d+(e[+-]\d+)?-\d*\.\d+", re.IGNORECASE)


def refuse_fixed_width(lines: Sequence[str]) -> None:
    for number, line in enumerate(lines, 1):
        if not re.search(r"[^-+.\deE\s]", line) and (numbers := _RUN_TOGETHER.search(line)):
            raise InputError(
                f"line {number} has numbers that run together, {numbers[0]}, as fields of a fixed width do. "
                "Save it with a separator, and a line for each instant"
            )


def refuse_second_table(layout: Layout) -> None:
    def is_numbers(line: str) -> bool:
        kinds = set(map(kind_of, split(line, layout.separator))) - {"empty"}
        return bool(kinds) and "text" not in kinds

    first = 1
    for numbers, lines in groupby(layout.preamble, is_numbers):
        count = len(list(lines))
        if numbers and count >= _TABLE_ROWS:
            raise InputError(
                f"it holds more than one table: lines {first} to {first + count - 1} are unlike those from "
                f"line {len(layout.preamble) + 1} on. Split the file, or give --header-row to read the last"
            )
        first += count


def refuse_long_form(columns: Sequence[Column]) -> None:
    for position, column in enumerate(columns, 1):
        if _tells_sensors_apart(column):
            raise InputError(
                f"its rows belong to different sensors, by the column {column.label or position!r}. "
                "Give each sensor a column or a file of its own, or delete the column if it is no id"
            )


def _tells_sensors_apart(column: Column) -> bool:
    """Whether a few values take turns in a column, and either its name or their pattern says why."""
    cells, uses = column.cells, Counter(column.cells)
    fractional = column.kind == "number" and re.search(r"[.,]\d*[1-9]", " ".join(uses))
    if not 1 < len(uses) < len(cells) / 2 or column.kind == "stamp" or fractional:
        return False
    if labels.names_sensor(column.label):
        return True
    turns = len(list(groupby(cells))) / len(uses)
    if turns < _FEWEST_TURNS or min(uses.values()) < max(uses.values()) / 2:
        return False
    if column.kind == "text" or labels.words(column.label) == "id":
        return len(uses) <= _MOST_DEVICES
    in_order = cells[len(uses) :] == cells[: -len(uses)]
    return in_order and len(uses) <= _LONGEST_CYCLE and not labels.is_counter(column.label)


def refuse_wrapped(channels: Sequence[Channel]) -> None:
    """Columns are one signal if each value is nearer the one before it than the one above it."""
    signals = [c for c in channels if not (c.unusable or is_time(c) or is_counter(c))]
    if (width := len(signals)) < 2:
        return
    values = np.column_stack([signal.read(0, min(signal.length, HEAD_ROWS)) for signal in signals])
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < _FEWEST_ROWS:
        return
    along = np.diff(values.ravel()[width - 1 :]).reshape(-1, width)
    down = np.diff(values, axis=0)
    if np.all(np.sum(along**2, axis=0) < _SMOOTHER * np.sum(down**2, axis=0)):
        raise InputError(
            f"each line holds {width} consecutive samples of one signal, not {width} channels. "
            "Save it with one sample on each line or, if they are channels, name them and give --header-row"
        )
