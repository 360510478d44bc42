"""Small tables whose columns are known by name, such as the damage cases that `train` is given."""

from collections.abc import Sequence
from pathlib import Path

from spanwatch.errors import InputError
from spanwatch.formats.recordings.cells import SEPARATORS, SPACES, split
from spanwatch.formats.recordings.labels import composed
from spanwatch.formats.recordings.options import DEFAULTS


def read_columns(path: Path, names: Sequence[str]) -> dict[int, list[str]]:
    """The cells of the named columns, by line. The header is the line that has most of the names."""
    try:
        with DEFAULTS.open(path) as file:
            lines = file.read().splitlines()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if not lines:
        raise InputError(f"{path} cannot be read: it is empty")
    for number, line in enumerate(lines, 1):
        if "\N{REPLACEMENT CHARACTER}" in line or "\0" in line:
            raise InputError(f"{path}, line {number}: this is not UTF-8. Save the file as CSV (UTF-8)")
    wanted = [composed(name) for name in names]
    headers = {
        (number, separator): split(composed(line), separator)
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
        if separator != SPACES
    }
    (first, separator), header = max(headers.items(), key=lambda item: len({*item[1]} & {*wanted}))
    for name in wanted:
        if header.count(name) != 1:
            count = "more than one" if name in header else "no"
            raise InputError(f"{path} has {count} column {name}; it needs {', '.join(names)}")
    rows = {}
    for number, line in enumerate(lines[first:], first + 1):
        cells = split(line, separator)
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {number}: it has more cells than the header has names")
        if any(cells):
            cells += [""] * len(header)
            rows[number] = [cells[header.index(name)] for name in wanted]
    return rows
