"""Channels in files that hold named arrays: NumPy, MATLAB and HDF5."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import Channel, Read, as_numbers, column_readers
from spanwatch.formats.recordings.metadata import stated_in
from spanwatch.samples import Array

_MOST_CHANNELS = 1024
_LONGEST_NOTE = 1024


@dataclass(frozen=True)
class Variable:
    path: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Callable[[Any], Array]  # the part at a NumPy index
    attributes: Mapping[str, object] = field(default_factory=dict)  # its groups', then its own

    @classmethod
    def of(cls, path: tuple[str, ...], value: object) -> "Variable":
        array = np.asarray(value)
        return cls(path, array.shape, array.dtype, array.__getitem__)

    @property
    def is_series(self) -> bool:
        return max(self.shape, default=0) > 1 and self.dtype.kind in "fiucMV"


def channels_of(variables: Sequence[Variable]) -> list[Channel]:
    """The series among the variables, described by their attributes and by the scalars and texts near them."""
    series = [part for variable in variables if variable.is_series for part in _fields(variable)]
    notes = [v for v in variables if not v.is_series and 0 < np.prod(v.shape) <= _LONGEST_NOTE]
    notes.sort(key=lambda note: len(note.path))
    endings = Counter(variable.path[-1:] for variable in series)
    channels = []
    for variable in series:
        # A note applies within its own group, and everywhere if that group holds no series.
        near = (n for n in notes if _within(variable, n) or not any(_within(other, n) for other in series))
        entries = {**{note.path[-1]: note.fetch(()) for note in near}, **variable.attributes}
        name = "/".join(variable.path if endings[variable.path[-1:]] > 1 else variable.path[-1:])
        channels += _columns(variable, name, entries, alone=len(series) == 1)
    return channels


def _within(variable: Variable, note: Variable) -> bool:
    return variable.path[: len(note.path) - 1] == note.path[:-1]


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


def _columns(variable: Variable, label: str, entries: Mapping[str, object], alone: bool) -> list[Channel]:
    """The channels of one array. Time runs along its longest axis."""
    length = max(variable.shape)
    width = int(np.prod(variable.shape)) // length
    read = _row_reader(variable, width)
    if unusable := _unusable(variable, width):
        if alone:
            raise InputError(unusable)
        return [Channel(label, length, read, unusable=unusable)]
    stated = stated_in(entries)
    label, own_unit = labels.split_label(label)
    dates = variable.dtype.kind == "M"
    names = stated.names if len(stated.names) == width and (width > 1 or alone) else ()
    units = stated.units if len(stated.units) == width else stated.units[:1] * width
    # A unit stated for the whole file is that of its signals, not of the time or temperature beside them.
    aside = labels.is_time(label, "") or labels.is_temperature(label, "") or labels.other_quantity(label)
    if len(stated.units) not in (1, width) or (aside and units and labels.acceleration_scale(units[0])):
        units = ()
    channels = []
    for i, column in enumerate(column_readers(read, width)):
        position = (
            label if label and width == 1 else str(i + 1) if alone and not aside else f"{label}:{i + 1}"
        )
        name, unit = labels.split_label(names[i]) if names else (position, own_unit)
        unit = "s" if dates else unit or (units[i] if units else "")
        named = bool(names) or (width == 1 and not alone)
        channels.append(Channel(name, length, column, named, unit, stated.fs, stated.start_ns, dates))
    return channels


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
