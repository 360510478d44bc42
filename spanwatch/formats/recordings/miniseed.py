"""miniSEED 2 and 3. It holds counts, and no calibration."""

import logging
import mmap
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from pymseed import MiniSEEDError, MS3Record, get_error_messages, sourceid2nslc

from spanwatch.errors import InputError
from spanwatch.formats.recordings.channel import Channel, noted, round_rate
from spanwatch.formats.recordings.detection import MINISEED_SIGNATURE
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.formats.recordings.runs import places
from spanwatch.formats.recordings.seed import with_quantities
from spanwatch.samples import Array

log = logging.getLogger(__name__)

_INDEX = np.dtype([("start_ns", "i8"), ("count", "i8"), ("byte", "i8"), ("bytes", "i8"), ("fs", "f8")])
_SAME_RATE = 1e-4  # libmseed's tolerance for the records of one trace


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    """Index the records, which are unpacked only when their samples are read."""
    records = defaultdict(list)
    whole_bytes = 0
    for byte, record in _whole_records(path):
        count, fs, size = record.samplecnt, record.samprate, record.reclen
        whole_bytes += size
        if count and fs > 0:  # log records have no rate
            records[record.sourceid].append((record.starttime, count, byte, size, fs))
    if not whole_bytes:
        raise InputError("it has no whole miniSEED record")
    channels = with_quantities(
        [
            _channel(path, source, index)
            for source, entries in records.items()
            for index in _by_rate(np.sort(np.array(entries, _INDEX)))
        ]
    )
    if lost := path.stat().st_size - whole_bytes:
        return noted(
            channels, f"{lost} bytes are no whole data record, as in a cut or damaged file, and are left out"
        )
    return channels


def _whole_records(path: Path) -> Iterator[tuple[int, MS3Record]]:
    """Each with its place in the file. After damage, reading resumes at the next signature."""
    byte: int | None = 0
    while byte is not None:
        with suppress(MiniSEEDError), MS3Record.from_file(path, start_byte_offset=byte) as reader:
            for record in reader:
                yield byte, record
                byte += record.reclen
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            found = re.compile(MINISEED_SIGNATURE, re.DOTALL).search(content, byte + 1)
            byte = found.start() if found else None


def _by_rate(index: Array) -> Iterator[Array]:
    """A digitiser writes the rate that it measured into each record, so only large differences count."""
    while len(index):
        alike = np.abs(index["fs"] / index["fs"][0] - 1) <= _SAME_RATE
        yield index[alike]
        index = index[~alike]


def _channel(path: Path, source: str, index: Array) -> Channel:
    name = ".".join(sourceid2nslc(source))
    fs = round_rate(float(index["fs"].mean()), 1e-9)
    starts = places(name, fs, index["start_ns"], index["count"])
    stops = starts + index["count"]

    @cache
    def warn_once(byte: int) -> None:
        log.warning("%s: the record of %s at byte %d is damaged and is left out", path, name, byte)

    def read(start: int, stop: int) -> Array:
        values = np.full(stop - start, np.nan)
        with path.open("rb") as file:
            for i in np.flatnonzero((starts < stop) & (stops > start)):
                file.seek(index["byte"][i])
                samples = _unpacked(file.read(index["bytes"][i]))
                if samples is None:
                    warn_once(int(index["byte"][i]))
                    continue
                first, last = max(start, starts[i]), min(stop, stops[i])
                values[first - start : last - start] = samples[first - starts[i] : last - starts[i]]
        return values

    return Channel(name, int(stops.max()), read, True, "counts", fs, int(index["start_ns"][0]))


def _unpacked(content: bytes) -> Array | None:
    """A record's samples, unless they are damaged. Of a failed Steim check, libmseed only warns."""
    try:
        record = MS3Record.parse(content, unpack_data=True)
    except MiniSEEDError:
        return None
    failed = any("integrity check" in message for message in get_error_messages())
    return None if failed else np.array(record.np_datasamples)
