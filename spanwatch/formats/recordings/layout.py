"""How a text table is laid out, judged from its first lines: separator, decimal mark, header and columns."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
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
_NUMBER = re.compile(r"[+-]?(\d+\.?|\d*[.,]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)
_MISTYPED_NUMBER = re.compile(r"[-+−–($€]?\d[\d.,'\s]*[-)%]?(\s*[^\d\s,;][^\s,;]{0,5})?")
_STAMP = re.compile(
    r"(\d{1,4}([-/.])(\d\d?|[a-z]{3})\2\d{1,4}|\d{8}(?=T))([T _]+\d[\d:.,]*)?( ?([ap]m|z|utc|[+-][\d:]+))?"
    r"|\d\d?:\d\d:\d\d([.,:]\d+)?( ?[ap]m)?",
    re.IGNORECASE,
)
_JUDGED_ROWS = 25
_JUDGED_CHARACTERS = 400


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
    separator = find_separator(lines)
    rows = [split(line, separator) for line in lines]
    numeric = (row for row in reversed(rows) if any(_kind(cell) in ("number", "stamp") for cell in row))
    body = list(islice(numeric, 2 * _JUDGED_ROWS))
    if not body:
        raise InputError("it has no rows of numbers")
    body = body[: (len(body) + 1) // 2]  # in a short file, the upper half may be preamble
    width = Counter(map(len, body)).most_common(1)[0][0]
    kinds = [_column_kind([row[i] for row in body if i < len(row)]) for i in range(width)]

    first = _first_data_row(rows, kinds)
    names, units = _header(rows[:first], kinds, separator)
    data = [row for row in rows[first:] if len(row) >= width]
    columns = []
    for i, kind in enumerate(kinds):
        cells = tuple(row[i] for row in data if row[i] not in MISSING)
        columns.append(Column(names[i], units[i], _column_kind(cells) if kind == "empty" else kind, cells))
    return Layout(separator, _decimal_mark(columns), lines[:first], tuple(columns))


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
    if not kinds:
        return "number" if any(cells) else "empty"  # a column of NaN is a sensor that gave nothing
    return Counter(kinds).most_common(1)[0][0]


def find_separator(lines: Sequence[str]) -> str:
    """The separator that leaves the least of the last lines unread as numbers and times."""
    last = [line[:_JUDGED_CHARACTERS] for line in lines[-4 * _JUDGED_ROWS :] if re.search(r"\d", line)]
    last = last[len(last) // 2 :][-_JUDGED_ROWS:]

    def unread(separator: str) -> tuple[int, int]:
        cells = [cell for line in last for cell in split(line, separator) if _kind(cell) == "text"]
        return sum(len(cell) + 1 for cell in cells if not _MISTYPED_NUMBER.fullmatch(cell)), len(cells)

    # `1,5` is two integers, unless the file also has -0,5 or 1,05: no integer is written like that.
    if all(_NUMBER.fullmatch(line.strip()) for line in last) and (
        "," not in "".join(last) or any(re.match(r"\s*(-0,|-?\d+,0\d)", line) for line in lines)
    ):
        return ";"  # one column
    present = (s for s in _SEPARATORS if s == SPACES or sum(s in line for line in last) > len(last) / 2)
    return min(present, key=unread)


def _first_data_row(rows: Sequence[Row], kinds: Sequence[Kind]) -> int:
    """The first row that, like most of the next few, is as wide as the table and begins as its rows do."""
    valued = [i for i, kind in enumerate(kinds) if kind in ("number", "stamp")]

    def is_data(row: Row) -> bool:
        if not valued or len(row) <= valued[-1]:
            return False
        cells = [(row[i], kinds[i]) for i in valued if row[i] not in MISSING]
        fits = [_column_kind([cell]) == kind for cell, kind in cells]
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
    units = blank = [""] * width
    candidates: list[Row] = []
    for number, row in reversed(list(enumerate(above, 1))):
        row = [cell.lstrip("#% ") for cell in row[:1]] + row[1:]
        cells = [cell for cell in row if cell]
        if separator == SPACES:
            one_name_for_date_and_time = len(cells) == width - 1 and kinds[:2] == ["stamp", "stamp"]
            row = ["date", *cells] if one_name_for_date_and_time else cells
        worded = [cell for cell in cells if _kind(cell) != "number"]
        if len(row) < needed or any(row[width:]):
            if separator != SPACES and not candidates and len(cells) == len(worded) > 1:
                raise InputError(
                    f"line {number} has {len(cells)} names, but the rows below have {needed} values. "
                    "Give each column a name, and write numbers with a decimal point and no other marks"
                )
            continue
        row = (row + blank)[:width]
        if _are_units(cells):
            units = [cell.strip("[]()") for cell in row]
        elif (
            len(cells) >= needed / 2
            and (len(worded) > len(cells) / 2 or labels.is_time(*labels.split_label(row[0])))
            and not any(_kind(cell) == "stamp" for cell in cells)
        ):
            candidates.append(row)
    # Rows of groups or of processing, which may lie on either side of the names, repeat themselves.
    distinct = (row for row in candidates if len(set(filter(None, row))) >= max(needed - 1, min(needed, 2)))
    return next(distinct, candidates[0] if candidates else blank), units


def _are_units(cells: Row) -> bool:
    letters = all(re.fullmatch(r"[A-Z]", cell) for cell in cells) and len(set(cells)) == len(cells)
    return not letters and sum(labels.is_unit(cell.strip("[]()")) for cell in cells) > len(cells) / 2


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
