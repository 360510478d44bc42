"""Which module reads a file: that of its suffix, or else that of the signature that it begins with."""

import re
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from spanwatch.formats.recordings.channel import Channel
from spanwatch.formats.recordings.options import ReadOptions

# A record of version 2 begins with its number, quality, codes and year, in either order of bytes.
MINISEED_SIGNATURE = rb"[\d \x00]{6}[DRQM][ \x00][\w \x00-]{12}([\x07\x08].|.[\x07\x08])|MS\x03"
_SIGNATURE_BYTES = 2**13


class _Format(NamedTuple):
    module: str  # it has `read_channels(path, options)`
    suffixes: str
    signature: bytes


_FORMATS = (
    _Format("npy", ".npy .npz", rb"\x93NUMPY"),
    _Format("matlab", ".mat", rb"MATLAB \d\.\d MAT-file"),
    _Format("hdf5", ".h5 .hdf5 .hdf .he5 .nc", rb"\x89HDF"),
    _Format("tdms", ".tdms", rb"TDSm"),
    _Format("uff", ".uff .unv .uff58 .uf .ufb", rb"    -1\s*\n +(58b|(58|151|164)\s*\n)"),
    _Format("miniseed", ".mseed .miniseed .mseed3 .ms .msd .seed", MINISEED_SIGNATURE),
    _Format("lvm", "", rb"LabVIEW Measurement"),
    _Format("peer", "", rb"(?i)([^\n]*\n){0,4}[^\n]*IN UNITS OF[^\n]*\n[^\n]*NPTS"),
    _Format("csmip", "", rb"(?i).*points of accel data equally spaced"),
    _Format("seismic", ".sac .gcf .evt .seg2 .sg2 .gse .gse2", rb"Origin Time +\d{4}/|TIMESERIES "),
)


def read_any(path: Path, options: ReadOptions) -> list[Channel]:
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    by_suffix = [known.module for known in _FORMATS if path.suffix.lower() in known.suffixes.split()]
    by_content = (known.module for known in _FORMATS if re.match(known.signature, start, re.DOTALL))
    module = by_suffix[0] if by_suffix else next(by_content, "text")
    channels: list[Channel] = import_module(f"{__package__}.{module}").read_channels(path, options)
    return channels
