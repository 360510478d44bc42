"""MATLAB files. Version 7.3 is HDF5."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from spanwatch.formats.recordings.channel import Channel
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.formats.recordings.variables import Variable, channels_of


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    with path.open("rb") as file:
        if matfile_version(file)[0] < 2:
            contents = loadmat(file, simplify_cells=True)
            return channels_of([*_walk((), {k: v for k, v in contents.items() if not k.startswith("__")})])
    from spanwatch.formats.recordings import hdf5

    return hdf5.read_channels(path, options)


def _walk(path: tuple[str, ...], value: object, cell: int = 0) -> Iterator[Variable]:
    """The arrays in structs and cells, however deep."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _walk((*path, name), item)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        if all(isinstance(item, str) for item in value):
            yield Variable.of(path, list(value))
        else:
            for number, item in enumerate(value, 1):
                yield from _walk((*path[:-1], f"{path[-1]}{number}"), item, number)
    else:
        yield Variable.of(path, value, cell)
