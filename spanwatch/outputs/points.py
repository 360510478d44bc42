"""Results and alerts as InfluxDB's points. Numbers are floats throughout, so that no field changes type."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from msgspec.structs import asdict

from spanwatch.alerts.alert import Alert
from spanwatch.config import Structure
from spanwatch.monitor.assessment import ANALYSES, Assessment

IN_NAMES = str.maketrans({each: f"\\{each}" for each in ", ="})
IN_TEXT = str.maketrans({each: f"\\{each}" for each in '"\\'})
Fields = Mapping[str, float | str | bool | None]


def assessment_lines(assessment: Assessment, structure: Structure | None) -> Iterator[str]:
    """`structure` is None for one that has since left the config."""

    def line(measurement: str, fields: Fields, **tags: str) -> str:
        return _line(measurement, {"structure": assessment.structure, **tags}, fields, assessment.time_ns)

    for measurement, tag in ANALYSES.items():
        for name, result in getattr(assessment, measurement).items():
            yield line(measurement, asdict(result), **{tag: name})
    if assessment.is_early:
        return
    names = ("state", "reason", "location_m", "change_index", "uniform_loss", "temperature_c")
    fields: Fields = {name: getattr(assessment, name) for name in names}
    # A point that replaces another keeps the fields that it does not give.
    yield line("state", {**fields, "reason": assessment.reason or ""})
    for zone, loss in assessment.zones.items():
        yield line(
            "damage",
            {"loss": loss.loss, "low": loss.low, "high": loss.high, "sized_by": assessment.sized_by},
            zone=zone,
        )
    if advice := assessment.advice:
        yield line(
            "classifier", {"class": advice.condition, "uncertain": advice.uncertain, **advice.probabilities}
        )
    for number, mode in assessment.modes.items():
        fields = {name: getattr(mode, name) for name in ("frequency_hz", "frequency_sd_hz", "damping_ratio")}
        yield line("modes", fields | {"temperature_c": assessment.temperature_c}, mode=str(number))
    if assessment.indicator:
        yield line("fre_grarmsc1", assessment.indicator)
    for sensor in structure.watched_ids if structure else ():
        faults = ",".join(fault.kind for fault in assessment.faults if fault.sensor == sensor)
        faults = faults or ("silent" if assessment.is_silent and sensor not in assessment.slow else "")
        yield line("sensor_health", {"ok": not faults, "faults": faults}, sensor=sensor)


def alert_line(alert: Alert) -> str:
    finding = alert.finding
    tags = {"structure": alert.label, "kind": finding.kind, "id": str(alert.id)}
    fields = {name: getattr(finding, name) for name in ("subject", "level", "summary", "loss")}
    fields |= {"open": alert.closed_ns is None, "close_reason": alert.close_reason}
    return _line("alerts", tags, fields, alert.closed_ns or alert.seen_ns)


def _line(measurement: str, tags: Mapping[str, str], fields: Fields, time_ns: int) -> str:
    """InfluxDB's line protocol. The client library's `Point` takes several times as long to write it."""
    values = [
        f"{_escaped(name)}={value if isinstance(value, float) else _field(value)}"
        for name, value in sorted(fields.items())
        if value is not None
    ]
    return f"{_series(measurement, *tags.items())} {','.join(values)} {time_ns}"


def _field(value: str | int) -> str:
    if not isinstance(value, str):
        return str(value).lower()
    # A line break inside a text would end the line on some servers.
    return f'"{" ".join(value.split()).translate(IN_TEXT)}"'


@lru_cache(maxsize=2**16)
def _series(measurement: str, *tags: tuple[str, str]) -> str:
    return ",".join([measurement, *(f"{key}={_escaped(value)}" for key, value in sorted(tags))])


@lru_cache(maxsize=2**12)
def _escaped(name: str) -> str:
    return name.translate(IN_NAMES)
