"""Fre-GraRMSC1: the gradient of the relative change of mode shape, and the relative change of frequency.

The paper takes it on the first vertical mode. The extended form takes it on every mode. Both are linear in
a change vector, so each is a matrix.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from spanwatch.config import Sensor
from spanwatch.modal.change import Layout
from spanwatch.samples import Array

NODE = 0.1  # a shape entry below this, the largest being 1, is too small to divide by


def published(sensors: Sequence[Sensor], layout: Layout) -> tuple[list[str], Array]:
    """The components' names, and components × entries. Sensors near a node are left out."""
    vertical = np.array([sensor.direction == "vertical" for sensor in sensors])
    mode = int(np.argmax(layout.shapes**2 @ vertical >= 0.5 * (layout.shapes**2).sum(axis=1)))
    clear = [i for i in _along_lines(sensors) if vertical[i] and abs(layout.shapes[mode, i]) >= NODE]
    pairs = [(i, j) for i, j in pairwise(clear) if sensors[i].y_m == sensors[j].y_m]
    names = [f"{sensors[i].id}-{sensors[j].id}" for i, j in pairs]
    return [*names, "frequency"], _gradients(sensors, layout, mode, pairs)


def extended(sensors: Sequence[Sensor], layout: Layout, modes: Sequence[int]) -> Array:
    """Components × entries. A sensor at a node is the keenest witness of asymmetry, so it is kept."""
    pairs = list(pairwise(i for i in _along_lines(sensors) if layout.shapes[:, i].any()))
    return np.concatenate([_gradients(sensors, layout, mode, pairs) for mode in modes])


def _along_lines(sensors: Sequence[Sensor]) -> list[int]:
    return sorted(range(len(sensors)), key=lambda i: (sensors[i].direction, *_place(sensors[i])))


def _place(sensor: Sensor) -> tuple[float, float, float]:
    return sensor.y_m, sensor.x_m, sensor.z_m


def _gradients(sensors: Sequence[Sensor], layout: Layout, mode: int, pairs: list[tuple[int, int]]) -> Array:
    shape, first = layout.shapes[mode], layout.modes + mode * len(sensors)
    relative = np.copysign(1 / np.maximum(np.abs(shape), NODE), shape)
    matrix = np.zeros((len(pairs) + 1, layout.size))
    for row, (i, j) in zip(matrix, pairs, strict=False):
        distance_m = math.dist(_place(sensors[i]), _place(sensors[j])) or 1.0
        row[first + i], row[first + j] = relative[i] / distance_m, -relative[j] / distance_m
    matrix[-1, mode] = 1
    return matrix
