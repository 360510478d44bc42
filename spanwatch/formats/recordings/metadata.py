"""Rate, start, names and units, from the variables, attributes or preamble that people put them in."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import ROUNDED_RATE, as_numbers, round_rate
from spanwatch.formats.recordings.clock import unix_ns, unix_unit

Entries = Mapping[str, object] | Iterable[tuple[str, object]]

# Keys are matched in lower case, without spaces or punctuation.
_RATE = r"(fs|sr|sps|srate|rate|odr|fsamp|(samp|sample|sampling|data|scan|output)(rate|freq|frequency))(hz)?"
_INTERVAL = r"(dt|deltat|deltax|timestep|wfincrement|(sample|sampling)(interval|period))s?"
_START = r"(t0|start|starttime|startdate|timestart|wfstarttime)(utc|s|ns)?"
_NAMES = r"(channel|chan|ch|column|sensor|signal)?(names?|labels?)|channels|columns|sensors"
_UNITS = r"(channel|eng|engineering)?units?(string)?"

_NUMBER_ENTRY = r'([^\d,;:=\t]+)[\s,;:="]+(\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?) *(\w*)'
_TEXT_ENTRY = r'([^,;:=\t]+)[,;:=\t][\s,;"]*([^,;"\t]+?)[\s,;"]*'


@dataclass(frozen=True)
class Stated:
    fs: float | None
    start_ns: int | None
    names: tuple[str, ...]
    units: tuple[str, ...]
    notes: tuple[str, ...] = ()


def stated_in(*layers: Entries) -> Stated:
    """What the layers state, from the file's entries to the channel's own, which overrule them."""
    stated = [
        _stated_in_layer([*(layer.items() if isinstance(layer, Mapping) else layer)]) for layer in layers
    ][::-1]
    return Stated(
        next((layer.fs for layer in stated if layer.fs), None),
        next((layer.start_ns for layer in stated if layer.start_ns), None),
        next((layer.names for layer in stated if layer.names), ()),
        next((layer.units for layer in stated if layer.units), ()),
        tuple(note for layer in stated for note in layer.notes),
    )


def _stated_in_layer(entries: Sequence[tuple[str, object]]) -> Stated:
    """Rates or units that contradict one another belong to different channels, so none is taken for all."""

    def find(pattern: str) -> list[object]:
        return [value for key, value in reversed(entries) if re.fullmatch(pattern, _compact(key))]

    intervals = filter(None, map(_positive, find(_INTERVAL)))
    rates = [*filter(None, map(_positive, find(_RATE))), *(round_rate(1 / dt) for dt in intervals)]
    units = list(dict.fromkeys(filter(any, map(_texts, find(_UNITS)))))
    notes = []
    if rates and max(rates) / min(rates) - 1 > ROUNDED_RATE:
        notes.append(f"it states rates of {min(rates):g} and {max(rates):g} Hz, and neither is taken")
        rates = []
    if len(units) > 1:
        shown = ", ".join(unit for stated in units for unit in stated)
        notes.append(
            f"it states several units ({shown}) but not of which channel, so values stay as they are"
        )
        units = []
    return Stated(
        next(iter(rates), None),
        next(filter(None, map(_instant_ns, find(_START))), None),
        next(filter(None, map(_texts, find(_NAMES))), ()),
        next(iter(units), ()),
        tuple(notes),
    )


def stated_in_preamble(lines: Sequence[str]) -> Stated:
    """What lines such as `Sample rate (Hz);100`, `# dt = 5 ms` and `Units: g` state."""
    entries: list[tuple[str, object]] = []
    for line in lines:
        for key, number, unit in re.findall(_NUMBER_ENTRY, line):
            name, key_unit = labels.split_label(key.strip('"#% '))
            unit = unit or key_unit
            scale = 1e3 if unit.lower() == "khz" else labels.seconds_per_tick("", unit) or 1.0
            entries.append((name, float(number.replace(",", ".")) * scale))
        text = re.fullmatch(_TEXT_ENTRY, line.lstrip(";"))
        if text and (_iso_seconds(text[2]) or labels.may_be_unit(text[2])):
            entries.append((text[1], text[2]))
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
