"""A structure's accelerations under moving and ambient forces, by modal superposition."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.signal import lfilter

from spanwatch.samples import Array
from spanwatch.simulator.events import Queue
from spanwatch.simulator.traffic import NEVER, Crossing, crossings
from spanwatch.structures.beam import BeamModel
from spanwatch.structures.model import StructuralModel

MAX_MODES = 12
PASSBAND = 0.45  # of the sample rate: an ideal anti-alias filter removes the modes above
AMBIENT_N = 30.0  # wind and ground tremor, as a white force on each mode
GRID = 1024  # points along the deck at which shapes are tabulated for the axles


class Response:
    """Integrates stretch after stretch. The structure may change between stretches."""

    def __init__(
        self, model: StructuralModel, sensors: Array, fs: float, traffic: str, rng: np.random.Generator
    ) -> None:
        self._model, self._sensors, self._fs = model, sensors, fs
        hz, self._vectors = model.modes(model.intact(), MAX_MODES)
        self.count = int((hz < PASSBAND * fs).sum())
        self._vectors = self._vectors[:, : self.count]
        self.damping = np.minimum(0.01 * (hz[: self.count] / hz[0]) ** 0.93, 0.04)
        self._crossings: Iterator[Crossing] = iter([NEVER])
        self._grid, self._length_m = sensors, 0.0
        if isinstance(model, BeamModel):  # a frame has no road, and feels only the ambient force
            self._grid, self._length_m = (
                model.deflection(np.linspace(0, model.length_m, GRID)),
                model.length_m,
            )
            self._crossings = crossings(traffic, model.length_m, fs, rng)
        self._condition = np.array([])
        self._queues: Sequence[Queue] = ()
        self._waiting = [next(self._crossings)]
        self._position = 0
        self._force = np.zeros((2, self.count))  # the last two samples
        self._state = np.zeros(self.count, complex)

    def advance(
        self,
        samples: int,
        condition: Array,
        impacts: Sequence[Crossing],
        rng: np.random.Generator,
        queues: Sequence[Queue] = (),
    ) -> Array:
        """The next samples × sensors."""
        self._set(condition, queues)
        force, mass = self._load(samples, impacts)
        force += AMBIENT_N * np.abs(self._shapes).max(axis=0) * rng.normal(size=force.shape)
        force = np.concatenate([self._force, force])
        self._force = force[-2:]

        # Acceleration obeys the modal equation with the force's second derivative as its load: for a force
        # that is linear between samples, a train of impulses. The axles' mass only delays the phase.
        omega = 2 * np.pi * self._hz
        damped = omega * np.sqrt(1 - self.damping**2)
        poles = np.exp((1j * damped - self.damping * omega) / self._fs)
        impulses = np.diff(force, 2, axis=0) * self._fs / damped
        delay = np.exp(1j * np.cumsum(damped / self._fs * ((1 + mass) ** -0.5 - 1), axis=0))
        modal = np.empty_like(delay)
        for i, pole in enumerate(poles):
            load = impulses[:, i] / delay[:, i]
            modal[:, i], _ = lfilter([1], [1, -pole], load, zi=[pole * self._state[i]])
        modal *= delay
        self._state = modal[-1]
        accelerations: Array = modal.imag @ (self._sensors @ self._vectors).T
        return accelerations

    def _set(self, condition: Array, queues: Sequence[Queue]) -> None:
        if np.array_equal(condition, self._condition) and queues == self._queues:
            return
        model, self._condition, self._queues = self._model, condition, queues
        loads = (
            [model.load(q.from_m, q.to_m, q.kg_per_m) for q in queues] if isinstance(model, BeamModel) else []
        )
        self._hz, vectors = model.modes(condition, self.count, sum(loads))
        self._vectors = vectors * np.where((vectors * self._vectors).sum(axis=0) < 0, -1, 1)
        self._shapes = self._grid @ self._vectors
        self._slopes = np.diff(self._shapes, axis=0)

    def _load(self, samples: int, impacts: Sequence[Crossing]) -> tuple[Array, Array]:
        """Each mode's force, and the mass that the axles add to its own mass of 1."""
        start, end = self._position, self._position + samples
        while self._waiting[-1].start < end:
            self._waiting.append(next(self._crossings))
        force, mass = np.zeros((2, samples, self.count))
        for crossing in [*self._waiting[:-1], *impacts]:
            first, last = max(start, crossing.start), min(end, crossing.start + crossing.x_m.shape[1])
            own = slice(first - crossing.start, last - crossing.start)
            place = crossing.x_m[:, own] / self._length_m * (GRID - 1)
            below = place.astype(int)
            rise = (place - below)[..., None] * self._slopes.take(below, axis=0, mode="clip")
            shapes = self._shapes.take(below, axis=0, mode="clip") + rise
            shapes[(place < 0) | (place > GRID - 1)] = 0
            during = slice(first - start, last - start)
            force[during] += np.einsum("at,atm->tm", crossing.force_n[:, own], shapes)
            mass[during] += crossing.unsprung_kg * (shapes**2).sum(axis=0)
        self._waiting = [c for c in self._waiting if c.start + c.x_m.shape[1] > end]
        self._position = end
        return force, mass
