"""A coarse cross-spectrum, against which poles are checked: a mode must look like a resonance in it."""

from functools import cache

import numpy as np
from scipy import fft

from spanwatch.modal.correlation import cut_frames, mixed
from spanwatch.samples import Array

LENGTH = 1024
WINDOW_LINES = 7  # a peak no wider than this is not resolved
MAX_FRAMES = 32  # of each stretch that is added


class Spectrum:
    def __init__(self, fs: float, samples: int, mix: Array) -> None:
        self._length, self._mix = max(32, min(1 << (samples // 8).bit_length() - 1, LENGTH)), mix
        self.hz = np.arange(self._length // 2 + 1) * (fs / self._length)
        self._scale = 16 / (3 * fs * self._length)
        self._lines = np.empty((len(mix), 0, len(self.hz)), np.complex64)  # references × frames × lines

    def add(self, values: Array) -> None:
        """Take frames from quiet to loud, so that even a single event is among them."""
        half = self._length // 2
        halves = values[:, : values.shape[1] // half * half].reshape(len(values), -1, half)
        if halves.shape[1] < 2:
            return
        energy = np.vecdot(halves, halves).sum(axis=0)
        ranked = np.argsort(np.sqrt(energy[1:] * energy[:-1]) + energy[1:] + energy[:-1])[::-1]
        starts = half * ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), MAX_FRAMES), dtype=int)]
        lines = fft.rfft(mixed(self._mix, cut_frames(values, starts, self._length)) * _hann(self._length))
        lines = np.concatenate([self._lines, lines], axis=1)
        self._lines = lines[:, ::2] if lines.shape[1] > 4 * MAX_FRAMES else lines
        self.power = np.einsum("rfl->rl", self._lines.real**2 + self._lines.imag**2) * (
            self._scale / self._lines.shape[1]
        )
        self.total = self.power.sum(axis=0)

    def has_peak(self, low_hz: float, high_hz: float) -> bool:
        """Whether any reference has a line between these that stands clear of its surroundings."""
        first, last = round(low_hz / 2 / self.hz[1]), round(2 * high_hz / self.hz[1])
        power, hz = self.power[:, first:last], self.hz[first:last][1:-1]
        smooth = power[:, :-2] + power[:, 1:-1] + power[:, 2:]
        rising, falling = (
            np.minimum.accumulate(smooth, axis=1),
            np.minimum.accumulate(smooth[:, ::-1], axis=1),
        )
        clear = smooth > (1.3 + 9 / np.sqrt(self._lines.shape[1])) * np.maximum(rising, falling[:, ::-1])
        return bool(clear[:, (hz >= low_hz) & (hz <= high_hz)].any())

    def along(self, shapes: Array, hz: Array, widths_hz: Array) -> tuple[Array, Array]:
        """Around modes × `hz`: the power that moves in each shape and no other way (Capon), and all power."""
        reach = np.maximum(widths_hz, 1.5 * self.hz[1])[:, None, None]
        nearness = np.maximum(1 - np.abs(self.hz - hz[..., None]) / reach, 0).astype(np.float32)
        nearness /= nearness.sum(axis=-1, keepdims=True)
        lines, size = self._lines, len(self._lines)
        cross = np.ones(lines.shape[1], np.float32) @ (lines[:, None] * lines.conj()).view(np.float32)
        cross = np.ascontiguousarray(cross.view(np.complex64).reshape(size * size, -1).T).view(np.float32)
        local = (nearness.reshape(hz.size, -1) @ cross).view(np.complex64).reshape(*hz.shape, size, size)
        total = nearness @ self.total + 1e-30
        loaded = local * (self._scale / lines.shape[1]) + 0.02 * total[..., None, None] * np.eye(size)
        units = shapes @ self._mix.T
        units = (units / np.linalg.norm(units, axis=1, keepdims=True))[:, None, :]
        return 1 / np.vecdot(units, np.linalg.solve(loaded, units[..., None])[..., 0]).real, total

    def too_steep(self, hz: float) -> bool:
        """Whether the hump at `hz` falls, on both sides, far below a resonance as wide as it is 10 dB down."""
        total, line = self.total, round(hz / self.hz[1])
        reach = max(line // 10, 1)
        top = max(line - reach, 0) + int(total[max(line - reach, 0) : line + reach + 1].argmax())
        low = np.append(np.flatnonzero(total < total[top] / 10), [0, len(total) - 1])
        first, last = low[low <= top].max(), low[low >= top].min()
        if last - first <= WINDOW_LINES or total[line] < total[top] / 100:
            return False
        centre, half_width = (first + last) / 2, (last - first - 2) / 6
        ratio = np.arange(len(total)) / centre
        resonance = total[top] * ratio**4 / (1 + ((ratio**2 - 1) * centre / (2 * half_width)) ** 2)
        short = total < resonance / 10
        return bool(short[(ratio > 0.5) & (ratio < 1)].any() and short[(ratio > 1) & (ratio < 1.6)].any())


@cache
def _hann(length: int) -> Array:
    return np.hanning(length + 1)[:-1].astype(np.float32)
