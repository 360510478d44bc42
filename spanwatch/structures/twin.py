"""The structural model, calibrated to the baseline's modes.

It predicts changes, never the modes themselves, so whatever gap remains between the healthy model and the
healthy structure cancels.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.errors import InputError
from spanwatch.samples import Array
from spanwatch.structures.beam import BeamModel
from spanwatch.structures.calibration import calibrate
from spanwatch.structures.frame import FrameModel
from spanwatch.structures.model import StructuralModel
from spanwatch.structures.pairing import Modes, Pairing, Reference

MAX_LOSS = 0.98


def model_of(structure: Structure) -> StructuralModel:
    return FrameModel(structure.frame) if structure.frame else beam_of(structure)


def beam_of(structure: Structure) -> BeamModel:
    if structure.beam is None:
        raise InputError(
            f"{structure.name} has no model: add [structures.beam] or [structures.frame] to the config"
        )
    return BeamModel(structure.beam)


def measured_modes(baseline: Baseline) -> Modes:
    return Modes(baseline.setup.frequency_hz, baseline.layout.shapes)


def pair(structure: Structure, baseline: Baseline) -> Pairing:
    """Calibrates the model, or refuses it as too far from the structure."""
    model, measured = model_of(structure), measured_modes(baseline)
    sensors = (model.readings(structure.sensors).T * measured.shapes.any(axis=0)).T
    return calibrate(model, sensors, measured, baseline.normal.sampling / baseline.history.seconds.sum())


class Twin:
    def __init__(self, structure: Structure, baseline: Baseline, pairing: Pairing) -> None:
        self.model, self._healthy, self.zones = (
            model_of(structure),
            pairing.condition,
            structure.watched_zones,
        )
        self._sensors = self.model.readings(structure.sensors)
        hz, self._basis = self.model.modes(pairing.condition, 2 * int(pairing.modelled.max()) + 6)
        vectors = self._basis[:, pairing.modelled]
        self._inertia = vectors.T @ self.model.mass
        healthy = Modes(hz[pairing.modelled], (self._sensors @ vectors).T)
        self.reference = Reference(healthy, pairing.measured, baseline.layout.shapes)
        self.covers = np.array([self.model.cover(z.from_m, z.to_m, z.members) for z in self.zones])

    def modes(self, damage: Array) -> tuple[Array, Array]:
        """The paired modes' frequencies and shapes, with `damage` on top of the healthy condition."""
        hz, vectors = self.model.modes_near(1 - (1 - self._healthy) * (1 - damage), self._basis)
        same = linear_sum_assignment(np.abs(self._inertia @ vectors), maximize=True)[1]
        return hz[same], (self._sensors @ vectors[:, same]).T

    def change(self, damage: Array) -> Array:
        return self.reference.changes(*self.modes(damage))

    def zone_change(self, losses: Array) -> Array:
        """With each zone's loss spread evenly over it."""
        losses = np.minimum(losses, MAX_LOSS)
        flexibility = (losses / (1 - losses)) @ self.covers
        return self.change(flexibility / (1 + flexibility))
