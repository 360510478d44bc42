"""JSON of any shape, by paths to its time, rate and values. OpenEEW is a preset."""

from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from spanwatch.config import Source
from spanwatch.formats.payloads.limits import BadMessage, nanoseconds, parse_json
from spanwatch.formats.payloads.reader import Reader
from spanwatch.samples import SLOWEST, Block

TICKS_PER_S = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
OPENEEW_HZ = 31.25  # its firmware's rate, which some versions do not state


def openeew(source: Source, nominal_hz: float) -> Source:
    """Its firmware's versions put each key at the top, under `d`, or in `traces`, which may be a list."""

    def anywhere(key: str) -> str:
        return "|".join(
            f"{top}{inside}{key}" for top in ("", "d.") for inside in ("", "traces.", "traces.0.")
        )

    paths = {"values": anywhere("{axis}"), "time": anywhere("device_t"), "rate": anywhere("sr")}
    rate_hz = source.rate_hz or (OPENEEW_HZ if SLOWEST * nominal_hz <= OPENEEW_HZ else None)
    return replace(source, unit=source.unit or "gal", stamp="last", rate_hz=rate_hz, **paths)


class Mapped(Reader):
    def read(self, topic: str, payload: bytes, now_ns: int) -> list[Block]:
        source, document = self.source, parse_json(payload, object)
        if source.match and str(self._find(document, source.match[0])) != source.match[1]:
            return []
        found, rate = self._find(document, source.values), self._find(document, source.rate)
        values = _as(list[float | None], found if isinstance(found, list | None) else [found], source.values)
        fs = None if rate is None else _as(float, rate, source.rate)
        return [self.block(self._time_ns(self._find(document, source.time)), fs, np.array(values, float))]

    def _time_ns(self, time: object) -> int:
        if isinstance(time, str) and ":" in time:
            moment = _as(datetime, time, self.source.time)
            return nanoseconds(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
        return nanoseconds(_as(float, time, self.source.time) / TICKS_PER_S[self.source.time_unit or "s"])

    def _find(self, document: object, paths: str | None) -> Any:
        """What the first of the paths to lead anywhere leads to."""
        axis = self.source.axis or "z"
        options = paths.replace("{axis}", axis).split("|") if paths else []
        found = (_follow(document, path.split(".")) for path in options)
        return next((value for value in found if value is not None), None)


def _follow(node: object, keys: list[str]) -> object:
    if not keys:
        return node
    key, *rest = keys
    if isinstance(node, dict):
        return _follow(node.get(key), rest)
    if isinstance(node, list) and key == "*":
        return [_follow(item, rest) for item in node]
    if isinstance(node, list) and key.isdecimal() and int(key) < len(node):
        return _follow(node[int(key)], rest)
    return None


def _as[T](kind: type[T], value: object, path: str | None) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)  # some gateways put numbers in quotes
    except msgspec.ValidationError as error:
        raise BadMessage("bad field", f"{path}: {'is missing' if value is None else error}") from None
