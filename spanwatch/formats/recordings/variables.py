"""Channels in files that hold named arrays: NumPy, MATLAB and HDF5."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import Channel, Read, as_numbers, column_readers
from spanwatch.formats.recordings.metadata import Stated, stated_in, time_origin
from spanwatch.formats.recordings.selection import with_common_unit
from spanwatch.samples import Array

_MOST_CHANNELS = 1024
_LONGEST_NOTE = 1024


@dataclass(frozen=True, eq=False)
class Variable:
    path: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Callable[[Any], Array]  # the part at a NumPy index
    attributes: tuple[Mapping[str, object], ...] = ()  # its groups', then its own
    cell: int = 0  # its number, if it is an item of a cell array

    @classmethod
    def of(cls, path: tuple[str, ...], value: object, cell: int = 0) -> Variable:
        array = np.asarray(value)
        return cls(path, array.shape, array.dtype, array.__getitem__, cell=cell)

    @property
    def is_series(self) -> bool:
        return max(self.shape, default=0) > 1 and self.dtype.kind in "fiucMV"


def channels_of(variables: Sequence[Variable]) -> list[Channel]:
    """The series among the variables, described by their attributes and the scalars and texts nearby."""
    series = [part for variable in variables if variable.is_series for part in _fields(variable)]
    notes = [v for v in variables if not v.is_series and 0 < np.prod(v.shape) <= _LONGEST_NOTE]
    homes = dict.fromkeys(note.path[:-1] for note in notes)
    scopes = {home: _described_from(home, series) for home in homes}
    endings = Counter(variable.path[-1:] for variable in series)
    channels = []
    for variable in series:
        near = [note for note in notes if variable in scopes[note.path[:-1]]]
        # The fewer series a note describes, the more it counts.
        reaches = sorted({len(scopes[note.path[:-1]]) for note in near}, reverse=True)
        layers = [
            [(note.path[-1], note.fetch(())) for note in near if len(scopes[note.path[:-1]]) == reach]
            for reach in reaches
        ]
        repeated = endings[variable.path[-1:]] > 1
        label = "/".join(variable.path if repeated else variable.path[-1:])
        part = _part(variable, repeated)
        if len(series) > 1 and reaches[-1:] == [1] and len(names := stated_in(layers[-1]).names) == 1:
            label, part = names[0], ""
        stated = stated_in(*layers, *variable.attributes)
        columns = _columns(variable, label, stated, len(series) == 1, part)
        channels += [replace(column, part=part, notes=stated.notes) for column in columns]
    return channels


def _described_from(home: tuple[str, ...], series: Sequence[Variable]) -> set[Variable]:
    """The series that the notes in a group describe.

    They are those in it, or else those in the nearest group around it that has any. Of these, a group such
    as `Channel_3_Header` or `acc_info` describes only its namesake, `Channel_3_Data` or `acc`.
    """
    for depth in range(len(home), -1, -1):
        if within := {v for v in series if v.path[:depth] == home[:depth] and len(v.path) > depth}:
            if depth == len(home):
                return within
            return {v for v in within if _is_namesake(home[depth], v.path[depth])} or within
    return set()


def _is_namesake(header: str, array: str) -> bool:
    numbers = re.findall(r"\d+", header)
    return numbers == re.findall(r"\d+", array) and (bool(numbers) or header.startswith(f"{array}_"))


def _part(variable: Variable, repeated: bool) -> str:
    """What tells an array from others of its kind: its cell, its group, or a name such as `run2`."""
    if variable.cell:
        return f"cell {variable.cell}"
    if repeated:
        return "/".join(variable.path[:-1])
    name = "".join(variable.path[-1:])
    is_matrix = np.prod(variable.shape) > max(variable.shape)
    return labels.run_in(name) or (name if is_matrix and name[-1:].isdigit() else "")


def _fields(variable: Variable) -> Iterator[Variable]:
    """A table with named fields as one variable for each, and anything else as it is."""

    def part(name: str) -> Variable:
        dtype = variable.dtype[name]
        return Variable(
            (*variable.path, name),
            variable.shape + dtype.shape,
            dtype.base,
            lambda index: variable.fetch(index[: len(variable.shape)])[name],
            variable.attributes,
        )

    parts = map(part, variable.dtype.names) if variable.dtype.names else [variable]
    return (part for part in parts if part.dtype.kind in "fiucM")


def _columns(variable: Variable, label: str, stated: Stated, alone: bool, part: str) -> list[Channel]:
    """The channels of one array. Time runs along its longest axis."""
    length = max(variable.shape)
    width = int(np.prod(variable.shape)) // length
    read = _row_reader(variable, width)
    if unusable := _unusable(variable, width):
        if alone:
            raise InputError(unusable)
        return [Channel(label, length, read, unusable=unusable)]
    label, own_unit = labels.split_label(label)
    dates = variable.dtype.kind == "M"
    names = stated.names if len(stated.names) == width and (width > 1 or alone) else ()
    units = stated.units if len(stated.units) == width > 1 else ("",) * width
    channels = []
    for i, column in enumerate(column_readers(read, width)):
        if names:
            name, unit = labels.split_label(names[i])
            name = f"{part}/{name}" if part else name
        elif label and width == 1:
            name, unit = label, own_unit
        elif alone and not labels.other_quantity(label):
            name, unit = str(i + 1), own_unit
        else:
            name, unit = f"{label}:{i + 1}", own_unit
        named = bool(names) or (width == 1 and not alone)
        unit = "s" if dates else unit or units[i]
        channel = Channel(name, length, column, named, unit, stated.fs, stated.start_ns, dates)
        channels.append(_with_dates(with_common_unit(channel, stated.units)))
    return channels


def _with_dates(channel: Channel) -> Channel:
    if not (origin := time_origin(channel.unit)):
        return channel
    tick_s, zero_s = origin
    return replace(
        channel, read=lambda *rows: channel.read(*rows).astype(float) * tick_s + zero_s, unit="s", dates=True
    )


def _unusable(variable: Variable, width: int) -> str:
    if variable.dtype.kind == "c":
        return "its numbers are complex, as in a spectrum"
    if sum(size > 1 for size in variable.shape) > 2 or not 0 < width <= _MOST_CHANNELS:
        return f"its shape, {' × '.join(map(str, variable.shape))}, is not samples × channels"
    return ""


def _row_reader(variable: Variable, width: int) -> Read:
    axis = int(np.argmax(variable.shape))

    def read(start: int, stop: int) -> Array:
        part = as_numbers(variable.fetch((slice(None),) * axis + (slice(start, stop),)))
        return np.moveaxis(part, axis, 0).reshape(-1, width)

    return read
