"""Tables of frequencies and temperatures over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels, selection
from spanwatch.formats.recordings.channel import Channel, blaming
from spanwatch.formats.recordings.clock import unix_unit
from spanwatch.formats.recordings.opening import read_channels, refuse_garbled, report
from spanwatch.formats.recordings.options import DEFAULTS, ReadOptions
from spanwatch.samples import Array


@dataclass(frozen=True)
class Table:
    """Rows × columns, with NaN for an empty cell."""

    time_ns: Array | None
    frequency_names: tuple[str, ...]
    frequencies: Array
    temperature_names: tuple[str, ...]
    temperatures: Array  # °C


def read_table(path: str | Path, options: ReadOptions = DEFAULTS) -> Table:
    """Columns named `temp…` are temperatures. Other numbers are frequencies, but for time and counters."""
    path = Path(path)
    with blaming(path):
        found = read_channels(path, options)
        refuse_garbled(found)
        columns = [column for column in found if not column.unusable]
        times = [c for c in columns if c.dates or labels.is_time(c.name, c.unit)]
        clocks = selection.matching(found, options.time_column) if options.time_column else times
        temperatures = [c for c in columns if selection.is_temperature(c)]
        frequencies = [
            c for c in columns if c not in (*times, *clocks, *temperatures) and not selection.is_counter(c)
        ]
        if not frequencies:
            raise InputError(
                f"it has no column of frequencies, only {', '.join(c.name for c in columns) or 'text'}"
            )
        time_ns = _time_ns(max(clocks, key=lambda column: column.dates)) if clocks else None
    report(path, frequencies[0].notes)
    length = frequencies[0].length
    scale, offset = np.array([labels.to_celsius(c.unit) for c in temperatures]).reshape(-1, 2).T
    return Table(
        time_ns,
        tuple(column.name for column in frequencies),
        _matrix(frequencies, length),
        tuple(column.name for column in temperatures),
        _matrix(temperatures, length) * scale + offset,
    )


def _matrix(columns: Sequence[Channel], length: int) -> Array:
    values = np.array([column.read(0, length) for column in columns], float).reshape(-1, length).T
    return np.where(np.isfinite(values), values, np.nan)


def _time_ns(time: Channel) -> Array | None:
    """None for numbers that have no unit and are no Unix times."""
    if time.fault or time.date_doubt:
        raise InputError(time.fault or time.date_doubt)
    stamps = _matrix([time], time.length)[:, 0]
    if np.isnan(stamps).any():
        raise InputError(
            f"{time.locate(int(np.isnan(stamps).argmax()))} has no time. Fill it in, or delete the line"
        )
    if (back := np.diff(stamps) < 0).any():
        raise InputError(f"time goes back at {time.locate(int(back.argmax()) + 1)}. Sort the rows by time")
    unit_s = labels.seconds_per_tick(time.name, time.unit) or unix_unit(stamps[0])
    return np.rint(stamps * unit_s * 1e6).astype(np.int64) * 1000 if unit_s else None
