"""The AT2 files of the PEER ground motion database: one channel, with several samples on each line."""

import re
from pathlib import Path

import numpy as np

from spanwatch.errors import InputError
from spanwatch.formats.recordings.channel import Channel, array_reader, round_rate, shortfall
from spanwatch.formats.recordings.options import ReadOptions

# The last line is `NPTS= 4000, DT= .0100 SEC`, or in older files `4000 .0100 NPTS, DT`.
_HEADER = re.compile(
    r"(?i)IN UNITS OF +(?P<unit>[^\s.,]+).*\n[^\d\n]*(?P<count>\d+)[^\d.\n]+(?P<step>[\d.]+(E[-+]\d+)?).*\n"
)


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    with options.open(path) as file:
        text = file.read()
    if not (header := _HEADER.search(text)):
        raise InputError("its header, which is that of a PEER record, lacks the numbers for NPTS and DT")
    count = int(header["count"])
    cells = re.sub(r"(?<=\d)-", " -", text[header.end() :]).split()  # a minus sign may take a blank's place
    if len(cells) < count and not text[-1].isspace():
        cells.pop()  # the file was cut, perhaps within this number
    values = np.array(cells[:count], float)
    fs = round_rate(1 / float(header["step"]))
    unit, notes = header["unit"].lower(), shortfall("the record", len(values), count)
    return [Channel("1", len(values), array_reader(values), named=False, unit=unit, fs=fs, notes=notes)]
