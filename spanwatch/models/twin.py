"""The structural model, paired with the baseline's modes.

It predicts changes, never the modes themselves, so whatever gap there is between the healthy model and the
healthy structure cancels.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from spanwatch.config import Structure
from spanwatch.errors import InputError
from spanwatch.modal.shapes import mac
from spanwatch.models.baseline import Baseline
from spanwatch.samples import Array
from spanwatch.structures.beam import BeamModel

MIN_MAC = 0.8
MAX_GAP = 0.35  # in log frequency


@dataclass(frozen=True)
class Pairing:
    measured: Array  # indices of the baseline's modes that the model has
    modelled: Array  # the model's modes that they are
    condition: Array  # of the model, when the structure is healthy
    misfit: float  # what remains between the two: the root mean square of relative differences


def beam_of(structure: Structure) -> BeamModel:
    if structure.beam is None:
        raise InputError(f"structure {structure.name} has no model: add [structures.beam] to the config")
    return BeamModel(structure.beam)


def sensor_matrix(beam: BeamModel, structure: Structure) -> Array:
    """Sensors × degrees of freedom. A beam moves only vertically."""
    vertical = np.array([sensor.direction == "vertical" for sensor in structure.sensors])
    matrix: Array = (
        beam.deflection(np.array([sensor.x_m for sensor in structure.sensors])) * vertical[:, None]
    )
    return matrix


def pair(structure: Structure, baseline: Baseline) -> Pairing:
    beam, measured_hz, measured = beam_of(structure), baseline.setup.frequency_hz, baseline.layout.shapes
    hz, vectors = beam.modes(beam.intact(), 2 * len(measured_hz) + 4)
    shapes = (sensor_matrix(beam, structure) @ vectors).T * measured.any(axis=0)
    gaps, alike = np.log(measured_hz[:, None] / hz), mac(measured, shapes)
    possible = (alike > MIN_MAC) & (np.abs(gaps) < MAX_GAP)
    rows, columns = linear_sum_assignment(np.where(possible, 1 - alike + np.abs(gaps), 10))
    rows, columns = rows[possible[rows, columns]], columns[possible[rows, columns]]
    if len(rows) < min(2, len(measured_hz)):
        raise InputError(
            f"the model of {structure.name} is too far from the structure: its modes at {_listed(hz[:4])} Hz match "
            f"{len(rows)} of the measured ones at {_listed(measured_hz)} Hz. Check [structures.beam] and the "
            "sensors' places and signs. Detection goes on without a model"
        )
    misfit = np.sqrt(np.var(gaps[rows, columns]) + np.mean(1 - alike[rows, columns]))
    return Pairing(rows, columns, beam.intact(), float(misfit))


class Twin:
    def __init__(self, structure: Structure, baseline: Baseline, pairing: Pairing) -> None:
        self.beam, self._pairing, self._layout = beam_of(structure), pairing, baseline.layout
        self._sensors = sensor_matrix(self.beam, structure) * baseline.layout.shapes.any(axis=0)[:, None]
        self._count = int(pairing.modelled.max()) + 2
        hz, vectors = self.beam.modes(pairing.condition, self._count)
        self._hz, self._vectors = hz[pairing.modelled], vectors[:, pairing.modelled]
        shapes, measured = (self._sensors @ self._vectors).T, baseline.layout.shapes[pairing.measured]
        self._shapes = shapes * ((shapes * measured).sum(axis=1) / (shapes**2).sum(axis=1))[:, None]
        by_mode = np.isin(np.arange(self._layout.modes), pairing.measured)
        self.entries = np.append(
            by_mode, np.outer(by_mode, self._sensors.any(axis=1))
        )  # those it can predict

    def modes(self, damage: Array) -> tuple[Array, Array]:
        """The paired modes' frequencies and shapes, with `damage` on top of the healthy condition."""
        hz, vectors = self.beam.modes(1 - (1 - self._pairing.condition) * (1 - damage), self._count)
        same = linear_sum_assignment(np.abs(self._vectors.T @ self.beam.mass @ vectors), maximize=True)[1]
        return hz[same], (self._sensors @ vectors[:, same]).T

    def changes(self, hz: Array, shapes: Array) -> Array:
        """What `modes` gave, as change vectors. Leading axes are kept."""
        scale = (shapes * self._shapes).sum(axis=-1) / (self._shapes**2).sum(axis=-1)
        by_mode = np.zeros((*hz.shape[:-1], self._layout.modes))
        by_sensor = np.zeros((*hz.shape[:-1], *self._layout.shapes.shape))
        by_mode[..., self._pairing.measured] = np.log(hz / self._hz)
        by_sensor[..., self._pairing.measured, :] = shapes / scale[..., None] - self._shapes
        return np.concatenate([by_mode, by_sensor.reshape(*hz.shape[:-1], -1)], axis=-1)

    def change(self, damage: Array) -> Array:
        return self.changes(*self.modes(damage))


def _listed(hz: Array) -> str:
    return ", ".join(f"{value:.3g}" for value in hz)
