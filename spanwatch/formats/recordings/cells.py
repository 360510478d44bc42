"""The cells of a text table: how a line splits into them, and what each holds."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

Kind = Literal["number", "stamp", "text", "empty"]
Row = list[str]

MISSING = ("", "-", "--", "NaN", "nan", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None")
SPACES = " "  # as a separator: any run of blanks

SEPARATORS = ("\t", ";", "|", ",", SPACES)
_JUDGED_LINES = 25
_JUDGED_CHARACTERS = 400
_NUMBER = re.compile(r"[+-]?(\d+\.?|\d*[.,]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)
_MISTYPED_NUMBER = re.compile(r"[-+−–(]?\d[\d.,'\s]*([eE][-+−]?\d+)?[-)%]?(\s*[^\d\s,;:]{1,6}2?)?")
_DATE = (
    r"\d{1,4}(?P<mark>[-/.])(\d\d?|[a-z]{3})(?P=mark)\d{1,4}|\d{8}(?=T)"
    r"|(\d\d?\.? [a-z]{3,9}\.?|[a-z]{3,9}\.? \d\d?),? \d{4}"
)
_STAMP = re.compile(
    rf"({_DATE})(,?[T _]+\d[\d:.,]*)?( ?([ap]m|z|utc|[+-][\d:]+))?|\d\d?:\d\d?:\d\d?([.,:]\d+)?( ?[ap]m)?",
    re.IGNORECASE,
)


def split(line: str, separator: str) -> Row:
    if separator == SPACES:
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def kind_of(cell: str) -> Kind:
    if cell in MISSING:
        return "empty"
    if _NUMBER.fullmatch(cell):
        return "number"
    return "stamp" if _STAMP.fullmatch(cell) else "text"


def commonest_kind(cells: Sequence[str]) -> Kind:
    """Mistyped numbers count as numbers here, so that they are refused and not ignored."""
    kinds: list[Kind] = [
        "number" if kind == "text" and _MISTYPED_NUMBER.fullmatch(cell) else kind
        for cell in cells
        if (kind := kind_of(cell)) != "empty"
    ]
    if not kinds:
        return "number" if any(cells) else "empty"  # a column of NaN is a sensor that gave nothing
    return Counter(kinds).most_common(1)[0][0]


def find_separator(lines: Sequence[str]) -> str:
    """The separator that leaves the least of the last lines unread as numbers and times."""
    last = [line[:_JUDGED_CHARACTERS] for line in lines if re.search(r"\d", line)]
    last = last[len(last) // 2 :][-_JUDGED_LINES:]

    def unread(separator: str) -> tuple[int, int]:
        cells = [cell for line in last for cell in split(line, separator) if kind_of(cell) == "text"]
        return sum(len(cell) + 1 for cell in cells if not _MISTYPED_NUMBER.fullmatch(cell)), len(cells)

    # `1,5` is two integers, unless the file also has -0,5 or 1,05: no integer is written like that.
    if all(_NUMBER.fullmatch(line.strip()) for line in last) and (
        "," not in "".join(last) or any(re.match(r"\s*(-0,|-?\d+,0\d)", line) for line in lines)
    ):
        return ";"  # one column
    present = (s for s in SEPARATORS if s == SPACES or sum(s in line for line in last) > len(last) / 2)
    return min(present, key=unread)
