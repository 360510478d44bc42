"""The keys of `config.toml`, their defaults and their checks."""

from pathlib import Path

from spanwatch.config.loading import load_config
from spanwatch.config.service import Alerts, Config, Device, Http, InfluxDB, Mqtt, Retention, Route
from spanwatch.config.source import Source
from spanwatch.config.structure import Beam, Sensor, Structure, Zone

__all__ = [
    "EXAMPLES",
    "Alerts",
    "Beam",
    "Config",
    "Device",
    "Http",
    "InfluxDB",
    "Mqtt",
    "Retention",
    "Route",
    "Sensor",
    "Source",
    "Structure",
    "Zone",
    "load_config",
]

EXAMPLES = Path(__file__).parent.with_name("examples")
