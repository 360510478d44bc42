"""The rows of the journal. One holds a single reading, or a piece: a structure's readings of a few seconds.

A piece spares the disk the overhead of many rows and index entries, and is compressed without loss.
"""

from collections.abc import Iterator, Sequence
from compression import zstd
from typing import Literal, NamedTuple, get_args

import numpy as np
from msgspec import Struct

from spanwatch.samples import NS, Array, Block, Reading, Scalar, SlowQuantity
from spanwatch.store.database import COMPRESSION, corruption, pack, unpack

SAMPLE = np.dtype("<f4")
SPAN_NS = 10 * NS  # within which all the readings of a piece start
MOST_READINGS = 1000  # in a piece
QUANTITIES = {"acceleration", *get_args(SlowQuantity)}

Quantity = Literal["acceleration"] | SlowQuantity
Heading = tuple[str, Quantity, int, float | None, int]  # a reading's sensor, quantity, time, rate and length


class Index(Struct, array_like=True):
    planes: int
    headings: list[Heading]


class Entry(NamedTuple):
    id: int  # readings are numbered in order of arrival
    received_s: float
    structure: str
    reading: Reading


class Row(NamedTuple):
    """As the tables `journal` and `excerpts` have it. The comments say what a piece puts there."""

    id: int  # that of its last reading
    received_s: float
    structure: str
    sensor: str  # its accelerometers, with a slash between them
    start_ns: int  # the earliest time of a reading
    fs: float | None
    samples: bytes
    quantity: Quantity  # acceleration, if it has any
    last_ns: int | None = None  # the latest time of a reading; only a piece has one

    @staticmethod
    def of(id: int, received_s: float, structure: str, readings: Sequence[Reading]) -> Row:
        headings, values = zip(*map(_parts, readings), strict=True)
        samples = np.concatenate(values, dtype=SAMPLE)
        sensors, quantities, times_ns, rates, _ = zip(*headings, strict=True)
        if len(readings) == 1:
            return Row(
                id, received_s, structure, sensors[0], times_ns[0], rates[0], samples.tobytes(), quantities[0]
            )
        names = "/".join(dict.fromkeys(each.sensor for each in readings if each.quantity == "acceleration"))
        packed = min((_compressed(headings, samples, planes) for planes in (1, SAMPLE.itemsize)), key=len)
        quantity: Quantity = "acceleration" if names else quantities[0]
        return Row(id, received_s, structure, names, min(times_ns), None, packed, quantity, max(times_ns))

    def entries(self) -> list[Entry]:
        """In order of arrival. A damaged row raises SQLite's error for corruption."""
        if self.quantity not in QUANTITIES or not isinstance(self.samples, bytes):
            raise corruption("a stored reading is damaged")
        try:
            if self.last_ns is None:
                samples = np.frombuffer(self.samples, SAMPLE)
                headings = [(self.sensor, self.quantity, self.start_ns, self.fs, len(samples))]
            else:
                headings, samples = _expanded(self.samples)
        except (ValueError, zstd.ZstdError) as error:
            raise corruption(f"a stored reading is damaged: {error}") from error
        readings = enumerate(_readings(headings, samples), self.id + 1 - len(headings))
        return [Entry(id, self.received_s, self.structure, reading) for id, reading in readings]


def pieces(readings: Sequence[Reading]) -> Iterator[Sequence[Reading]]:
    """One structure's readings, in their order, cut so that each part fits a row."""
    first = earliest_ns = latest_ns = 0
    for i, reading in enumerate(readings):
        time_ns = reading.time_ns
        if i and (i - first == MOST_READINGS or not latest_ns - SPAN_NS < time_ns < earliest_ns + SPAN_NS):
            yield readings[first:i]
            first = i
        if i == first:
            earliest_ns = latest_ns = time_ns
        earliest_ns, latest_ns = min(earliest_ns, time_ns), max(latest_ns, time_ns)
    yield readings[first:]


def _parts(reading: Reading) -> tuple[Heading, Array | list[float]]:
    if reading.quantity == "acceleration":
        return (
            reading.sensor,
            "acceleration",
            reading.start_ns,
            reading.fs,
            len(reading.values),
        ), reading.values
    return (reading.sensor, reading.quantity, reading.time_ns, None, 1), [reading.value]


def _readings(headings: Sequence[Heading], samples: Array) -> Iterator[Reading]:
    first = 0
    for sensor, quantity, time_ns, fs, length in headings:
        if quantity == "acceleration":
            yield Block(sensor, time_ns, fs or 0, samples[first : first + length])
        else:
            yield Scalar(sensor, quantity, time_ns, float(str(samples[first])))
        first += length


def _compressed(headings: Sequence[Heading], samples: Array, planes: int) -> bytes:
    """A converter's few levels compress best as they are, and finer numbers in four `planes` of bytes."""
    compressor, index = zstd.ZstdCompressor(options=COMPRESSION), pack(Index(planes, list(headings)))
    parts = (
        len(index).to_bytes(4) + index,
        *map(np.ndarray.tobytes, samples.view(np.uint8).reshape(-1, planes).T),
    )
    return (
        b"".join([compressor.compress(part, compressor.FLUSH_BLOCK) for part in parts]) + compressor.flush()
    )


def _expanded(packed: bytes) -> tuple[list[Heading], Array]:
    data = zstd.decompress(packed)
    start = 4 + int.from_bytes(data[:4])
    index = unpack(data[4:start], Index)
    by_plane = np.frombuffer(data, np.uint8, offset=start).reshape(index.planes, -1)
    return index.headings, np.stack(list(by_plane), axis=1).reshape(-1).view(SAMPLE)
