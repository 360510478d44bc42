"""CP-SENS: binary data on one topic for each channel, described by JSON on a topic beside it."""

import struct
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct, field

from spanwatch.formats.payloads.limits import MAX_ACCELERATION, MAX_RATE_HZ, BadMessage, parse_json
from spanwatch.formats.payloads.reader import Reader, unpack
from spanwatch.samples import LONGEST_BLOCK_S, NS, Array, Block

HEADER = struct.Struct("<HHQQQ")  # its length, the metadata's version, seconds, nanoseconds, first index
SAMPLE_TYPES = {"float": "<f4", "double": "<f8"}
SMALLEST = 1e-20  # of any sample but zero: below even the rounding errors of a computed signal
SPARE_BITS = 2**29 - 1  # of a double, which are zero if it holds a float's value
FEWEST_WIDENED = 4  # samples with such bits, which floats would hardly show by chance


class _Data(Struct, rename="pascal"):
    type: Literal["float", "double"] = "float"
    unit: Annotated[str, Meta(max_length=32)] = "m/s^2"


class _Stage(Struct, rename="pascal"):
    sampling: Annotated[float, Meta(ge=0.01, le=MAX_RATE_HZ)] | None = None


class _Metadata(Struct, rename="pascal"):
    data: _Data
    chain: Annotated[list[_Stage], Meta(min_length=1, max_length=32)] = field(name="Analysis chain")


class CpSens(Reader):
    @property
    def topics(self) -> list[str]:
        return [self.topic, self.topic.removesuffix("data") + "metadata"]

    def read(self, topic: str, payload: bytes, now_ns: int) -> list[Block]:
        if topic != self.topic:
            self.context.notes[self.topic] = msgspec.json.encode(parse_json(payload, _Metadata))
            return []
        if len(payload) < HEADER.size or HEADER.unpack_from(payload)[0] < HEADER.size:
            raise BadMessage("malformed", "the header is cut short")
        length, _, seconds, nanoseconds, index = HEADER.unpack_from(payload)
        data, fs = self._described(payload[length:])
        values = unpack(payload[length:], SAMPLE_TYPES[data.type])
        time_ns = seconds * NS + nanoseconds or self._by_index(index / fs, len(values) / fs, now_ns)
        return [self.block(time_ns, fs, values, data.unit)]

    def _described(self, samples: bytes) -> tuple[_Data, float]:
        if note := self.context.notes.get(self.topic):
            metadata = parse_json(note, _Metadata)
            data, fs = metadata.data, metadata.chain[0].sampling or self.source.rate_hz
        else:
            data, fs = _Data("double" if _are_doubles(samples) else "float"), self.source.rate_hz
        if fs is None:
            raise BadMessage("no metadata", "its rate is not yet known; wait, or set the source's rate_hz")
        return data, fs

    def _by_index(self, elapsed_s: float, length_s: float, now_ns: int) -> int:
        """For a unit with no clock. A module's channels share an origin, dated by its first arrival."""
        if elapsed_s * NS > now_ns:
            raise BadMessage("bad field", "the sample index reaches back before 1970")
        module, notes = self.topic.rsplit("/", 4)[0], self.context.notes
        origin_ns, reached_s = msgspec.json.decode(notes.get(module, b"[null, 0]"))
        if origin_ns is None or elapsed_s < reached_s - LONGEST_BLOCK_S:  # the acquisition has started again
            origin_ns, reached_s = now_ns - round((elapsed_s + length_s) * NS), 0
        notes[module] = msgspec.json.encode([origin_ns, max(reached_s, elapsed_s)])
        return int(origin_ns + round(elapsed_s * NS))


def _are_doubles(samples: bytes) -> bool:
    """Read as a float, the low half of a double is a number of any size, or else has hardly any bits set."""
    if len(samples) % 8 or not _are_plausible(doubles := np.frombuffer(samples, "<f8")):
        return False
    are_widened = not (doubles.view("<u8") & SPARE_BITS).any()
    is_lively = np.count_nonzero(doubles) >= max(len(doubles) / 2, FEWEST_WIDENED)
    return bool(are_widened and is_lively) or not _are_plausible(doubles.view("<f4")[::2])


def _are_plausible(values: Array) -> bool:
    """A missing sample is plausible too."""
    sizes = np.abs(values)
    return not ((sizes > MAX_ACCELERATION) | ((sizes > 0) & (sizes < SMALLEST))).any()
