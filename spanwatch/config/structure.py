"""The keys that describe a structure."""

import fractions
from functools import cached_property
from itertools import accumulate, pairwise
from math import hypot
from typing import Literal

from msgspec.structs import replace

from spanwatch.config.limits import Limits, resolved
from spanwatch.config.source import Source
from spanwatch.config.structure_frame import Count, Frame, NonNegative
from spanwatch.config.tables import Fraction, Positive, Table
from spanwatch.samples import NS, SlowQuantity

SILENCE_S = 300.0  # outlasts the restart of a router or a broker
SLOWEST_S = 3600.0  # from one reading of a slow channel to the next
# The relative standard deviations of a cable's data, as drawings give them.
LENGTH_DOUBT, MASS_DOUBT = 0.005, 0.01


class Sensor(Table, frozen=True):
    id: str
    x_m: float
    y_m: float = 0.0
    direction: Literal["vertical", "transverse", "longitudinal"] = "vertical"
    source: Source | None = None
    z_m: float = 0.0
    quantity: Literal["acceleration"] | SlowQuantity = "acceleration"
    limits: Limits | None = None


class Cable(Table, frozen=True):
    """A stay or a hanger. Its length is the free one, between the points that hold it."""

    name: str
    sensor: str
    length_m: Positive
    mass_kg_per_m: Positive
    ends: Literal["pinned", "clamped"] | None = None
    bending_stiffness_n_m2: NonNegative | None = None
    length_sd_m: NonNegative | None = None
    mass_sd_kg_per_m: NonNegative | None = None

    @property
    def doubt(self) -> float:
        """The relative standard deviation that its length and mass give to its force."""
        length = LENGTH_DOUBT if self.length_sd_m is None else self.length_sd_m / self.length_m
        mass = MASS_DOUBT if self.mass_sd_kg_per_m is None else self.mass_sd_kg_per_m / self.mass_kg_per_m
        return hypot(2 * length, mass)


class Zone(Table, frozen=True):
    name: str
    from_m: float
    to_m: float
    members: str = "*"  # in a frame, a pattern for the names of those that count


class Stretch(Table, frozen=True):
    """Where a beam's section differs from the rest."""

    from_m: float
    to_m: float
    bending_stiffness_n_m2: Positive | None = None
    mass_kg_per_m: Positive | None = None
    shear_stiffness_n: Positive | None = None


class Support(Table, frozen=True):
    """One that is no rigid pin."""

    number: Count
    vertical_n_per_m: Positive | None = None
    rotational_n_m_per_rad: NonNegative = 0.0


class Beam(Table, frozen=True):
    spans_m: tuple[Positive, ...]
    bending_stiffness_n_m2: Positive
    mass_kg_per_m: Positive
    shear_stiffness_n: Positive | None = None  # makes it a Timoshenko beam
    rotary_inertia_kg_m: NonNegative = 0.0
    sections: tuple[Stretch, ...] = ()
    supports: tuple[Support, ...] = ()
    element_m: Positive | None = None


class Structure(Table, frozen=True, dict=True):
    name: str
    sample_rate_hz: Positive
    sensors: tuple[Sensor, ...] = ()
    window_s: Positive = 1600.0
    hop_s: Positive = 5.0
    lateness_s: Positive = 30.0
    zones: tuple[Zone, ...] = ()
    beam: Beam | None = None
    network: Literal["extended", "published"] = "extended"
    false_alarms_per_year: Positive = 0.02
    critical_loss: Fraction = 0.3
    simulated: bool = False
    frame: Frame | None = None
    imported: bool = False  # `train` is given damage cases, in place of a model
    classifier: Literal["N1", "N2", "N3"] = "N1"
    report_every_s: Positive | None = None  # for sensors that sleep: the longest usual time between bursts
    cables: tuple[Cable, ...] = ()
    limits: Limits = Limits()
    hop_offset_s: NonNegative | None = None  # by which the grid of hops is delayed

    @property
    def step_s(self) -> float:
        """The time that one verdict stands for."""
        return self.report_every_s or (self.hop_s if self.accelerometers else SLOWEST_S)

    @property
    def renewal_s(self) -> float:
        """The time from one verdict to the next that shares no samples with it."""
        return self.report_every_s or self.window_s

    @property
    def silence_s(self) -> float:
        """The time without usable samples after which someone is told."""
        return self.lasting_s(SILENCE_S if self.accelerometers else 3 * SLOWEST_S)

    def lasting_s(self, seconds: float) -> float:
        """How long something must last to count: that long, and for more than one burst."""
        return max(seconds, 2 * (self.report_every_s or 0))

    @cached_property
    def accelerometers(self) -> tuple[Sensor, ...]:
        """The deck's and then the cables', as the columns of a hop. A cable's sensor need not be listed."""
        listed = {sensor.id: sensor for sensor in self.sensors if sensor.quantity == "acceleration"}
        on_cables = [listed.pop(cable.sensor, Sensor(cable.sensor, 0.0)) for cable in self.cables]
        return (*listed.values(), *on_cables)

    @cached_property
    def accelerometer_ids(self) -> tuple[str, ...]:
        return tuple(sensor.id for sensor in self.accelerometers)

    @cached_property
    def deck_sensors(self) -> tuple[Sensor, ...]:
        """The accelerometers that give the modes, by their names and places alone."""
        on_deck = self.accelerometers[: len(self.accelerometers) - len(self.cables)]
        return tuple(replace(sensor, source=None, limits=None) for sensor in on_deck)

    @cached_property
    def deck_ids(self) -> tuple[str, ...]:
        return tuple(sensor.id for sensor in self.deck_sensors)

    @cached_property
    def slow_sensors(self) -> tuple[Sensor, ...]:
        """Those of tilt, strain and displacement."""
        return tuple(each for each in self.sensors if each.quantity not in ("acceleration", "temperature"))

    @property
    def watched_ids(self) -> tuple[str, ...]:
        return *self.accelerometer_ids, *(sensor.id for sensor in self.slow_sensors)

    @property
    def deck(self) -> Structure:
        """As the analysis of the modes sees it."""
        return replace(self, sensors=self.deck_sensors, cables=())

    def limits_at(self, sensor: Sensor) -> Limits:
        """The structure's limits are not meant for cables, unless it has nothing else."""
        is_meant = sensor.id in (self.deck_ids or self.accelerometer_ids)
        return resolved(sensor.limits, self.limits if is_meant else Limits(), sensor.direction)

    @cached_property
    def hop_samples(self) -> int:
        return round(self.hop_s * self.sample_rate_hz)

    @cached_property
    def hop_offset(self) -> int:
        """In samples, less whole windows, so that no hop from 1970 on has a negative number."""
        window = round(self.window_s / self.hop_s) * self.hop_samples
        return -(-round((self.hop_offset_s or 0) * self.sample_rate_hz) % window)

    def hop_end_ns(self, number: int) -> int:
        """Exact, as a product of floats would not be."""
        ns, per = self._sample_ns
        return (2 * (number * self.hop_samples + self.hop_offset) * ns + per) // (2 * per)

    def last_hop(self, time_ns: int) -> int:
        """The number of the last hop that has ended by then."""
        ns, per = self._sample_ns
        return (((2 * time_ns + 1) * per - 1) // (2 * ns) - self.hop_offset) // self.hop_samples

    def hop_edge_ns(self, time_ns: int) -> int:
        """Where that hop ends."""
        return self.hop_end_ns(self.last_hop(time_ns))

    @cached_property
    def _sample_ns(self) -> tuple[int, int]:
        return (NS / fractions.Fraction(str(self.sample_rate_hz))).as_integer_ratio()

    @property
    def window_hops(self) -> int:
        """A burst counts as one hop, and is a window by itself."""
        return 1 if self.report_every_s else round(self.window_s / self.hop_s)

    @property
    def supports_m(self) -> list[float]:
        if self.beam:
            return [0.0, *accumulate(self.beam.spans_m)]
        return self.frame.supports_m if self.frame else []

    def place_m(self, sensor: Sensor) -> float:
        """Where a sensor is, in the measure of zones and supports."""
        return sensor.z_m if self.frame and self.frame.floors else sensor.x_m

    @property
    def watched_zones(self) -> tuple[Zone, ...]:
        """The configured zones, or else each storey, or each span in thirds. Without a model, none."""
        if not (self.beam or self.frame or self.imported):
            return ()
        if self.zones:
            return self.zones
        if self.frame and self.frame.floors:
            levels = sorted({self.frame.extent_m[0], *(floor.z_m for floor in self.frame.floors)})
            return tuple(Zone(f"storey{i}", *ends) for i, ends in enumerate(pairwise(levels), 1))
        ends_m = sorted(
            {*self.supports_m, *(round(x, 6) for x in (self.frame.extent_m if self.frame else ()))}
        )
        return tuple(
            Zone(f"span{i}-{part}", start + (end - start) * k / 3, start + (end - start) * (k + 1) / 3)
            for i, (start, end) in enumerate(pairwise(ends_m), 1)
            for k, part in enumerate(("start", "middle", "end"))
        )
