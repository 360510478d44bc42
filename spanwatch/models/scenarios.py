"""Damage scenarios from the structural model, and what real measurements of them would look like."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.config import Structure, Zone
from spanwatch.models.change import Layout
from spanwatch.models.mirror import Mirror
from spanwatch.models.twin import Twin
from spanwatch.samples import Array

MAX_LOSS = 0.75
TRAINED_FLOOR = 0.2  # the part of the detector's floor that the network is taught to expect
NOISE_RANGE = (0.3, 3.0)  # multiples of the baseline's error: traffic varies, and windows can be short


@dataclass(frozen=True)
class Scenarios:
    changes: Array  # scenarios × entries
    losses: Array  # scenarios × zones
    families: Array  # a scenario and its mirror image share a number, and are never split between folds


def draw_scenarios(
    structure: Structure,
    twin: Twin,
    mirror: Mirror | None,
    count: int,
    rng: np.random.Generator,
    advance: Callable[[], object],
) -> Scenarios:
    zones, damages, modes = structure.watched_zones, [], []
    for _ in range(count):
        damages.append(_draw_damage(twin, zones, rng))
        modes.append(twin.modes(damages[-1]))
        advance()
    damage, families = np.array(damages), np.arange(count)
    hz, shapes = map(np.array, zip(*modes, strict=True))
    if mirror:
        # Damage is mirrored element by element, and the labels are derived from where it lands. An image
        # that leaves the zones is for the scan to explain, not the network.
        image = damage[:, mirror.parts]
        watched = np.any(
            [twin.beam.damaged(twin.beam.intact(), z.from_m, z.to_m, 0.5) for z in zones], axis=0
        )
        kept = ~image[:, ~watched].any(axis=1)
        damage, families = np.concatenate([damage, image[kept]]), np.append(families, families[kept])
        hz, shapes = (
            np.concatenate([hz, hz[kept]]),
            np.concatenate([shapes, shapes[kept][..., mirror.sensors]]),
        )
    losses = np.column_stack([twin.beam.zone_loss(damage, zone) for zone in zones])
    return Scenarios(twin.changes(hz, shapes), losses, families)


def observe(changes: Array, error: Array, layout: Layout, gains: bool, rng: np.random.Generator) -> Array:
    """`changes` with measurement error of about covariance `error` and, if `gains`, with sensors off."""
    count, sensors = len(changes), layout.shapes.shape[1]
    if gains:
        kind = rng.random((count, 1))
        every = (kind < 0.15) * np.exp(rng.uniform(np.log(0.001), np.log(0.02), (count, 1)))
        one = (kind > 0.85) * 0.04 * np.eye(sensors)[rng.integers(sensors, size=count)]
        changes = layout.with_gains(changes, np.exp((every + one) * rng.normal(size=(count, sensors))))
    power, directions = np.linalg.eigh(error)
    levels = NOISE_RANGE[0] * (NOISE_RANGE[1] / NOISE_RANGE[0]) ** rng.random(count)
    noise = rng.normal(size=changes.shape) @ (directions * np.sqrt(np.maximum(power, 0))).T
    observed: Array = changes + levels[:, None] * noise
    return observed


def _draw_damage(twin: Twin, zones: Sequence[Zone], rng: np.random.Generator) -> Array:
    """Up to three zones, each damaged all over or, if it is long, in one stretch."""
    beam, damage = twin.beam, twin.beam.intact()
    element_m = beam.length_m / beam.elements
    count = min(rng.choice(4, p=[0.06, 0.44, 0.25, 0.25]), len(zones))
    for zone in (zones[i] for i in rng.choice(len(zones), count, replace=False)):
        length_m = zone.to_m - zone.from_m
        extent_m = (
            length_m if length_m < 1.5 * element_m or rng.random() < 0.5 else rng.uniform(element_m, length_m)
        )
        from_m = zone.from_m + rng.random() * (length_m - extent_m)
        damage = beam.damaged(damage, from_m, from_m + extent_m, MAX_LOSS * rng.random() ** 1.3)
    return damage
