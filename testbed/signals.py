"""Linear systems with known modes under white noise, independent of the product's simulator."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from spanwatch.samples import Array


@dataclass(frozen=True)
class System:
    frequency_hz: Array
    damping_ratio: Array
    shapes: Array  # modes × channels

    def ambient(self, samples: int, fs: float, seed: int, noise: float = 0.05) -> Array:
        """Each mode is driven on its own, to unit variance. `noise` is a part of the overall level."""
        rng = np.random.default_rng(seed)
        modal = self.driven(rng.normal(size=(samples, len(self.shapes))), fs)
        response = (modal / modal.std(axis=0)) @ self.shapes
        return response + noise * response.std() * rng.normal(size=response.shape)

    def driven(self, forces: Array, fs: float) -> Array:
        """The modal coordinates under forces given as samples × modes."""
        omega = 2 * np.pi * self.frequency_hz / fs
        poles = np.exp(omega * (-self.damping_ratio + 1j * np.sqrt(1 - self.damping_ratio**2)))
        return np.column_stack([lfilter([1], [1, -z], f).imag for z, f in zip(poles, forces.T, strict=True)])


def simple_span(frequency_hz: list[float], damping_ratio: float | list[float], channels: int) -> System:
    """Sine shapes, at sensors that are spaced unevenly enough to avoid every node."""
    places = (np.arange(channels) + 0.63) / (channels + 0.41)
    shapes = np.sin(np.pi * np.outer(np.arange(1, len(frequency_hz) + 1), places))
    return System(np.array(frequency_hz), np.broadcast_to(damping_ratio, len(frequency_hz)), shapes)


THREE_SPAN = System(
    np.array([9.4367, 20.194, 23.727, 35.024]),
    np.array([0.01, 0.02, 0.024, 0.034]),
    np.array(
        [
            [-0.180, 0.529, 1, 0.529, -0.180],
            [1, -0.703, 0, 0.703, -1],
            [1, 0.036, 0.637, 0.036, 1],
            [0.535, 1, 0, -1, -0.535],
        ]
    ),
)
MANY_CHANNELS = simple_span([2.3, 5.1, 8.9, 13.6, 19.2, 25.7, 32.4, 39.8], 0.015, 32)
