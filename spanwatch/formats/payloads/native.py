"""Spanwatch's own messages: JSON, and a compact binary form."""

import struct
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from spanwatch.formats.payloads.limits import MAX_SLOW, BadMessage, nanoseconds, parse_json
from spanwatch.formats.payloads.reader import Reader, unpack
from spanwatch.samples import NS, Block, Reading, Scalar, SlowQuantity

MAGIC = b"SW1"
HEADER = struct.Struct("<3scqd")  # magic, type of the samples, time in nanoseconds, rate
SAMPLE_TYPES = {b"f": "<f4", b"h": "<i2", b"i": "<i4"}


class _Accel(Struct):
    t: float
    fs: float
    values: list[float | None]


class _Slow(Struct):
    t: float
    value: Annotated[float, Meta(ge=-MAX_SLOW, le=MAX_SLOW)]


class _Temperature(_Slow):
    value: Annotated[float, Meta(ge=-80, le=100)]


class Native(Reader):
    def read(self, topic: str, payload: bytes, now_ns: int) -> list[Block]:
        if not payload.startswith(MAGIC):
            message = parse_json(payload, _Accel)
            return [self.block(nanoseconds(message.t), message.fs, message.values)]
        if len(payload) < HEADER.size or payload[3:4] not in SAMPLE_TYPES:
            raise BadMessage("malformed", "the header is cut short, or names no known type of sample")
        _, kind, time_ns, fs = HEADER.unpack_from(payload)
        return [self.block(time_ns, fs, unpack(payload[HEADER.size :], SAMPLE_TYPES[kind]))]


def native_topic(structure: str, sensor: str, quantity: str = "accel") -> str:
    return f"spanwatch/{structure}/{sensor}/{quantity}"


def read_scalar(sensor: str, quantity: SlowQuantity, payload: bytes) -> Scalar:
    if not (sensor.isprintable() and 0 < len(sensor) <= 64):
        raise BadMessage("unknown sensor", "a thermometer's name has 1 to 64 printable characters")
    message = parse_json(payload, _Temperature if quantity == "temperature" else _Slow)
    return Scalar(sensor, quantity, nanoseconds(message.t), message.value)


def encode(structure: str, reading: Reading) -> tuple[str, bytes]:
    """The topic and JSON payload. A missing sample becomes null."""
    quantity: str
    message: Struct
    if reading.quantity == "acceleration":
        quantity, message = "accel", _Accel(reading.start_ns / NS, float(reading.fs), reading.values.tolist())
    else:
        quantity, message = reading.quantity, _Slow(reading.time_ns / NS, float(reading.value))
    return native_topic(structure, reading.sensor, quantity), msgspec.json.encode(message)


def encode_binary(structure: str, block: Block) -> tuple[str, bytes]:
    header = HEADER.pack(MAGIC, b"f", block.start_ns, block.fs)
    return native_topic(structure, block.sensor), header + block.values.astype("<f4").tobytes()
