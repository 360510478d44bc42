"""Rate, start, names and units, from the variables, attributes or preamble that people put them in."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import as_numbers, round_rate
from spanwatch.formats.recordings.clock import unix_ns, unix_unit

# Keys are matched in lower case, without spaces or punctuation.
_RATE = r"(fs|sr|sps|srate|rate|odr|fsamp|(samp|sample|sampling|data|scan|output)(rate|freq|frequency))(hz)?"
_INTERVAL = r"(dt|deltat|deltax|timestep|wfincrement|(sample|sampling)(interval|period))s?"
_START = r"(t0|start|starttime|startdate|timestart|wfstarttime)(utc|s|ns)?"
_NAMES = r"(channel|chan|ch|column|sensor)?(names?|labels?)|channels|columns|sensors"
_UNITS = r"(channel|eng|engineering)?units?(string)?"

_NUMBER_ENTRY = r'([^\d,;:=\t]+)[\s,;:="]+(\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?) *(\w*)'
_TEXT_ENTRY = r'([^,;:=\t]+)[,;:=\t][\s,;"]*([^,;"\t]+?)[\s,;"]*'


@dataclass(frozen=True)
class Stated:
    fs: float | None
    start_ns: int | None
    names: tuple[str, ...]
    units: tuple[str, ...]


def stated_in(entries: Mapping[str, object]) -> Stated:
    """What the entries state. Of two that state the same thing, the later holds."""

    def find(pattern: str) -> list[object]:
        keys = (key for key in reversed(list(entries)) if re.fullmatch(pattern, _compact(key)))
        return [entries[key] for key in keys]

    rates = [
        *map(_positive, find(_RATE)),
        *(round_rate(1 / dt) for dt in map(_positive, find(_INTERVAL)) if dt),
    ]
    return Stated(
        next(filter(None, rates), None),
        next(filter(None, map(_instant_ns, find(_START))), None),
        next(filter(None, map(_texts, find(_NAMES))), ()),
        next(filter(None, map(_texts, find(_UNITS))), ()),
    )


def stated_in_preamble(lines: Sequence[str]) -> Stated:
    """What lines such as `Sample rate (Hz);100`, `# dt = 5 ms` and `Units: g` state."""
    entries: dict[str, object] = {}
    for line in lines:
        for key, number, unit in re.findall(_NUMBER_ENTRY, line):
            name, key_unit = labels.split_label(key.strip('"#% '))
            unit = unit or key_unit
            scale = 1e3 if unit.lower() == "khz" else labels.seconds_per_tick("", unit) or 1.0
            entries[name] = float(number.replace(",", ".")) * scale
        if (text := re.fullmatch(_TEXT_ENTRY, line)) and (_iso_seconds(text[2]) or labels.is_unit(text[2])):
            entries[text[1]] = text[2]
    return stated_in(entries)


def time_origin(unit: str) -> tuple[float, float] | None:
    """The seconds in a tick and the Unix time of tick zero, from a unit like `seconds since 2027-01-01`."""
    tick, _, date = unit.partition(" since ")
    tick_s, origin_s = labels.seconds_per_tick("", tick), _iso_seconds(date)
    return (tick_s, origin_s) if tick_s and origin_s is not None else None


def _compact(key: str) -> str:
    return labels.words(key).replace(" ", "")


def _texts(value: object) -> tuple[str, ...]:
    items = np.ravel(np.asarray(value, object)).tolist()
    texts = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in items]
    return tuple(text.strip() for text in texts) if all(isinstance(text, str) for text in texts) else ()


def _positive(value: object) -> float | None:
    with suppress(TypeError, ValueError):
        number = float(np.asarray(value).item())
        return number if 0 < number < np.inf else None
    return None


def _instant_ns(value: object) -> int | None:
    if isinstance(value, np.datetime64):
        return unix_ns(float(as_numbers(np.asarray(value))))
    if number := _positive(value):
        return unix_ns(number * (unix_unit(number) or 0))
    texts = _texts(value)
    return unix_ns(_iso_seconds(texts[0]) or 0) if texts and ":" in texts[0] else None  # a day is no start


def _iso_seconds(text: str) -> float | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
