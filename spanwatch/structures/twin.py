"""The structural model, calibrated to the baseline's modes.

It predicts changes, never the modes themselves, so whatever gap remains between the healthy model and the
healthy structure cancels.
"""

from copy import copy
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.errors import InputError
from spanwatch.samples import Array
from spanwatch.structures.beam import BeamModel
from spanwatch.structures.calibration import POOR_MISFIT, calibrate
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
    sensors = (model.readings(structure.deck_sensors).T * measured.shapes.any(axis=0)).T
    error = baseline.normal.sampling / baseline.history.seconds.sum()
    return calibrate(model, sensors, measured, baseline.layout, error)


class Twin:
    def __init__(self, structure: Structure, baseline: Baseline, pairing: Pairing) -> None:
        self.model, self.zones = model_of(structure), structure.watched_zones
        self._pairing, self.measured_shapes = pairing, baseline.layout.shapes
        self._sensors = self.model.readings(structure.deck_sensors)
        self.covers = np.array([self.model.cover(z.from_m, z.to_m, z.members) for z in self.zones])
        # Parts that were not calibrated are as drawn.
        self._healthy = np.pad(pairing.condition, (0, len(self.model.parts) - len(pairing.condition)))
        hz, self._basis = self.model.modes(self._healthy, 2 * int(pairing.modelled.max()) + 6)
        self._refer_to(hz[pairing.modelled], self._basis[:, pairing.modelled])

    def variant(self, rng: np.random.Generator) -> Twin:
        """Another that the structure might be: the worse the fit, the further its unknowns are off."""
        doubt, variant = min(self._pairing.misfit / POOR_MISFIT, 1), copy(self)
        errors = sum(doubt * u.sd * rng.normal() * u.pattern for u in self.model.unknowns() if u.depth)
        healthy = 1 - (1 - self._healthy) * np.exp(errors)
        is_spring = np.array([part.is_support for part in self.model.parts])
        least = self._healthy.clip(max=0)
        variant._healthy = np.where(is_spring, healthy.clip(least), healthy)
        variant._refer_to(*variant._paired(self.model.intact()))
        return variant

    def modes(self, damage: Array, added_mass: Any = None) -> tuple[Array, Array]:
        """The paired modes' frequencies and shapes, with `damage` on top of the healthy condition."""
        hz, vectors = self._paired(damage, added_mass)
        return hz, (self._sensors @ vectors).T

    def change(self, damage: Array, added_mass: Any = None) -> Array:
        return self.reference.changes(*self.modes(damage, added_mass))

    def zone_change(self, losses: Array) -> Array:
        """With each zone's loss spread evenly over it."""
        losses = np.minimum(losses, MAX_LOSS)
        flexibility = (losses / (1 - losses)) @ self.covers
        return self.change(flexibility / (1 + flexibility))

    def _paired(self, damage: Array, added_mass: Any = None) -> tuple[Array, Array]:
        hz, vectors = self.model.modes_near(1 - (1 - self._healthy) * (1 - damage), self._basis, added_mass)
        same = linear_sum_assignment(np.abs(self._inertia @ vectors), maximize=True)[1]
        return hz[same], vectors[:, same]

    def _refer_to(self, hz: Array, vectors: Array) -> None:
        """Take these for the healthy modes."""
        self._inertia = vectors.T @ self.model.mass
        healthy = Modes(hz, (self._sensors @ vectors).T)
        self.reference = Reference(healthy, self._pairing.measured, self.measured_shapes)
