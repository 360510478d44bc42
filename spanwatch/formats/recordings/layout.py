"""How a text table is laid out, judged from its first lines: separator, decimal mark, header and columns."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels

Kind = Literal["number", "stamp", "text", "empty"]
Row = list[str]

MISSING = (
    "",
    "-",
    "--",
    "?",
    "NaN",
    "nan",
    "NAN",
    "-nan",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "null",
    "NULL",
    "None",
)
SPACES = " "  # as a separator: any run of blanks

_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)
_MISTYPED_NUMBER = re.compile(r"[-+−–($€]?\d[\d.,'\s]*[-)%]?(\s*[^\d\s]\S{0,5})?")
_STAMP = re.compile(
    r"(\d{1,4}([-/.])(\d\d?|[a-z]{3})\2\d{1,4}|\d{8}(?=T))([T _]+\d[\d:.,]*)?( ?([ap]m|z|utc|[+-][\d:]+))?"
    r"|\d\d?:\d\d:\d\d([.,:]\d+)?( ?[ap]m)?",
    re.IGNORECASE,
)
_JUDGED_ROWS = 50


@dataclass(frozen=True)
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


def split(line: str, separator: str) -> Row:
    if separator == SPACES:  # a unit in brackets stays with its name
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+(?: [\[(][^\])]*[\])])?', line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def find_layout(lines: Sequence[str]) -> Layout:
    if any("\0" in line for line in lines[:5]):
        raise InputError("it is neither UTF-8 text nor a format known by its suffix. Save it as CSV (UTF-8)")
    last = [line for line in lines if re.search(r"\d", line)][-_JUDGED_ROWS:]
    separator = _separator(last, lines)
    body = [
        row for row in (split(line, separator) for line in last) if {"number", "stamp"} & {*map(_kind, row)}
    ]
    body = body[len(body) // 2 :]
    if not body:
        raise InputError("it has no rows of numbers")
    width = Counter(map(len, body)).most_common(1)[0][0]
    kinds = [_column_kind([row[i] for row in body if i < len(row)]) for i in range(width)]

    rows = [split(line, separator) for line in lines]
    first = _first_data_row(rows, kinds)
    names, units = _header(rows[:first], kinds, separator)
    data = [row for row in rows[first:] if len(row) >= width]
    columns = tuple(
        Column(names[i], units[i], kind, tuple(row[i] for row in data if row[i] not in MISSING))
        for i, kind in enumerate(kinds)
    )
    return Layout(separator, _decimal_mark(columns), lines[:first], columns)


def _kind(cell: str) -> Kind:
    if cell in MISSING:
        return "empty"
    if _NUMBER.fullmatch(cell):
        return "number"
    return "stamp" if _STAMP.fullmatch(cell) else "text"


def _column_kind(cells: Sequence[str]) -> Kind:
    """The commonest kind. Mistyped numbers count as numbers, so that they are refused and not ignored."""
    kinds: list[Kind] = [
        "number" if kind == "text" and _MISTYPED_NUMBER.fullmatch(cell) else kind
        for cell in cells
        if (kind := _kind(cell)) != "empty"
    ]
    return Counter(kinds).most_common(1)[0][0] if kinds else "empty"


def _separator(last: Sequence[str], lines: Sequence[str]) -> str:
    """The separator that leaves the least text unread as numbers and times."""

    def unread(separator: str) -> int:
        cells = (cell for line in last[len(last) // 2 :] for cell in split(line, separator))
        return sum(len(cell) + 1 for cell in cells if _column_kind([cell]) == "text" or ", " in cell)

    present = [s for s in _SEPARATORS if s == SPACES or sum(s in line for line in last) > len(last) / 2]
    if all(_NUMBER.fullmatch(line.strip()) for line in last[1:]) and any(
        re.match(r"\s*(-0,|.*,0\d)", line) for line in lines
    ):
        return SPACES  # one column with decimal commas, as no integer is written -0 or 05
    return min(present, key=unread)


def _first_data_row(rows: Sequence[Row], kinds: Sequence[Kind]) -> int:
    """The first row that, like most of the next few, is as wide as the table and begins as its rows do."""
    valued = [i for i, kind in enumerate(kinds) if kind in ("number", "stamp")]

    def is_data(row: Row) -> bool:
        if not valued or len(row) <= valued[-1]:
            return False
        filled = next((i for i in valued if row[i] not in MISSING), None)
        return any(row) if filled is None else _column_kind([row[filled]]) == kinds[filled]

    filled = [i for i, row in enumerate(rows) if any(row)]
    for k, i in enumerate(filled):
        following = [rows[j] for j in filled[k : k + 4]]
        begins = is_data(rows[i]) and 2 * sum(map(is_data, following)) > len(following)
        if begins and not _is_header(rows[i], following[1:], kinds):
            return i
    raise InputError("it has no table of numbers: its rows differ in their number of columns")


def _is_header(row: Row, below: Sequence[Row], kinds: Sequence[Kind]) -> bool:
    """Whether a row that begins like data names the columns, as `0,1,2` and `1X,1Y,2X` do."""
    cells = row if row[0] else row[1:]
    if not below or not cells:
        return False
    if all(_kind(cell) == "text" for cell in cells):
        return any(_kind(cell) == "number" for cell in below[0])
    counts = any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))
    return counts and len(kinds) > 1 and all(re.search(r"[.,]", cell) for cell in below[0][-len(cells) :])


def _header(above: Sequence[Row], kinds: Sequence[Kind], separator: str) -> tuple[Row, Row]:
    """The names and the units in the rows above the data, or blanks."""
    width = len(kinds)
    needed = max(i for i, kind in enumerate(kinds) if kind != "empty") + 1
    blank = [""] * width
    candidates, units = [], blank
    for number, row in reversed(list(enumerate(above, 1))):
        row = [row[0].lstrip("#% "), *row[1:]] if row else row
        if separator == SPACES:
            row = [cell for cell in row if cell]
            if len(row) == width - 1 and kinds[:2] == ["stamp", "stamp"]:
                row = ["date", *row]
        cells = [cell for cell in row if cell]
        worded = [cell for cell in cells if _kind(cell) != "number"]
        if not worded:
            continue
        if len(row) < needed or any(row[width:]):
            if separator != SPACES and not candidates and len(cells) == len(worded) > 1:
                raise InputError(
                    f"line {number} has {len(cells)} names, but the rows below have {needed} values. "
                    "Give each column a name, and write numbers with a decimal point and no other marks"
                )
            continue
        row = (row + blank)[:width]
        bare = [cell.strip("[]()") for cell in row]
        if sum(map(labels.is_unit, bare)) > len(cells) / 2:
            units = bare
        elif len(cells) >= needed / 2:
            named = len(worded) > len(cells) / 2 or labels.is_time(*labels.split_label(row[0]))
            if named and not any(_kind(cell) == "stamp" for cell in cells):
                candidates.append(row)
    distinct = (row for row in candidates if len(set(filter(None, row))) >= max(needed - 1, min(needed, 2)))
    return next(distinct, candidates[0] if candidates else blank), units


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
