"""What can be wrong with a config. Each problem reads `key: cause; remedy`, and none repeats a URL."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from spanwatch.config.service import Config
from spanwatch.config.source import Source, source_problems
from spanwatch.config.structure import Structure
from spanwatch.config.structure_checks import structure_problems
from spanwatch.config.tables import name_problems


def inconsistencies(config: Config) -> Iterator[str]:
    yield from _url("mqtt.url", config.mqtt.url, ("mqtt", "mqtts"), "MQTT", 1883)
    if config.influxdb:
        yield from _url("influxdb.url", config.influxdb.url, ("http", "https"), "INFLUXDB", 8086)
    if not re.fullmatch(r"[\w.-]+:[0-9]{1,5}", config.http.listen) or config.http.address[1] > 65535:
        yield 'http.listen: not a host and port; write it as "127.0.0.1:9470"'
    for index, url in enumerate(config.alerts.notify):
        if "://" not in url:
            yield f'alerts.notify[{index}]: not a URL; write an Apprise URL such as "json://HOST/PATH"'
    if config.http.public_url and not re.fullmatch(r"https?://[^\s@?#]+", config.http.public_url):
        yield 'http.public_url: write it as "https://HOST/PATH", without a password or a query'
    yield from _routes(config)
    if not config.structures:
        yield "structures: is empty; add a [[structures]] table"
    yield from name_problems("structures[{}].name", [structure.name for structure in config.structures])
    for index, structure in enumerate(config.structures):
        for problem in structure_problems(structure):
            yield f"structures[{index}].{problem}"
        for problem in _sources(structure):
            yield f"structures[{index}].{problem}"


def _routes(config: Config) -> Iterator[str]:
    names, known = [route.name for route in config.alerts.routes], {s.name for s in config.structures}
    for index, route in enumerate(config.alerts.routes):
        if not re.fullmatch(r"[a-z][a-z0-9_]*", route.name) or route.name in names[:index]:
            yield f"alerts.routes[{index}].name: give each route its own, of small letters, digits and _"
        for unknown in sorted(set(route.structures) - known):
            yield f"alerts.routes[{index}].structures: there is no structure {unknown!r}; mend the name"


def _sources(structure: Structure) -> Iterator[str]:
    taken: dict[tuple[object, ...], str] = {}
    for index, sensor in enumerate(structure.sensors):
        source = sensor.source or Source()
        for problem in source_problems(source):
            yield f"sensors[{index}].source.{problem}"
        signal = source.topic, source.axis, source.values, source.metric, source.match
        if source.topic and (other := taken.setdefault(signal, sensor.id)) != sensor.id:
            yield f"sensors[{index}].source: reads the same samples as {other}; give it its own topic or axis"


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
