"""The native MQTT messages, to and from readings."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from spanwatch.samples import NS, Block, Reading, Temperature

MAX_BYTES = 2_000_000
MAX_SAMPLES = 65_536
MAX_SECONDS = 120

Seconds = Annotated[float, Meta(ge=0, le=7e9)]  # the bound also catches milliseconds
Acceleration = Annotated[float, Meta(ge=-1e6, le=1e6)]


class BadMessage(ValueError):
    """A message that cannot be used. `cause` is one of a few fixed words, fit for a metric's label."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


class _Accel(Struct):
    t: Seconds
    fs: Annotated[float, Meta(gt=0, le=1e5)]
    values: Annotated[list[Acceleration | None], Meta(min_length=1, max_length=MAX_SAMPLES)]


class _Temperature(Struct):
    t: Seconds
    value: Annotated[float, Meta(ge=-80, le=100)]


def subscription(structure: str) -> str:
    return f"spanwatch/{structure}/+/+"


def encode(structure: str, reading: Reading) -> tuple[str, bytes]:
    """The topic and payload. A missing sample becomes null."""
    message: Struct
    if isinstance(reading, Block):
        quantity, message = "accel", _Accel(reading.start_ns / NS, float(reading.fs), reading.values.tolist())
    else:
        quantity, message = "temperature", _Temperature(reading.time_ns / NS, float(reading.celsius))
    return f"spanwatch/{structure}/{reading.sensor}/{quantity}", msgspec.json.encode(message)


def decode(topic: str, payload: bytes | bytearray) -> tuple[str, Reading]:
    """The structure's name and the reading."""
    if len(payload) > MAX_BYTES:
        raise BadMessage("too large", f"{len(payload):,} bytes, and the limit is {MAX_BYTES:,}")
    try:
        match topic.split("/"):
            case ["spanwatch", structure, sensor, "accel"]:
                return structure, _block(sensor, msgspec.json.decode(payload, type=_Accel))
            case ["spanwatch", structure, sensor, "temperature"]:
                message = msgspec.json.decode(payload, type=_Temperature)
                return structure, Temperature(sensor, _nanoseconds(message.t), message.value)
    except msgspec.ValidationError as error:
        raise BadMessage("bad field", str(error)) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadMessage("not JSON", str(error)) from None
    raise BadMessage("unknown topic", "it should end in /accel or /temperature")


def _block(sensor: str, message: _Accel) -> Block:
    if len(message.values) > MAX_SECONDS * message.fs:
        raise BadMessage("too large", f"more than {MAX_SECONDS} s of samples")
    return Block(sensor, _nanoseconds(message.t), message.fs, np.array(message.values, np.float32))


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000  # a double holds today's time to a quarter of a microsecond
