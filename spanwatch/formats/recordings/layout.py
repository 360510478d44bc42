"""How a text table is laid out, judged from its first lines: separator, decimal mark, header and columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.cells import (
    MISSING,
    SEPARATORS,
    Kind,
    Row,
    commonest_kind,
    find_separator,
    kind_of,
    split,
)
from spanwatch.formats.recordings.header import find_header
from spanwatch.formats.recordings.options import ReadOptions

_JUDGED_ROWS = 25
_REMEDY = "If it is one table, give --separator and --header-row"
_REMARKS = re.compile(r"(comment|note|remark|event|marker)s?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Column:
    label: str  # empty without a header
    unit: str
    kind: Kind
    cells: tuple[str, ...]  # the first that are not empty


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    preamble: Sequence[str]  # every line above the data
    columns: tuple[Column, ...]


def find_layout(lines: Sequence[str], options: ReadOptions, skipped: int = 0) -> Layout:
    """The table begins below the header row, and below the first `skipped` lines."""
    skipped = max(skipped, options.header_row or 0)
    separator = options.separator or _separator(lines[skipped:])
    rows = [split(line, separator) if i >= skipped else [] for i, line in enumerate(lines)]
    numeric = (row for row in reversed(rows) if any(kind_of(cell) in ("number", "stamp") for cell in row))
    body = list(islice(numeric, 2 * _JUDGED_ROWS))
    if not body:
        raise InputError(f"it has no rows of numbers, with {separator!r} as the separator. {_REMEDY}")
    body = body[: (len(body) + 1) // 2]  # in a short file, the upper half may be preamble
    width = Counter(map(len, body)).most_common(1)[0][0]
    kinds = [commonest_kind([row[i] for row in body if i < len(row)]) for i in range(width)]

    first = _first_data_row(rows, kinds)
    data = rows[first:]
    for line in lines[max(first - 2, 0) : first]:  # some loggers leave out the empty cells that end a row
        above = split(line, separator)
        if above and (_REMARKS.fullmatch(above[-1]) or len(above) == max(map(len, data))):
            kinds += ["empty"] * (len(above) - len(kinds))
    names, units = find_header(lines[:first], kinds, separator, options.header_row)
    columns = []
    for i, kind in enumerate(kinds):
        cells = tuple(row[i] for row in data if i < len(row) and row[i] not in MISSING)
        columns.append(Column(names[i], units[i], commonest_kind(cells) if kind == "empty" else kind, cells))
    return Layout(separator, _decimal_mark(columns), lines[:first], tuple(columns))


def _separator(lines: Sequence[str]) -> str:
    """That of the rows, or of a header such as `time,X,Y` above rows that hold nothing but the time."""
    separator = find_separator(lines)
    if lines and separator not in lines[-1]:
        for other in SEPARATORS[:-1]:
            if len(names := split(lines[0], other)) > 1 and labels.is_time(*labels.split_label(names[0])):
                return other
    return separator


def _first_data_row(rows: Sequence[Row], kinds: Sequence[Kind]) -> int:
    """The first row that, like most of the next few, is as wide as the table and begins as its rows do."""
    valued = [i for i, kind in enumerate(kinds) if kind in ("number", "stamp")]

    def is_data(row: Row) -> bool:
        if not valued or len(row) <= valued[-1]:
            return False
        cells = [(row[i], kinds[i]) for i in valued if row[i] not in MISSING]
        fits = [commonest_kind([cell]) == kind for cell, kind in cells]
        # A row whose first value is spoilt is still data, to be refused rather than skipped.
        return (
            not fits or fits[0] or (len(fits) > 1 and all(fits[1:]) and bool(re.search(r"\d", cells[0][0])))
        )

    filled = [i for i, row in enumerate(rows) if any(row)]
    for k, i in enumerate(filled):
        following = [rows[j] for j in filled[k : k + 4]]
        begins = is_data(rows[i]) and 2 * sum(map(is_data, following)) > len(following)
        if begins and not _is_header(rows[i], following[1:], kinds):
            return i
    raise InputError(f"it has no table of numbers: its rows differ in their number of columns. {_REMEDY}")


def _is_header(row: Row, below: Sequence[Row], kinds: Sequence[Kind]) -> bool:
    """Whether a row that begins like data names the columns, as `0,1,2` and `1X,1Y,2X` do."""
    cells = row if row[0] else row[1:]
    if not below or not cells:
        return False
    if all(kind_of(cell) == "text" for cell in cells):
        return any(kind_of(cell) == "number" for cell in below[0])
    counts = any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))
    return counts and len(kinds) > 1 and all(re.search(r"[.,]", cell) for cell in below[0][-len(cells) :])


def _decimal_mark(columns: Sequence[Column]) -> str:
    numbers = [column.cells for column in columns if column.kind == "number"]
    mark = max(".,", key=lambda mark: sum(mark in "".join(cells) for cells in numbers))
    for cells in numbers:
        marked = [cell for cell in cells if mark in cell]
        hundreds = [cell for cell in cells if re.fullmatch(r"-?\d{3}", cell)]
        if marked and hundreds and all(re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in marked):
            raise InputError(
                f"the {mark!r} in {marked[0]} may be a decimal mark or, beside {hundreds[0]}, "
                "separate thousands. Save the numbers without thousands separators"
            )
    return mark
