"""What can be wrong with a config. Each problem reads `key: cause; remedy`, and none repeats a URL."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec
from msgspec.inspect import LiteralType, StructType, UnionType, VarTupleType, type_info

if TYPE_CHECKING:
    from spanwatch.config import Config, Structure

FEWEST_HOPS = 16
TOML_TYPES = {"`object`": "a table", "`array`": "a list", "`str`": "text in quotes", "`float`": "a number"}
TOML_TYPES |= {"`int`": "a number", "`bool`": "true or false", "`object | null`": "a table"}


def non_finite(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from non_finite(item, f"{key}.{name}".lstrip("."))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from non_finite(item, f"{key}[{index}]")
    elif isinstance(value, float) and not math.isfinite(value):
        yield f"{key}: is {value}; give a finite number"


def explain(error: msgspec.ValidationError, root: type) -> str:
    """Say msgspec's complaint in the terms of a TOML file."""
    cause, _, path = str(error).partition(" - at `$.")
    key = path.removesuffix("`")
    expected: Any = type_info(root)
    for name in re.findall(r"[a-z]\w*", key):
        expected = next(field.type for field in expected.fields if field.name == name)
        expected = expected.types[0] if isinstance(expected, UnionType) else expected
        expected = expected.item_type if isinstance(expected, VarTupleType) else expected
    if isinstance(expected, LiteralType):
        return f"{key}: must be one of " + ", ".join(f'"{value}"' for value in expected.values)
    if isinstance(expected, StructType) and (about := re.search(r"(unknown|required) field `(.*)`", cause)):
        key = f"{key}.{about[2]}".lstrip(".")
        if about[1] == "required":
            return f"{key}: is missing; add it"
        known = [field.name for field in expected.fields]
        close = difflib.get_close_matches(about[2].lower(), known, n=1)
        remedy = f"did you mean {close[0]}?" if close else f"this table takes {', '.join(known)}"
        return f"{key}: unknown key; {remedy}"
    if key == "structures":
        return f"{key}: must be a list of tables; write [[structures]], with two brackets"
    return f"{key}: " + re.sub(r"`[^`]*`", lambda name: TOML_TYPES.get(name[0], name[0]), cause).lower()


def inconsistencies(config: Config) -> Iterator[str]:
    yield from _url("mqtt.url", config.mqtt.url, ("mqtt", "mqtts"), "MQTT", 1883)
    if config.influxdb:
        yield from _url("influxdb.url", config.influxdb.url, ("http", "https"), "INFLUXDB", 8086)
    if not re.fullmatch(r"[\w.-]+:[0-9]{1,5}", config.http.listen) or config.http.address[1] > 65535:
        yield 'http.listen: not a host and port; write it as "127.0.0.1:9470"'
    for index, url in enumerate(config.alerts.notify):
        if "://" not in url:
            yield f'alerts.notify[{index}]: not a URL; write an Apprise URL such as "json://HOST/PATH"'
    if not config.structures:
        yield "structures: is empty; add a [[structures]] table"
    yield from _names("structures[{}].name", [structure.name for structure in config.structures])
    for index, structure in enumerate(config.structures):
        for problem in (*_timing(structure), *_layout(structure)):
            yield f"structures[{index}].{problem}"


def _url(key: str, url: str, schemes: tuple[str, str], service: str, port: int) -> Iterator[str]:
    try:
        parts = urlsplit(url)
        host = re.fullmatch(r"[\w:-]{1,63}(\.[\w-]{1,63})*\.?", parts.hostname or "")
        valid = parts.scheme in schemes and bool(host) and parts.port != 0 and not parts.query
    except ValueError:
        valid = False
    if "@" in url:
        yield f"{key}: holds credentials; set SPANWATCH_{service}_USERNAME and SPANWATCH_{service}_PASSWORD"
    elif not valid:
        yield f'{key}: not a usable URL; write "{schemes[0]}://HOST:{port}", or {schemes[1]}:// for TLS'


def _names(key: str, names: Sequence[str]) -> Iterator[str]:
    """Names become parts of topics, folders and InfluxDB's tags."""
    for index, name in enumerate(names):
        if not (name.isprintable() and re.fullmatch(r"(?![. ])[^/\\+#]{1,64}(?<! )", name)):
            yield (
                f"{key.format(index)}: {name!r} cannot be a name; use 1 to 64 characters without / \\ + #, "
                "a leading dot or spaces at the ends"
            )
        elif name in names[:index]:
            yield f"{key.format(index)}: {name!r} is used twice; give each its own name"


def _timing(structure: Structure) -> Iterator[str]:
    fs = structure.sample_rate_hz
    if fs > 1e5 or structure.window_s > 1e6:
        yield f"{'sample_rate_hz' if fs > 1e5 else 'window_s'}: is implausibly large; check its unit"
    elif structure.hop_s * FEWEST_HOPS > structure.window_s:
        yield (
            f"hop_s: a window must hold at least {FEWEST_HOPS} hops; lower hop_s to "
            f"{structure.window_s / FEWEST_HOPS:g} or raise window_s to {structure.hop_s * FEWEST_HOPS:g}"
        )
    elif not math.isclose(structure.hop_s * fs, structure.hop_samples):
        nearest = max(structure.hop_samples, 1) / fs
        yield f"hop_s: is {structure.hop_s * fs:g} samples; make it a whole number, as {nearest:.12g} does"


def _layout(structure: Structure) -> Iterator[str]:
    if not structure.sensors:
        yield 'sensors: is empty; list them as { id = "A1", x_m = 1.5 }'
    yield from _names("sensors[{}].id", structure.sensor_ids)
    yield from _names("zones[{}].name", [zone.name for zone in structure.zones])
    if structure.beam is None:
        if structure.zones:
            yield "zones: need a model of the deck; add [structures.beam], or remove the zones"
        return
    if not structure.beam.spans_m:
        yield "beam.spans_m: is empty; list the length of each span"
        return
    length = sum(structure.beam.spans_m)
    places = {f"sensors[{i}].x_m": sensor.x_m for i, sensor in enumerate(structure.sensors)}
    for i, zone in enumerate(structure.zones):
        places |= {f"zones[{i}].from_m": zone.from_m, f"zones[{i}].to_m": zone.to_m}
        if zone.to_m <= zone.from_m:
            yield f"zones[{i}].to_m: the zone has no length; make it more than from_m"
    for key, x_m in places.items():
        if not 0 <= x_m <= length + 1e-9:
            yield f"{key}: {x_m:g} is off the deck; measure from the first support, 0 to {length:g} m"
    for before, zone in pairwise(sorted(structure.zones, key=lambda zone: zone.from_m)):
        if zone.from_m < before.to_m:
            key = f"zones[{structure.zones.index(zone)}].from_m"
            yield f"{key}: {zone.name} overlaps {before.name}; start it at {before.to_m:g} or beyond"
