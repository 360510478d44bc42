"""The V2 files of CSMIP and CESMD: for each channel, blocks of acceleration, velocity and displacement."""

import re
from pathlib import Path

import numpy as np

from spanwatch.formats.recordings.channel import Channel, array_reader, round_rate, shortfall
from spanwatch.formats.recordings.options import ReadOptions

_ACCELERATIONS = re.compile(
    r"(?i)(?P<count>\d+) +points of accel data equally spaced at +(?P<step>[\d.]+)(?P<rest>.*)\n"
    r"(?P<lines>([-+.\dE ]+(\n|\Z))*)"
)
_FIELD_WIDTH = 10  # where the block states no Fortran format


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    with options.open(path) as file:
        text = file.read()
    blocks = list(_ACCELERATIONS.finditer(text))
    return [_channel(block, str(number)) for number, block in enumerate(blocks, 1)]


def _channel(block: re.Match[str], name: str) -> Channel:
    stated = re.search(r"(?i)\(\d+[fe](\d+)\.", block["rest"])
    width = int(stated[1]) if stated else _FIELD_WIDTH
    count = int(block["count"])
    fields = [
        field for line in block["lines"].splitlines() for field in re.findall(f".{{{width}}}", line.rstrip())
    ]
    values = np.array(fields[:count], float)
    unit = re.search(r"(?i)(?:\bin|units:) +([^\s.)]+)", block["rest"])
    return Channel(
        name,
        len(values),
        array_reader(values),
        named=False,
        unit=unit[1] if unit else "",
        fs=round_rate(1 / float(block["step"])),
        notes=shortfall(f"channel {name}", len(values), count),
    )
