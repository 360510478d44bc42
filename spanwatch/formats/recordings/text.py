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
from spanwatch.formats.recordings import labels, plainness
from spanwatch.formats.recordings.cells import MISSING, SPACES, find_separator, split
from spanwatch.formats.recordings.channel import NO_VALUES, TEXT, Channel, column_readers, noted
from spanwatch.formats.recordings.dates import DateStyle
from spanwatch.formats.recordings.layout import Column, Layout, find_layout
from spanwatch.formats.recordings.metadata import stated_in_preamble
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.formats.recordings.selection import with_common_unit
from spanwatch.formats.recordings.spool import Spool
from spanwatch.samples import DAY_S, Array

_SAMPLED_LINES = 1000
_WIDEST_TABLE = 200  # a file with more columns than this, and fewer lines, has its channels in rows
_PIECE_CHARACTERS = 2**22
_FEWEST_COUNTED = 100  # a smaller number on the first line is as likely to be a sample as a count of rows
_MONITOR_STAMP = re.compile(r"(?m)^(\d\d:\d\d:\d\d\.\d{3}) -> ")  # Arduino's serial monitor adds it


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    with options.open(path) as file:
        lines = list(islice(file, _SAMPLED_LINES + (options.header_row or 0)))
        if "\0" in "".join(lines[:5]):
            raise InputError(
                "it is neither UTF-8 text nor a known format. Save it as CSV (UTF-8), give it the suffix of "
                "its format, or give its encoding, as in --encoding utf-16"
            )
        if re.match(r'\[?\s*\{\s*"|<\?xml', "".join(lines[:3])):
            raise InputError("it is JSON or XML, not a table. Save it as CSV, with a column for each sensor")
        if len(lines) >= _WIDEST_TABLE or not (turned := _turned(lines, options)):
            return _read_table(lines, file, options)
    try:
        turned_options = replace(options, separator="\t", header_row=None)
        return _read_table(turned[:_SAMPLED_LINES], io.StringIO("".join(turned)), turned_options)
    except InputError as error:
        raise InputError(f"with its rows turned into columns, {error}") from error


def _turned(lines: Sequence[str], options: ReadOptions) -> list[str]:
    """The lines of a file that has a row for each channel, as a column for each. Empty for any other file."""
    separator = options.separator or find_separator(lines)
    rows = [row for line in lines if len(row := split(line, separator)) > _WIDEST_TABLE]
    return ["\t".join(cells) + "\n" for cells in zip_longest(*rows, fillvalue="")]


def _read_table(first_lines: Sequence[str], file: TextIO, options: ReadOptions) -> list[Channel]:
    layout = _layout(first_lines, file, options)
    plainness.refuse_long_form(layout.columns)
    if not options.header_row:
        plainness.refuse_second_table(layout)
    spool = Spool(len(layout.columns) + 1)  # the last column holds each row's line number
    notes: list[str] = []
    faults: dict[Column, str] = {}
    for first_line, piece in _pieces(_below(layout, file), layout, notes):
        spool.append(_parse(piece, first_line, layout, faults))
    channels = _channels(layout, spool, faults)
    if not options.header_row:
        plainness.refuse_wrapped(channels)
    return noted(channels, *notes)


def _layout(lines: Sequence[str], file: TextIO, options: ReadOptions) -> Layout:
    plainness.refuse_fixed_width(lines)
    lines = [line.replace("\0", "") for line in lines]
    if _MONITOR_STAMP.match(lines[len(lines) // 2]):
        separator = options.separator or find_separator([_MONITOR_STAMP.sub("", line) for line in lines])
        lines = [_with_stamp_as_cell(line, separator) for line in lines]
        options = replace(options, separator=separator)
    layout = find_layout(lines, options)
    first = len(layout.preamble)
    # Some programs begin with the number of rows, perhaps followed by the time step.
    count = re.fullmatch(r"\s*(\d+)([\s,;]+[\d.eE+-]+)?\s*", lines[first])
    if count and int(count[1]) >= _FEWEST_COUNTED:
        rows = sum(not line.isspace() for line in _below(layout, file)) - 1
        if int(count[1]) == rows:
            return find_layout(lines, options, skipped=first + 1)
    return layout


def _with_stamp_as_cell(line: str, separator: str) -> str:
    """The monitor stamps the header too, and there the stamp stands for the name of its column."""
    is_header = re.search(r"-> [^\W\d]", line)
    return _MONITOR_STAMP.sub(lambda stamp: ("time" if is_header else stamp[1]) + separator, line)


def _below(layout: Layout, file: TextIO) -> TextIO:
    file.seek(0)
    for _ in layout.preamble:
        file.readline()
    return file


def _pieces(file: TextIO, layout: Layout, notes: list[str]) -> Iterator[tuple[int, str]]:
    """Whole lines, with the number of the first. Comments are blanked, and so is damage, which is noted."""
    line = len(layout.preamble) + 1
    marks = "#%;".replace(layout.separator, "")
    while piece := file.read(_PIECE_CHARACTERS) + file.readline():
        if "\0" in piece:  # what a card holds where the power failed in writing
            first = line + piece.count("\n", 0, piece.index("\0"))
            piece, count = re.subn(r"(?m)^.*\0.*", "", piece)
            notes.append(f"lines that hold zero bytes are left out: {count}, from line {first} on")
        if any(mark in piece for mark in marks):
            piece = re.sub(rf"(?m)^(?!#[A-Z])[{marks}].*", "", piece)  # but `#DIV/0!` is a cell
        if ">" in piece:
            piece = _MONITOR_STAMP.sub(lambda stamp: stamp[1] + layout.separator, piece)
        last = piece[piece.rfind("\n") + 1 :]
        if last.strip() and _is_cut(last, layout):
            piece = piece.removesuffix(last)
            notes.append(f"its last line, {line + piece.count('\n')}, is cut off and is left out")
        yield line, piece
        line += piece.count("\n")


def _is_cut(line: str, layout: Layout) -> bool:
    """Whether a line without an end lacks cells, or the end of a number that the lines above all have."""
    cells = split(line, layout.separator)
    if len(cells) < sum(column.kind != "empty" for column in layout.columns):
        return True
    column = layout.columns[min(len(cells), len(layout.columns)) - 1]
    decimals = {len(cell.partition(layout.decimal)[2]) for cell in column.cells[:-1]}
    shorter = len(decimals) == 1 and len(cells[-1].partition(layout.decimal)[2]) < min(decimals)
    return column.kind == "number" and (shorter or bool(re.fullmatch(r"-|[-\d.,]+[eE][-+]?", cells[-1])))


def _parse(piece: str, first_line: int, layout: Layout, faults: dict[Column, str]) -> Array:
    """The values and the line number of each row. `faults` gains the first bad time of each column."""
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
        [*(_values(frame[i], c, lines, layout, faults) for i, c in enumerate(layout.columns)), lines]
    )
    blank = np.isnan(values[:, :-1]).all(axis=1)
    if blank.any():  # a row of NaN is a missing sample, but an empty row is nothing
        text = piece.split("\n")
        blank[blank] = [not re.search(r"\w", text[row]) for row in np.flatnonzero(blank)]
    return values[~blank] if blank.any() else values


def _values(
    cells: pd.Series, column: Column, lines: Array, layout: Layout, faults: dict[Column, str]
) -> Array:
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
            fault = f"line {lines[row]} has {cell!r}{where}. Write {remedy}, or delete the line"
            if column.kind != "stamp":
                raise InputError(fault)
            faults.setdefault(column, fault)  # times may be ignored, so they are refused only when used
            break
    return values


def _channels(layout: Layout, spool: Spool, faults: dict[Column, str]) -> list[Channel]:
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
            notes=stated.notes,
            fault=faults.get(column, ""),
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
    joined = replace(
        time,
        read=lambda *rows: day.read(*rows) + time.read(*rows),
        date_doubt=day.date_doubt,
        fault=day.fault or time.fault,
    )
    return [joined if c is time else replace(c, unusable="the date") if c is day else c for c in channels]
