"""The names and units of a text table's columns, among the lines above its data."""

import re
from collections.abc import Sequence

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.cells import SPACES, Kind, Row, kind_of, split

# Between blanks, a name is a word with its unit, or words up to a wide space, or words up to a unit.
_NAMES_BETWEEN_SPACES = (r'"[^"]*"|\S+(?: [\[(][^\])]*[\])])?', r"\S+(?: \S+)*", r"\S.*?[\])]")


def find_header(above: Sequence[str], kinds: Sequence[Kind], separator: str) -> tuple[Row, Row]:
    """The names and the units, which are blank where the file has none."""
    width = len(kinds)
    needed = max(i for i, kind in enumerate(kinds) if kind != "empty") + 1
    blank = [""] * width
    fitting: list[Row] = []  # nearest to the data first
    for number, line in reversed(list(enumerate(above, 1))):
        row = _cells(line, kinds, separator)
        if len(row) >= needed and not any(row[width:]):
            fitting.append((row + blank)[:width])
        elif separator != SPACES and not fitting and sum(map(bool, row)) > 1 and _all_words(row):
            raise InputError(
                f"line {number} has {sum(map(bool, row))} names, but the rows below have {needed} values. "
                "Give each column a name, and write numbers with a decimal point and no other marks"
            )
    names = [row for row in fitting if _are_names(row[:needed]) and _share_of_units(row) <= 0.5]
    units = next((row for row in fitting if _share_of_units(row) > 0.5), blank)
    if not names and _share_of_units(units) < 1:
        return units, blank  # such as `sec,ms,A1`
    # Rows of groups or of processing, which may lie on either side of the names, repeat themselves.
    distinct = (row for row in names if len(set(filter(None, row))) >= max(needed - 1, min(needed, 2)))
    return next(distinct, names[0] if names else blank), [
        u if labels.is_unit(u) else "" for u in map(_bare, units)
    ]


def _cells(line: str, kinds: Sequence[Kind], separator: str) -> Row:
    line = line.lstrip("#% ")
    if separator != SPACES:
        return split(line, separator)
    for pattern in _NAMES_BETWEEN_SPACES:
        row = [name.strip('"') for name in re.findall(pattern, line)]
        if len(row) == len(kinds):
            return row
        if len(row) == len(kinds) - 1 and tuple(kinds[:2]) == ("stamp", "stamp"):
            return ["date", *row]  # the blank in the timestamps has split them
    return []


def _all_words(row: Row) -> bool:
    return all(kind_of(cell) == "text" for cell in row if cell)


def _are_names(row: Row) -> bool:
    """Mostly words, or anything beside a time. Only an index, which comes first, commonly has no name."""
    kinds = [kind_of(cell) for cell in (row if row[0] else row[1:])]
    timed = labels.is_time(*labels.split_label(row[0])) and "empty" not in kinds
    return "stamp" not in kinds and (kinds.count("text") > len(kinds) / 2 or timed)


def _share_of_units(row: Row) -> float:
    cells = [_bare(cell) for cell in row if cell]
    if all(re.fullmatch(r"[A-Z]", cell) for cell in cells) and len(set(cells)) == len(cells):
        return 0.0  # N, S, E, W
    return sum(map(labels.is_unit, cells)) / len(cells)


def _bare(unit: str) -> str:
    return unit.strip("[]()")
