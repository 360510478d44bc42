"""The keys that describe a structure."""

from typing import Literal

from msgspec.structs import replace

from spanwatch.config.source import Source
from spanwatch.config.tables import Fraction, Positive, Table


class Sensor(Table, frozen=True):
    id: str
    x_m: float
    y_m: float = 0.0
    direction: Literal["vertical", "transverse", "longitudinal"] = "vertical"
    source: Source | None = None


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
    def sensor_places(self) -> tuple[Sensor, ...]:
        """The sensors as the structure knows them, whatever carries their samples."""
        return tuple(replace(sensor, source=None) for sensor in self.sensors)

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
