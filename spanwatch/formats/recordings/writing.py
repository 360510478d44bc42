"""A stream as a CSV, NPY or MAT file."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from spanwatch.config import Structure
from spanwatch.errors import InputError
from spanwatch.files import replacing
from spanwatch.formats.numbers import number_lines
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import slices
from spanwatch.formats.recordings.spool import Spool
from spanwatch.samples import NS, UNITS, Array, Stream

_MAT_BYTES = 2**31  # the most that one variable of a version 5 file holds
_CSV_DIGITS = 8  # as many as single precision holds
_CSV_CELLS = 2**17  # that are formatted at once, which bounds the memory for any number of columns
_UNITS = UNITS | {"temperature": "degC", "strain": "um/m"}  # in ASCII, which no program misreads


class _Grid:
    """A stream's readings on the structure's sample grid, gathered in one pass."""

    def __init__(self, structure: Structure, stream: Stream) -> None:
        self.fs, self.timed = structure.sample_rate_hz, stream.timed
        self.sensors = {sensor: Spool(1) for sensor in structure.accelerometer_ids}
        self.slow: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)  # by name and unit, and row
        listed = {sensor.id for sensor in structure.sensors if sensor.quantity == "temperature"}
        start_ns = None
        for reading in stream.readings():
            start_ns = reading.time_ns if start_ns is None else start_ns
            row = round((reading.time_ns - start_ns) * self.fs / NS)
            if reading.quantity == "acceleration":
                spool = self.sensors[reading.sensor]
                _pad(spool, row)
                spool.append(reading.values[spool.length - row :])
            else:
                is_plain = reading.quantity != "temperature" or reading.sensor in listed
                prefix = "" if is_plain or reading.sensor.lower().startswith("temp") else "temp_"
                self.slow[prefix + reading.sensor, _UNITS[reading.quantity]][row] = reading.value
        self.start_ns = start_ns or 0
        self.length = max((spool.length for spool in self.sensors.values()), default=0)
        # Without accelerations, only the rows that have a reading are written.
        self._rows = None if self.length else np.unique([row for rows in self.slow.values() for row in rows])
        self.length = self.length if self._rows is None else len(self._rows)
        for spool in self.sensors.values():
            _pad(spool, self.length)

    def accelerations(self, start: int, stop: int) -> Array:
        return np.hstack(
            [np.empty((stop - start, 0)), *(spool.read(start, stop) for spool in self.sensors.values())]
        )

    def slow_columns(self, start: int, stop: int) -> Iterator[tuple[str, Array]]:
        for (name, _), readings in self.slow.items():
            rows, values = np.array(list(readings)), np.array(list(readings.values()))
            rows = rows if self._rows is None else np.searchsorted(self._rows, rows)
            inside = (start <= rows) & (rows < stop)
            column = np.full(stop - start, np.nan)
            column[rows[inside] - start] = values[inside]
            yield name, column

    def times(self, start: int, stop: int) -> Array:
        """ISO 8601 in UTC, or seconds from zero where the stream has no timestamps."""
        seconds = (np.arange(start, stop) if self._rows is None else self._rows[start:stop]) / self.fs
        if not self.timed:
            return np.char.mod("%.6f", seconds)
        micros = self.start_ns // 1000 + np.rint(seconds * 1e6).astype(np.int64)
        return np.datetime_as_string(micros.astype("datetime64[us]"), timezone="UTC")


def write_recording(path: str | Path, structure: Structure, stream: Stream) -> None:
    """Write a stream in the format of the path's suffix. NPY holds the accelerations alone."""
    path = Path(path)
    write = {".csv": _write_csv, ".npy": _write_npy, ".mat": _write_mat}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"{path}: recordings are written as .csv, .npy or .mat")
    if write is not _write_csv and not structure.accelerometers:
        raise InputError(f"{path}: slow channels alone are written as .csv")
    with replacing(path) as file:
        write(file, _Grid(structure, stream))


def _pad(spool: Spool, length: int) -> None:
    for start, stop in slices(spool.length, length):
        spool.append(np.full(stop - start, np.nan))


def _write_csv(file: IO[bytes], grid: _Grid) -> None:
    names = [*(f"{s} [m/s^2]" for s in grid.sensors), *(f"{name} [{unit}]" for name, unit in grid.slow)]
    csv.writer(header := io.StringIO(), lineterminator="\n").writerow(
        ["time" if grid.timed else "time [s]", *names]
    )
    file.write(header.getvalue().encode())
    for rows in slices(0, grid.length, _CSV_CELLS // (len(names) + 1)):
        values = np.column_stack([grid.accelerations(*rows), *dict(grid.slow_columns(*rows)).values()])
        lines = zip(grid.times(*rows).tolist(), number_lines(values, _CSV_DIGITS), strict=True)
        file.write("".join(f"{time},{numbers}\n" for time, numbers in lines).encode())


def _write_npy(file: IO[bytes], grid: _Grid) -> None:
    header = {"descr": np.dtype(float).str, "fortran_order": False, "shape": (grid.length, len(grid.sensors))}
    np.lib.format.write_array_header_1_0(file, header)
    for rows in slices(0, grid.length):
        file.write(grid.accelerations(*rows).data)


def _write_mat(file: IO[bytes], grid: _Grid) -> None:
    from scipy.io import savemat

    if grid.length * len(grid.sensors) * np.dtype(float).itemsize >= _MAT_BYTES:
        raise InputError("a MAT file holds at most 2 GB: write .npy or .csv")
    # A name such as `pier_g` would be read as stating its unit, so it is given the true one.
    names = [f"{sensor} [m/s^2]" if labels.split_label(sensor)[1] else sensor for sensor in grid.sensors]
    variables = {
        "acceleration": grid.accelerations(0, grid.length),
        "fs": grid.fs,
        "names": np.array(names, object),
        "units": "m/s^2",
        **{_variable_name(name): column for name, column in grid.slow_columns(0, grid.length)},
        **({"start_time": grid.times(0, 1)[0]} if grid.timed else {}),
    }
    savemat(file, variables, oned_as="column")


def _variable_name(name: str) -> str:
    """MATLAB allows only ASCII letters, digits and `_`. Other letters are written as their code points."""
    return re.sub(
        r"\W", lambda mark: f"_{ord(mark[0]):X}" if mark[0].isalnum() else "_", name, flags=re.ASCII
    )
