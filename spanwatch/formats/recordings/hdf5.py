"""HDF5, which includes NetCDF 4 and MATLAB 7.3."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import h5py
import numpy as np

from spanwatch.formats.recordings.channel import Channel
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.formats.recordings.variables import Variable, channels_of
from spanwatch.samples import Array


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    return channels_of([*_walk((), h5py.File(path), {})])  # the file closes with its last dataset


def _walk(path: tuple[str, ...], node: h5py.HLObject, inherited: Mapping[str, object]) -> Iterator[Variable]:
    own = {key: value for key, value in node.attrs.items() if not key.isupper()}  # capitals are HDF5's own
    attributes = {key: value for key, value in inherited.items() if key not in own} | own
    if isinstance(node, h5py.Group):
        for name, child in node.items():
            if child is not None and not name.startswith("#"):  # MATLAB's store for the contents of cells
                yield from _walk((*path, name), child, attributes)
    elif not isinstance(node, h5py.Dataset) or not node.size or "MATLAB_empty" in own:
        return
    elif own.get("MATLAB_class") == b"char":
        yield Variable.of(path, _matlab_texts(node))
    elif own.get("MATLAB_class") == b"cell":
        cells = [node.file[reference] for reference in node[()].flat]
        if all(cell.attrs.get("MATLAB_class") == b"char" for cell in cells):
            yield Variable.of(path, [_matlab_texts(cell)[0] for cell in cells])
        else:
            for number, cell in enumerate(cells, 1):
                yield from _walk((*path[:-1], f"{path[-1]}{number}"), cell, inherited)
    elif {"scale_factor", "add_offset", "_FillValue"} & own.keys():
        yield Variable(path, node.shape, node.dtype, lambda index: _unpack(node[index], own), attributes)
    else:
        yield Variable(path, node.shape, node.dtype, node.__getitem__, attributes)


def _matlab_texts(characters: h5py.Dataset) -> list[str]:
    return ["".join(map(chr, row)) for row in np.atleast_2d(characters[()].T)]


def _unpack(stored: Array, attributes: Mapping[str, Array]) -> Array:
    """Values that are packed by NetCDF's convention."""
    values = stored * attributes.get("scale_factor", 1.0) + attributes.get("add_offset", 0.0)
    return np.where(stored == attributes.get("_FillValue", np.nan), np.nan, values)
