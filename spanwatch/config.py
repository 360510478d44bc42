"""The keys of `config.toml`, and their defaults."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from spanwatch import config_checks
from spanwatch.errors import InputError

EXAMPLES = Path(__file__).with_name("examples")

Positive = Annotated[float, Meta(gt=0)]
Fraction = Annotated[float, Meta(gt=0, lt=1)]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table that refuses keys it does not know."""


class Sensor(Table, frozen=True):
    id: str
    x_m: float
    y_m: float = 0.0
    direction: Literal["vertical", "transverse", "longitudinal"] = "vertical"


class Zone(Table, frozen=True):
    name: str
    from_m: float
    to_m: float


class Beam(Table, frozen=True):
    spans_m: tuple[Positive, ...]
    bending_stiffness_n_m2: Positive
    mass_kg_per_m: Positive


class Structure(Table, frozen=True):
    name: str
    sample_rate_hz: Positive
    sensors: tuple[Sensor, ...]
    window_s: Positive = 1600.0
    hop_s: Positive = 5.0
    lateness_s: Positive = 30.0
    zones: tuple[Zone, ...] = ()
    beam: Beam | None = None
    network: Literal["extended", "published"] = "extended"
    false_alarms_per_year: Positive = 0.02
    critical_loss: Fraction = 0.3
    simulated: bool = False

    @property
    def sensor_ids(self) -> tuple[str, ...]:
        return tuple(sensor.id for sensor in self.sensors)

    @property
    def hop_samples(self) -> int:
        return round(self.hop_s * self.sample_rate_hz)

    @property
    def window_hops(self) -> int:
        return round(self.window_s / self.hop_s)

    @property
    def watched_zones(self) -> tuple[Zone, ...]:
        """The configured zones, or else each span in thirds. There are none without a model."""
        if self.beam is None:
            return ()
        if self.zones:
            return self.zones
        spans = self.beam.spans_m
        return tuple(
            Zone(f"span{i + 1}-{part}", sum(spans[:i]) + span * k / 3, sum(spans[:i]) + span * (k + 1) / 3)
            for i, span in enumerate(spans)
            for k, part in enumerate(("start", "middle", "end"))
        )


class Mqtt(Table, frozen=True):
    url: str = "mqtt://127.0.0.1:1883"
    version: Literal["5", "3.1.1"] = "5"


class InfluxDB(Table, frozen=True):
    url: str
    bucket: str = "spanwatch"
    api: Literal["v1", "v2"] = "v2"
    org: str = "spanwatch"


class Http(Table, frozen=True):
    listen: str = "127.0.0.1:9470"

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host, int(port)


class Alerts(Table, frozen=True):
    notify: tuple[str, ...] = ()


class Retention(Table, frozen=True):
    samples_days: Positive = 7.0
    results_days: Positive = 90.0


class Config(Table, frozen=True):
    structures: tuple[Structure, ...]
    state_dir: str = "state"
    mqtt: Mqtt = field(default_factory=Mqtt)
    influxdb: InfluxDB | None = None
    http: Http = field(default_factory=Http)
    alerts: Alerts = field(default_factory=Alerts)
    retention: Retention = field(default_factory=Retention)


def load_config(path: Path) -> Config:
    """The checked config, with `state_dir` resolved against the file's folder."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        problems = list(config_checks.non_finite(document))
        if not problems:
            config = msgspec.convert(document, Config)
            problems = list(config_checks.inconsistencies(config))
    except FileNotFoundError:
        problems = ["no such file; write one with `spanwatch init`, or name another with -c"]
    except OSError as error:
        problems = [f"cannot be read: {error.strerror}"]
    except UnicodeError:
        problems = ["not UTF-8 text; save it as UTF-8"]
    except tomllib.TOMLDecodeError as error:
        problems = [f"not valid TOML: {error}; text needs straight quotes, and decimals a point"]
    except msgspec.ValidationError as error:
        problems = [config_checks.explain(error, Config)]
    if problems:
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems))
    return msgspec.structs.replace(config, state_dir=str(path.parent / Path(config.state_dir).expanduser()))
