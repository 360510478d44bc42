"""What no message may exceed, whatever its format."""

import re

import msgspec
import numpy as np

from spanwatch.samples import DAY_S, NS, Reading

MAX_BYTES = 2_000_000
MAX_DEPTH = 32
MAX_SAMPLES = 65_536
MAX_RATE_HZ = 1e5
MAX_ACCELERATION = MAX_SLOW = 1e6
LATEST_S = 7e9  # in 2191, which also catches milliseconds
BURST_S = 600  # of the greatest rate of messages may come at once, whatever their times
HOUR_S = 3600
OLDEST_BACKLOG_S = 366 * DAY_S  # a flood of older samples is taken to come from a clock that was reset
COPIES = 2  # of each sample, since QoS 1 may deliver a message again

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class BadMessage(ValueError):
    """A message that cannot be used. `cause` is one of a few fixed words, fit for a metric's label."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail[:200])
        self.cause = cause


class Allowance:
    """Bounds a structure's readings: by the pace at which they arrive, or else by the time that they hold.

    A backlog comes at any pace, but no sensor has more than an hour of samples for each hour that has passed.
    """

    def __init__(self, sensors: int, per_sensor_s: float, sample_rate_hz: float) -> None:
        self._per_s, self._shortest_s = sensors * per_sensor_s, 1 / max(per_sensor_s, sample_rate_hz)
        self._left, self._at_ns = BURST_S * self._per_s, 0  # a token bucket
        self._held_s: dict[tuple[str, int], float] = {}  # by sensor and hour, of what came beyond the pace

    def spend(self, reading: Reading, now_ns: int) -> None:
        earned = max(now_ns - self._at_ns, 0) / NS * self._per_s
        self._left, self._at_ns = min(self._left + earned, BURST_S * self._per_s), now_ns
        if self._left >= 1:
            self._left -= 1
        elif not self._fits_its_hour(reading, now_ns):
            detail = f"over {self._per_s:g} a second, and no backlog; check the sender and its clock"
            raise BadMessage("too fast", detail)

    def _fits_its_hour(self, reading: Reading, now_ns: int) -> bool:
        if not -HOUR_S * NS < now_ns - reading.time_ns < OLDEST_BACKLOG_S * NS:
            return False
        # Thermometers share their hours, since a publisher can invent any number of names for them.
        key = "" if reading.quantity == "temperature" else reading.sensor, reading.time_ns // (HOUR_S * NS)
        seconds = len(reading.values) / reading.fs if reading.quantity == "acceleration" else 0.0
        self._held_s[key] = self._held_s.get(key, 0.0) + max(seconds, self._shortest_s)
        return self._held_s[key] <= COPIES * HOUR_S


def parse_json[T](payload: bytes, kind: type[T]) -> T:
    is_flat = payload.find(b"[") == payload.rfind(b"[") and payload.find(b"{", 1) < 0  # quicker than counting
    if not is_flat and payload.count(b"[") + payload.count(b"{") > MAX_DEPTH and _depth(payload) > MAX_DEPTH:
        raise BadMessage("too deep", f"nested more than {MAX_DEPTH} levels")
    try:
        return msgspec.json.decode(payload, type=kind)
    except msgspec.ValidationError as error:
        raise BadMessage("bad field", str(error)) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadMessage("not JSON", str(error)) from None


def nanoseconds(seconds: float) -> int:
    if not 0 <= seconds <= LATEST_S:
        raise BadMessage("bad field", "the time is not from 1970 to 2190; check its unit")
    return round(seconds * 1e6) * 1000  # a double holds today's time to a quarter of a microsecond


def _depth(payload: bytes) -> int:
    text = np.frombuffer(_STRING.sub(b"", payload), np.uint8)
    steps = np.isin(text, list(b"[{")).astype(np.int8) - np.isin(text, list(b"]}"))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))
