"""The keys that describe the daemon and what it talks to."""

import socket
from typing import Annotated, Literal

from msgspec import Meta, field

from spanwatch.config.structure import Structure
from spanwatch.config.tables import Positive, Table

Device = Literal["auto", "cpu", "cuda"]


class Mqtt(Table, frozen=True):
    url: str = "mqtt://127.0.0.1:1883"
    version: Literal["5", "3.1.1"] = "5"
    messages_per_sensor_s: Positive = 250.0
    publish_state: bool = True


class InfluxDB(Table, frozen=True):
    url: str
    bucket: str = "spanwatch"
    api: Literal["v1", "v2"] = "v2"
    org: str = "spanwatch"


class Http(Table, frozen=True):
    listen: str = "127.0.0.1:9470"
    public_url: str | None = None

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host, int(port)

    @property
    def page_url(self) -> str:
        """Where people reach the status page."""
        host, port = self.address
        return self.public_url or f"http://{socket.gethostname() if host == '0.0.0.0' else host}:{port}"


class Route(Table, frozen=True):
    """Recipients of some of the alerts."""

    name: str
    notify: tuple[str, ...] = ()
    level: Literal["warning", "critical"] = "warning"  # the lowest
    structures: tuple[str, ...] = ()  # none means all


class Alerts(Table, frozen=True):
    notify: tuple[str, ...] = ()
    heartbeat: str | None = None
    routes: tuple[Route, ...] = ()
    repeat_s: Annotated[float, Meta(ge=10)] = 1800.0


class Retention(Table, frozen=True):
    samples_days: Positive = 7.0
    results_days: Positive = 30.0
    excerpts_days: Positive = 3650.0
    disk_gb_per_structure: Positive = 4.0


class Config(Table, frozen=True):
    structures: tuple[Structure, ...]
    state_dir: str = "state"
    mqtt: Mqtt = field(default_factory=Mqtt)
    influxdb: InfluxDB | None = None
    http: Http = field(default_factory=Http)
    alerts: Alerts = field(default_factory=Alerts)
    retention: Retention = field(default_factory=Retention)
    device: Device = "auto"
