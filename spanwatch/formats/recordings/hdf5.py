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
    return channels_of([*_walk((), h5py.File(path), ())])  # the file closes with its last dataset


def _walk(
    path: tuple[str, ...], node: h5py.HLObject, inherited: tuple[Mapping[str, object], ...], cell: int = 0
) -> Iterator[Variable]:
    own = dict(node.attrs)
    if "CLASS" in own:  # in a dimension scale or a table, NAME is the library's own
        own.pop("NAME", None)
    attributes = (*inherited, own)
    if isinstance(node, h5py.Group):
        for name, child in node.items():
            if child is not None and not name.startswith("#"):  # MATLAB's store for the contents of cells
                yield from _walk((*path, name), child, attributes)
    elif not isinstance(node, h5py.Dataset) or not node.size or "MATLAB_empty" in own:
        return
    elif own.get("MATLAB_class") == b"char":
        yield Variable.of(path, _matlab_texts(node))
    elif own.get("MATLAB_class") == b"cell":
        items = [node.file[reference] for reference in node[()].flat]
        if all(item.attrs.get("MATLAB_class") == b"char" for item in items):
            yield Variable.of(path, [_matlab_texts(item)[0] for item in items])
        else:
            for number, item in enumerate(items, 1):
                yield from _walk((*path[:-1], f"{path[-1]}{number}"), item, inherited, number)
    elif {"scale_factor", "add_offset", "_FillValue"} & own.keys():
        yield Variable(
            path, node.shape, node.dtype, lambda index: _unpack(node[index], own), attributes, cell
        )
    else:
        yield Variable(path, node.shape, node.dtype, node.__getitem__, attributes, cell)


def _matlab_texts(characters: h5py.Dataset) -> list[str]:
    return ["".join(map(chr, row)) for row in np.atleast_2d(characters[()].T)]


def _unpack(stored: Array, attributes: Mapping[str, Array]) -> Array:
    """Values that are packed by NetCDF's convention."""
    values = stored * attributes.get("scale_factor", 1.0) + attributes.get("add_offset", 0.0)
    return np.asarray(np.where(stored == attributes.get("_FillValue", np.nan), np.nan, values))
