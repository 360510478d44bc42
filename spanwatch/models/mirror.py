"""Symmetry: where a structure and its sensors mirror, every damage scenario gives a second for nothing."""

from dataclasses import dataclass

import numpy as np

from spanwatch.config import Structure
from spanwatch.samples import Array
from spanwatch.structures.beam import BeamModel

TOLERANCE_M = 0.01


@dataclass(frozen=True)
class Mirror:
    """For each part and each sensor, the index of the one that faces it."""

    parts: Array
    sensors: Array


def find_mirror(structure: Structure, beam: BeamModel, healthy: Array) -> Mirror | None:
    """None unless the spans, their `healthy` condition and the sensors are all symmetric about the middle."""
    parts = beam.mirrored_parts()
    if parts is None or not np.allclose(healthy, healthy[parts], atol=0.01):
        return None
    x_m, y_m, direction = (
        np.array([getattr(s, key) for s in structure.sensors]) for key in ("x_m", "y_m", "direction")
    )
    facing = (
        (np.abs(x_m[:, None] + x_m - beam.length_m) < TOLERANCE_M)
        & (np.abs(y_m[:, None] - y_m) < TOLERANCE_M)
        & (direction[:, None] == direction)
    )
    return Mirror(parts, facing.argmax(axis=1)) if facing.any(axis=1).all() else None
