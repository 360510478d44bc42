"""A growing matrix that moves from memory to a temporary file once it is large."""

import weakref
from tempfile import SpooledTemporaryFile

import numpy as np

from spanwatch.formats.recordings.channel import slices
from spanwatch.samples import Array

_MEMORY_BYTES = 2**23


class Spool:
    def __init__(self, width: int) -> None:
        self.width = width
        self.length = 0
        self._row_bytes = width * np.dtype(float).itemsize
        self._file = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115 (it lives as long as the spool)
        weakref.finalize(self, self._file.close)

    def append(self, rows: Array) -> None:
        self._file.seek(self.length * self._row_bytes)
        self._file.write(np.ascontiguousarray(rows, float).data)
        self.length += len(rows)

    def read(self, start: int, stop: int) -> Array:
        self._file.seek(start * self._row_bytes)
        return np.frombuffer(self._file.read((stop - start) * self._row_bytes)).reshape(-1, self.width)

    def has_values(self, column: int) -> bool:
        return any(np.isfinite(self.read(*rows)[:, column]).any() for rows in slices(0, self.length))
