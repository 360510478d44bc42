"""What the readers of all formats share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from spanwatch.config import Source
from spanwatch.config.source import Unit
from spanwatch.formats.payloads import limits
from spanwatch.formats.payloads.limits import BadMessage
from spanwatch.formats.recordings.labels import acceleration_scale
from spanwatch.samples import LONGEST_BLOCK_S, NS, Array, Block

UNITS = {unit: acceleration_scale(unit) for unit in get_args(Unit)}


@dataclass
class Context:
    """What readers keep between messages."""

    notes: dict[str, bytes] = field(default_factory=dict)  # to be kept across restarts
    requests: dict[str, bytes] = field(default_factory=dict)  # payloads to be published, by topic


@dataclass
class Reader(ABC):
    """Reads one sensor's messages."""

    sensor: str
    source: Source
    topic: str
    nominal_hz: float
    context: Context

    @property
    def topics(self) -> list[str]:
        return [self.topic]

    @abstractmethod
    def read(self, topic: str, payload: bytes, now_ns: int) -> list[Block]: ...

    def block(
        self, time_ns: int, fs: float | None, values: Array | Sequence[float | None], unit: str = "m/s^2"
    ) -> Block:
        """The samples in m/s², within the limits. The config's unit overrides the message's."""
        source = self.source
        fs = source.rate_hz or self.nominal_hz if fs is None else fs
        if (scale := UNITS.get(source.unit or unit)) is None:
            raise BadMessage("bad field", f"{unit!r} is no unit of acceleration; set the source's unit")
        with np.errstate(all="ignore"):
            factor = scale * source.scale * source.sign
            samples = np.array(values if factor == 1 else np.asarray(values, float) * factor, np.float32)
            is_small = float(samples.dot(samples)) < limits.MAX_ACCELERATION**2  # quicker than testing each
        if not 0 < fs <= limits.MAX_RATE_HZ or not len(samples):
            raise BadMessage("bad field", f"it needs samples, at up to {limits.MAX_RATE_HZ:g} Hz")
        if len(samples) > min(limits.MAX_SAMPLES, LONGEST_BLOCK_S * fs):
            raise BadMessage("too large", f"over {limits.MAX_SAMPLES:,} samples or {LONGEST_BLOCK_S} s")
        if not is_small and np.count_nonzero(np.abs(samples) > limits.MAX_ACCELERATION):
            raise BadMessage("bad field", f"a sample is beyond {limits.MAX_ACCELERATION:g} m/s²")
        if source.stamp == "last":
            time_ns -= round((len(samples) - 1) * NS / fs)
        if not 0 <= time_ns <= limits.LATEST_S * NS:
            raise BadMessage("bad field", "the time is not from 1970 to 2190")
        return Block(self.sensor, time_ns, fs, samples)


def unpack(data: bytes, dtype: str) -> Array:
    try:
        return np.frombuffer(data, dtype)
    except ValueError:
        raise BadMessage("malformed", "the bytes are not a whole number of samples") from None
