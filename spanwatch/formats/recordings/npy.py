"""NumPy's NPY, and NPZ archives of it."""

import math
from pathlib import Path

import numpy as np

from spanwatch.formats.recordings.channel import Channel, noted, shortfall
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.formats.recordings.variables import Variable, channels_of
from spanwatch.samples import Array


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    if path.suffix.lower() == ".npz":
        with np.load(path) as archive:
            return channels_of([Variable.of((name,), archive[name]) for name in archive])
    array, stated_rows = _mapped(path)
    # Mapping the file anew for each slice lets go of the pages that were read before.
    whole = Variable((), array.shape, array.dtype, lambda index: np.array(_mapped(path)[0][index]))
    if not whole.is_series:
        return []
    return noted(channels_of([whole]), *shortfall("the array", max(array.shape), stated_rows))


def _mapped(path: Path) -> tuple[Array, int]:
    """The array, or its whole rows if it was cut between two instants, and the rows that it should have."""
    with path.open("rb") as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
            row_bytes = math.prod(shape[1:]) * dtype.itemsize
            if shape and shape[0] == max(shape) and row_bytes and not (fortran_order or dtype.hasobject):
                rows = min((path.stat().st_size - file.tell()) // row_bytes, shape[0])
                return np.memmap(file, dtype, "r", file.tell(), (rows, *shape[1:])), shape[0]
    return np.lib.format.open_memmap(path, "r"), 0
