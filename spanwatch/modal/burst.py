"""A window that is one burst of sensors that sleep."""

import numpy as np

from spanwatch.modal.following import Setup
from spanwatch.modal.sliding import MAX_GROUPS
from spanwatch.modal.window import Window
from spanwatch.samples import Array

SHORTEST_PIECE = 128  # samples; the screening needs a few of its runs


class BurstWindow(Window):
    """Each burst replaces the last. It is cut into pieces, whose scatter gives the sampling error."""

    def __init__(self, setup: Setup, fs: float) -> None:
        super().__init__(setup, fs, 1.0, 1)

    def push(self, hop: int, samples: Array) -> Array:
        count = min(max(len(samples) // SHORTEST_PIECE, 1), MAX_GROUPS)
        size, push = len(samples) // count, super().push
        self._empty(size / self._fs, count)
        pieces = samples[: count * size].reshape(count, size, -1)
        peaks: Array = np.max([push(hop * MAX_GROUPS + i, piece) for i, piece in enumerate(pieces)], axis=0)
        return peaks

    def mean(self, by_hop: Array) -> Array:
        return np.asarray(by_hop[0])
