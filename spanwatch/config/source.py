"""Where a sensor's samples come from, and how to read them."""

from collections.abc import Iterator
from typing import Literal

from spanwatch.config.tables import Positive, Table

Format = Literal["native", "json", "openeew", "cpsens", "sparkplug"]
Unit = Literal["m/s^2", "m/s2", "m/s²", "mm/s^2", "um/s^2", "g", "mg", "gal"]


class Source(Table, frozen=True):
    format: Format = "native"
    topic: str | None = None
    unit: Unit | None = None
    scale: Positive = 1.0  # units a count
    sign: Literal[1, -1] = 1
    axis: Literal["x", "y", "z"] | None = None
    rate_hz: Positive | None = None  # where a message states none
    stamp: Literal["first", "last"] | None = None  # the sample that a message's time belongs to
    metric: str | None = None
    # Dotted paths into JSON:
    values: str | None = None
    time: str | None = None
    rate: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    match: tuple[str, str] | None = None  # a path and its value, where devices share a topic


# The keys that each format needs, and those that it may have besides unit, scale and sign.
KEYS: dict[Format, tuple[set[str], set[str]]] = {
    "native": (set(), {"topic"}),
    "json": ({"topic", "values", "time"}, {"axis", "rate", "rate_hz", "stamp", "time_unit", "match"}),
    "openeew": ({"topic", "axis"}, {"rate_hz", "match"}),
    "cpsens": ({"topic"}, {"rate_hz"}),
    "sparkplug": ({"topic", "metric"}, {"rate_hz", "stamp"}),
}


def source_problems(source: Source) -> Iterator[str]:
    """Each problem reads `key: cause; remedy`."""
    needed, optional = KEYS[source.format]
    given = {key for key in source.__struct_fields__ if getattr(source, key) is not None}
    for key in sorted(needed - given):
        yield f'{key}: is missing; format "{source.format}" needs it'
    for key in sorted(given - needed - optional - {"format", "unit", "scale", "sign"}):
        yield f'{key}: means nothing to format "{source.format}"; remove it, or set format'
    if source.topic is None:
        return
    if not source.topic or not source.topic.isprintable() or set(source.topic) & set("+#"):
        yield "topic: must be one topic, without + or #"
    elif source.format == "cpsens" and not (source.topic.endswith("/data") and source.topic.count("/") >= 5):
        yield 'topic: write it as "cpsens/DAQ/MODULE/CHANNEL/acc/raw/data"'
    elif source.format == "sparkplug":
        match source.topic.split("/"):
            case ["spBv1.0", _, "NDATA", _] | ["spBv1.0", _, "DDATA", _, _]:
                pass
            case _:
                yield 'topic: write it as "spBv1.0/GROUP/DDATA/NODE/DEVICE" or "spBv1.0/GROUP/NDATA/NODE"'
