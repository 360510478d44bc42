"""CSV and other text tables. The text is parsed once, a piece at a time, into a temporary binary file."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.cells import MISSING, SPACES, find_separator, split
from spanwatch.formats.recordings.channel import NO_VALUES, TEXT, Channel, column_readers
from spanwatch.formats.recordings.dates import DateStyle
from spanwatch.formats.recordings.layout import Column, Layout, find_layout
from spanwatch.formats.recordings.metadata import stated_in_preamble
from spanwatch.formats.recordings.selection import with_common_unit
from spanwatch.formats.recordings.spool import Spool
from spanwatch.samples import DAY_S, Array

_SAMPLED_LINES = 1000
_WIDEST_TABLE = 200  # a file with more columns than this, and fewer lines, has its channels in rows
_PIECE_CHARACTERS = 2**22
_SENSOR_COLUMN = re.compile(r"(sensor|channel|node|device|station|axis)( (id|name|no))?")


def read_channels(path: Path) -> list[Channel]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = list(islice(file, _SAMPLED_LINES))
        if "\0" in "".join(lines[:5]):
            raise InputError(
                "it is neither UTF-8 text nor a format known by its suffix. "
                "Save it as CSV (UTF-8), or give it the suffix of its format"
            )
        if len(lines) >= _WIDEST_TABLE or not (turned := _turned(lines)):
            return _read_table(lines, file)
    try:
        return _read_table(turned[:_SAMPLED_LINES], io.StringIO("".join(turned)))
    except InputError as error:
        raise InputError(f"with its rows turned into columns, {error}") from error


def _turned(lines: Sequence[str]) -> list[str]:
    """The lines of a file that has a row for each channel, as a column for each. Empty for any other file."""
    separator = find_separator(lines)
    rows = [row for line in lines if len(row := split(line, separator)) > _WIDEST_TABLE]
    return ["\t".join(cells) + "\n" for cells in zip_longest(*rows, fillvalue="")]


def _read_table(first_lines: Sequence[str], file: TextIO) -> list[Channel]:
    layout = find_layout(first_lines)
    _refuse_long_form(layout.columns)
    file.seek(0)
    for _ in layout.preamble:
        file.readline()
    spool = Spool(len(layout.columns) + 1)  # the last column holds each row's line number
    for first_line, piece in _pieces(file, layout):
        spool.append(_parse(piece, first_line, layout))
    return _channels(layout, spool)


def _refuse_long_form(columns: Sequence[Column]) -> None:
    for column in columns:
        values = set(column.cells)
        takes_turns = 1 < len(values) < len(column.cells) / 2 and not re.search(r"\d[.,]\d", " ".join(values))
        if takes_turns and _SENSOR_COLUMN.fullmatch(labels.words(column.label)):
            raise InputError(
                f"its rows belong to different sensors, by the column {column.label!r}. "
                "Give each sensor a column of its own"
            )


def _pieces(file: TextIO, layout: Layout) -> Iterator[tuple[int, str]]:
    """Whole lines, with the number of the first, less comments and a last line cut off in writing."""
    line = len(layout.preamble) + 1
    filled = sum(column.kind != "empty" for column in layout.columns)
    while piece := file.read(_PIECE_CHARACTERS) + file.readline():
        last = piece[piece.rfind("\n") + 1 :]
        if len(split(last, layout.separator)) < filled:
            piece = piece.removesuffix(last)
        if "#" in piece:
            piece = re.sub(r"(?m)^# .*", "", piece)
        yield line, piece
        line += piece.count("\n")


def _parse(piece: str, first_line: int, layout: Layout) -> Array:
    width = len(layout.columns)
    spare_header = layout.separator.join("x" * (width + 1))  # one more column shows rows that are too long
    try:
        frame = pd.read_csv(
            io.BytesIO(f"{spare_header}\n{piece}".encode()),
            sep=r"\s+" if layout.separator == SPACES else layout.separator,
            decimal=layout.decimal,
            header=0,
            names=range(width + 1),
            usecols=range(width + 1),
            index_col=False,
            dtype={i: object for i, column in enumerate(layout.columns) if column.kind in ("stamp", "text")},
            na_values=MISSING,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"a quotation mark after line {first_line - 1} is never closed") from error
    lines = first_line + np.arange(len(frame))
    if (too_long := frame[width].notna().to_numpy()).any():
        raise InputError(
            f"line {lines[too_long][0]} has more than the {width} values of the other rows. "
            "Correct it, and write numbers without thousands separators"
        )
    values = np.column_stack(
        [*(_values(frame[i], c, lines, layout) for i, c in enumerate(layout.columns)), lines]
    )
    blank = np.isnan(values[:, :-1]).all(axis=1)
    if blank.any():  # a row of NaN is a missing sample, but an empty row is nothing
        text = piece.split("\n")
        blank[blank] = [not re.search(r"\w", text[row]) for row in np.flatnonzero(blank)]
    return values[~blank] if blank.any() else values


def _values(cells: pd.Series, column: Column, lines: Array, layout: Layout) -> Array:
    if cells.dtype.kind in "fiu":
        return np.asarray(cells, float)
    if column.kind == "text":
        return np.full(len(cells), np.nan)
    if column.kind == "stamp":
        values, remedy = DateStyle.of(column.cells).seconds(cells), "a time like 2027-01-31 08:00:00.000"
    else:
        text = cells.astype(str).str.strip().str.replace("−", "-")
        if layout.decimal == ",":
            text = text.str.translate(str.maketrans(",.", ".,"))
        values = np.asarray(pd.to_numeric(text, errors="coerce"), float)
        remedy = f"a plain number like -1234{layout.decimal}5, or leave the cell empty"
    for row in np.flatnonzero(np.isnan(values) & cells.notna().to_numpy()):
        if (cell := str(cells.iloc[row]).strip()) not in MISSING and column.kind != "empty":
            where = f" in column {column.label!r}" if column.label else ""
            raise InputError(f"line {lines[row]} has {cell!r}{where}. Write {remedy}, or delete the line")
    return values


def _channels(layout: Layout, spool: Spool) -> list[Channel]:
    *readers, lines = column_readers(spool.read, spool.width)
    stated = stated_in_preamble(layout.preamble)
    uses = Counter(column.label for column in layout.columns)
    headed = any(uses)
    channels = []
    for i, (column, read) in enumerate(zip(layout.columns, readers, strict=True)):
        empty = column.kind == "empty" and not spool.has_values(i)
        if empty and not column.label:
            continue
        name, unit = labels.split_label(column.label)
        if not name:
            name = "index" if headed and i == 0 else str(i + 1)
        elif uses[column.label] > 1:
            name = f"{name}:{i + 1}"
        dates = column.kind == "stamp"
        channel = Channel(
            name,
            spool.length,
            read,
            named=headed,
            unit="s" if dates else unit or column.unit,
            fs=stated.fs,
            start_ns=stated.start_ns,
            dates=dates,
            unusable=TEXT if column.kind == "text" else NO_VALUES if empty else "",
            date_doubt=DateStyle.of(column.cells).doubt if dates else "",
            locate=lambda row: f"line {lines(row, row + 1)[0]:.0f}",
        )
        channels.append(with_common_unit(channel, stated.units))
    return _join_date_and_time(channels)


def _join_date_and_time(channels: list[Channel]) -> list[Channel]:
    """Add a column of dates to a column of times of day."""
    stamps = [channel for channel in channels if channel.dates and len(channel.head)]
    day = next((c for c in stamps if c.head.min() >= DAY_S and not (c.head % DAY_S).any()), None)
    time = next((c for c in stamps if c.head.max() < DAY_S), None)
    if day is None or time is None:
        return channels
    joined = replace(time, read=lambda *rows: day.read(*rows) + time.read(*rows), date_doubt=day.date_doubt)
    return [joined if c is time else replace(c, unusable="the date") if c is day else c for c in channels]
