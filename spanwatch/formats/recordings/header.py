"""The names and units of a text table's columns, among the lines above its data."""

import re
from collections.abc import Sequence

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.cells import SPACES, Kind, Row, kind_of, split

# Between blanks, a name is a word with its unit, or words up to a wide space, or words up to a unit.
_NAMES_BETWEEN_SPACES = (r'"[^"]*"|\S+(?: [\[(][^\])]*[\])])?', r"\S+(?: \S+)*", r"\S.*?[\])]")
_COMMENT_MARKS = re.compile(r"[#%;/]+ *(headers?|columns?|fields?) *[,:=] *|[#%/ ]*", re.IGNORECASE)
_SETTING = re.compile(r"[^\[(]*(=|\w: )")  # such as `NPTS= 12000` or `Gain: 10`


def find_header(
    above: Sequence[str], kinds: Sequence[Kind], separator: str, line: int | None
) -> tuple[Row, Row]:
    """The names and the units, which are blank where the file has none. `line` is that of the names."""
    width = len(kinds)
    needed = max(i for i, kind in enumerate(kinds) if kind != "empty") + 1
    blank = [""] * width
    if line == 0:
        return blank, blank
    fitting: dict[int, Row] = {}  # by line, nearest to the data first
    for number in range(len(above), (line or 1) - 1, -1):
        row = _cells(above[number - 1], kinds, separator)
        if number != line and separator == SPACES and _SETTING.match(above[number - 1]):
            continue
        if len(row) >= needed and not any(row[width:]):
            fitting[number] = (row + blank)[:width]
        elif number == line or (not (line or fitting) and sum(map(bool, row)) > 1 and _all_words(row)):
            raise InputError(_mismatch(number, row or split(above[number - 1], separator), needed))
    if line:
        names = fitting.pop(line)
        return names, _units(next((row for row in fitting.values() if _share_of_units(row) > 0.5), blank))
    return _names_and_units(list(fitting.values()), needed, blank)


def _mismatch(line: int, row: Row, values: int) -> str:
    names = list(filter(None, row))
    cause = f"line {line} has {len(names)} names, but the rows below have {values} value{'s' * (values > 1)}"
    if len(names) > values:
        cause += f", so there are no values for {', '.join(names[values:])}"
    return (
        f"{cause}. Give each column a name, and write numbers with a decimal point and no other marks; "
        "or give --separator and --header-row"
    )


def _names_and_units(fitting: Sequence[Row], needed: int, blank: Row) -> tuple[Row, Row]:
    names = [row for row in fitting if _are_names(row[:needed]) and _share_of_units(row) <= 0.5]
    units = next((row for row in fitting if _share_of_units(row) > 0.5), blank)
    if not names and _share_of_units(units) < 1:
        return units, blank  # such as `sec,ms,A1`
    # Rows of groups or of processing, which may lie on either side of the names, repeat themselves.
    distinct = (row for row in names if len(set(filter(None, row))) >= max(needed - 1, min(needed, 2)))
    return next(distinct, names[0] if names else blank), _units(units)


def _units(row: Row) -> Row:
    return [unit if labels.may_be_unit(unit) else "" for unit in map(_bare, row)]


def _cells(line: str, kinds: Sequence[Kind], separator: str) -> Row:
    line = _COMMENT_MARKS.sub("", line, count=1)
    if separator != ";":
        line = line.lstrip("; ")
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
