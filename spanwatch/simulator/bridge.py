"""A structure's sensors under random traffic, as a stream of readings."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

import numpy as np

from spanwatch.config import Structure
from spanwatch.errors import InputError
from spanwatch.samples import NS, Array, Block, Reading, Scalar, Stream
from spanwatch.simulator.cables import RMS_M_S2, SLACKENING_PER_C, CableResponse
from spanwatch.simulator.events import (
    Crowd,
    Damage,
    Event,
    ForceLoss,
    Impact,
    Queue,
    SensorFault,
    SupportDamage,
)
from spanwatch.simulator.response import Response
from spanwatch.simulator.slow import THERMOMETER, slow_readings
from spanwatch.simulator.traffic import Crossing
from spanwatch.simulator.weather import Weather
from spanwatch.structures.model import SUPPORT_DAMAGE, StructuralModel
from spanwatch.structures.twin import model_of

STRETCH_S = 20  # the structure's condition is held for this long
PILOT_S = 600  # the run that sets the sensors' noise level
SWELLING_S = 10  # that a crowd takes to bring the deck to its peak


@dataclass(frozen=True)
class Bridge:
    """One structure as built, and what happens to it."""

    structure: Structure
    traffic: str = "sparse"
    noise: float = 0.03  # of each sensor's usual root mean square
    scatter: float = 0.0  # each element's stiffness is off by up to this fraction
    build_seed: int = 0  # draws the scatter, so that records of one bridge can differ in their traffic alone
    weather: Weather | None = None
    events: Sequence[Event] = ()
    burst_s: float = 60.0  # for which sensors that sleep are awake, every `report_every_s`

    def condition(self, model: StructuralModel, start_ns: int, elapsed_s: float) -> Array:
        """The true condition at one moment: scatter, weather and the damage so far."""
        deck = slice(model.elements)
        stiffness = 1 + np.random.default_rng(self.build_seed).uniform(-1, 1, model.elements) * self.scatter
        if self.weather:
            stiffness *= self.weather.stiffness(start_ns / NS + elapsed_s, np.linspace(-1, 1, model.elements))
        condition = model.intact()
        condition[deck] = 1 - stiffness
        for event in self.events:
            if isinstance(event, Damage) and event.at_s <= elapsed_s:
                condition = model.damaged(condition, event.from_m, event.to_m, event.loss, event.members)
            elif isinstance(event, SupportDamage) and event.at_s <= elapsed_s:
                alike = [
                    i for i, part in enumerate(model.parts) if SUPPORT_DAMAGE.get(part.kind) == event.kind
                ]
                condition[alike[event.support - 1]] = event.severity
        return condition

    def samples(self, seconds: float, *, start_ns: int = 0, seed: int = 0) -> Array:
        """A whole record, as samples × sensors."""
        return np.concatenate([values for _, values in self._stretches(seconds, start_ns, seed)])

    def stream(self, seconds: float, *, start_ns: int = 0, seed: int = 0) -> Stream:
        """A record that is computed as it is read."""
        if self.structure.deck_ids:
            model_of(self.structure)  # refuse now, not when it is read

        def readings() -> Iterator[Reading]:
            slow = slow_readings(self.structure, self.weather, self.events, start_ns, seconds, seed)
            shaken = self._readings(seconds, start_ns, seed) if self.structure.accelerometers else ()
            return heapq.merge(slow, shaken, key=attrgetter("time_ns"))

        return Stream("simulator", True, readings)

    def _readings(self, seconds: float, start_ns: int, seed: int) -> Iterator[Reading]:
        rng = np.random.default_rng([seed, 2])
        for elapsed_s, values in self._stretches(seconds, start_ns, seed):
            time_ns = start_ns + round(elapsed_s * NS)
            if self.weather and all(sensor.quantity != "temperature" for sensor in self.structure.sensors):
                yield Scalar(
                    THERMOMETER, "temperature", time_ns, self.weather.air_c(time_ns / NS) + rng.normal(0, 0.1)
                )
            faults = self._faults(elapsed_s)
            for sensor, channel in zip(self.structure.accelerometer_ids, values.T, strict=True):
                skew_ns = round(NS * sum(f.clock_error_s(elapsed_s) for f in faults if f.sensor == sensor))
                yield Block(sensor, time_ns + skew_ns, self.structure.sample_rate_hz, channel.copy())

    def _stretches(self, seconds: float, start_ns: int, seed: int) -> Iterator[tuple[float, Array]]:
        """Each with the seconds before it, and the samples of all accelerometers."""
        structure, fs, rng = self.structure, self.structure.sample_rate_hz, np.random.default_rng([seed, 4])
        cables = [CableResponse(cable, fs) for cable in structure.cables]
        spans = self._spans(round(seconds * fs))
        no_deck = ((first / fs, np.empty((stop - first, 0)), np.empty(0)) for first, stop in spans)
        for elapsed_s, values, rms in self._deck(seconds, start_ns, seed) if structure.deck_ids else no_deck:
            for cable, response in zip(structure.cables, cables, strict=True):
                own = response.advance(len(values), self._force(cable.name, start_ns, elapsed_s), rng)
                own += self.noise * RMS_M_S2 * rng.normal(size=len(own))
                if structure.deck_ids:  # the deck shakes it too
                    own += float(RMS_M_S2 / 2 / rms[0]) * values[:, 0]
                values, rms = np.column_stack([values, own]), np.append(rms, RMS_M_S2)
            for fault in self._faults(elapsed_s):
                fault.spoil(values, structure.accelerometer_ids, rms, rng)
            yield elapsed_s, values.astype(np.float32)

    def _force(self, cable: str, start_ns: int, elapsed_s: float) -> float:
        """As a multiple of the usual."""
        kept = [
            1 - e.loss
            for e in self.events
            if isinstance(e, ForceLoss) and e.cable == cable and e.at_s <= elapsed_s
        ]
        warmth_c = self.weather.air_c(start_ns / NS + elapsed_s) - 10 if self.weather else 0
        return float(np.prod(kept)) * (1 - SLACKENING_PER_C * warmth_c)

    def _crowd(self, model: StructuralModel, elapsed_s: Array) -> Array | float:
        crowds = [
            e
            for e in self.events
            if isinstance(e, Crowd) and e.at_s < elapsed_s[-1] and elapsed_s[0] < e.at_s + e.seconds
        ]
        if not crowds:
            return 0.0
        [hz], vector = model.modes(model.intact(), 1)
        shape = (model.readings(self.structure.deck_sensors) @ vector).T
        since_s = [elapsed_s - crowd.at_s for crowd in crowds]
        peak = sum(
            c.peak_m_s2 * np.clip(np.minimum(s, c.seconds - s) / SWELLING_S, 0, 1)
            for c, s in zip(crowds, since_s, strict=True)
        )
        return np.outer(peak * np.sin(2 * np.pi * hz * elapsed_s), shape / np.abs(shape).max())

    def _deck(self, seconds: float, start_ns: int, seed: int) -> Iterator[tuple[float, Array, Array]]:
        """With each sensor's usual root mean square."""
        model, fs = model_of(self.structure), self.structure.sample_rate_hz
        rng = np.random.default_rng([seed, 0])
        pilot = self._response(model, 0).advance(round(PILOT_S * fs), model.intact(), (), rng)
        rms = np.maximum(pilot.std(axis=0), 0.1 * pilot.std())
        response = self._response(model, seed)
        start = 0  # counts the samples recorded, as the response does
        for first, stop in self._spans(round(seconds * fs)):
            impacts = [
                Crossing(start, np.array([[event.x_m]]), np.array([[event.impulse_n_s * fs]]), 0)
                for event in self.events
                if isinstance(event, Impact) and np.ceil(event.at_s * fs) == first
            ]
            elapsed_s = first / fs
            queues = [e for e in self.events if isinstance(e, Queue) and 0 <= elapsed_s - e.at_s < e.seconds]
            values = response.advance(
                stop - first, self.condition(model, start_ns, elapsed_s), impacts, rng, queues
            )
            values += self.noise * rms * rng.normal(size=values.shape)
            yield elapsed_s, values + self._crowd(model, np.arange(first, stop) / fs), rms
            start += stop - first

    def _spans(self, total: int) -> Iterator[tuple[int, int]]:
        """The runs of samples that are recorded, each so short that nothing changes within it."""
        fs, every_s = self.structure.sample_rate_hz, self.structure.report_every_s
        period, awake = (
            (round(every_s * fs), round(min(self.burst_s, every_s) * fs)) if every_s else (total, total)
        )
        changes, stretch = [int(np.ceil(event.at_s * fs)) for event in self.events], round(STRETCH_S * fs)
        for woke in range(0, total, max(period, 1)):
            slept = min(woke + awake, total)
            for first in range(woke, slept, stretch):
                stop = min(first + stretch, slept)
                yield from pairwise(sorted({first, stop, *(at for at in changes if first < at < stop)}))

    def _response(self, model: StructuralModel, seed: int) -> Response:
        fs, sensors = self.structure.sample_rate_hz, model.readings(self.structure.deck_sensors)
        response = Response(model, sensors, fs, self.traffic, np.random.default_rng([seed, 1]))
        if not response.count:
            raise InputError(f"the structure has no mode that {fs:g} Hz can record: raise sample_rate_hz")
        return response

    def _faults(self, elapsed_s: float) -> list[SensorFault]:
        return [e for e in self.events if isinstance(e, SensorFault) and e.at_s <= elapsed_s]
