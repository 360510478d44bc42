"""miniSEED 2 and 3. It holds counts, and no calibration."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from pymseed import MS3Record, sourceid2nslc

from spanwatch.errors import InputError
from spanwatch.formats.recordings.channel import Channel
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.samples import NS, Array

_INDEX = np.dtype([("start_ns", "i8"), ("count", "i8"), ("byte", "i8"), ("bytes", "i8")])
_INSTRUMENTS = {
    "A": "tilt",
    "D": "pressure",
    "I": "humidity",
    "J": "rotation",
    "K": "temperature",
    "S": "strain",
    "W": "wind",
}


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    """Index the records, which are unpacked only when their samples are read."""
    records = defaultdict(list)
    byte = 0
    for record in MS3Record.from_file(path):
        if record.samplecnt and record.samprate > 0:  # log records have no rate
            records[record.sourceid, record.samprate].append(
                (record.starttime, record.samplecnt, byte, record.reclen)
            )
        byte += record.reclen
    return [_channel(path, *key, np.sort(np.array(index, _INDEX))) for key, index in records.items()]


def _channel(path: Path, source: str, fs: float, index: Array) -> Channel:
    codes = sourceid2nslc(source)
    name = ".".join(codes)
    # Each record is placed after the one before, so that a drifting clock opens no gaps.
    steps = np.rint(np.diff(index["start_ns"]) * fs / NS).astype(int)
    starts = np.r_[0, np.cumsum(steps)]
    stops = starts + index["count"]
    if stops.max() > 1000 * index["count"].sum():
        before, after = (
            index["start_ns"][steps.argmax() :][:2].astype("datetime64[ns]").astype("datetime64[s]")
        )
        raise InputError(f"the time of {name} jumps from {before} to {after}. Cut the file there")

    def read(start: int, stop: int) -> Array:
        values = np.full(stop - start, np.nan)
        with path.open("rb") as file:
            for i in np.flatnonzero((starts < stop) & (stops > start)):
                file.seek(index["byte"][i])
                record = MS3Record.parse(file.read(index["bytes"][i]), unpack_data=True)
                first, last = max(start, starts[i]), min(stop, stops[i])
                values[first - start : last - start] = record.np_datasamples[
                    first - starts[i] : last - starts[i]
                ]
        return values

    quantity = _INSTRUMENTS.get(codes[3][1:2], "")
    return Channel(
        name, int(stops.max()), read, True, "counts", fs, int(index["start_ns"][0]), quantity=quantity
    )
