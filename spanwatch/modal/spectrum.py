"""A coarse cross-spectrum, against which poles are checked: a mode must look like a resonance in it."""

from functools import cache

import numpy as np
from scipy import fft

from spanwatch.modal.bands import Band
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
        """Take frames from loud to quiet, mostly loud, so that even rare events are among them."""
        half = self._length // 2
        halves = values[:, : values.shape[1] // half * half].reshape(len(values), -1, half)
        if halves.shape[1] < 2:
            return
        energy = np.vecdot(halves, halves).sum(axis=0)
        ranked = np.argsort(np.sqrt(energy[1:] * energy[:-1]) + energy[1:] + energy[:-1])[::-1]
        count = min(len(ranked), MAX_FRAMES)
        ranks = np.arange(count) + (np.linspace(0, 1, count) ** 3 * (len(ranked) - count)).astype(int)
        starts = half * ranked[ranks]
        frames = mixed(self._mix, cut_frames(values, starts, self._length))
        frames[:, 1:] *= _hann(self._length)
        # A record that starts at its loudest is a decay, which a window would wipe out.
        kept = half if starts[0] == 0 and energy[0] > 2 * energy[1] else 0
        frames[:, 0, kept:] *= _hann(self._length)[kept:]
        lines = fft.rfft(frames)
        lines = np.concatenate([self._lines, lines], axis=1)
        self._lines = lines[:, ::2] if lines.shape[1] > 4 * MAX_FRAMES else lines
        powers = self._lines.real**2 + self._lines.imag**2
        self.power = powers.mean(axis=1) * self._scale
        self.total = self.power.sum(axis=0)
        self._steady = (powers.sum(axis=(0, 2)) + 1e-30) ** -0.75 @ powers  # no few loud frames rule it

    def has_peak(self, band: Band) -> bool:
        """Whether any reference has a line for `band` that stands clear of its surroundings."""
        lines = np.arange(int(band.own_hz[0] / self.hz[1]), int(band.reach_hz[1] / self.hz[1]) + 2)
        smooth = self._steady[:, 1:-1] + (self._steady[:, :-2] + self._steady[:, 2:]) / 2
        steps = np.outer(np.maximum(lines, 8), [0.1, 0.2, 0.3, 0.4]).astype(int) + 1
        below, above = (
            smooth.take(lines[:, None] - 1 + side, axis=1, mode="clip").min(axis=-1)
            for side in (-steps, steps)
        )
        clear = (1.5 + 10 / np.sqrt(self._lines.shape[1])) * np.maximum(below, above)
        return bool((smooth.take(lines - 1, axis=1, mode="clip") > clear).any())

    def along(self, shapes: Array, hz: Array, widths_hz: Array) -> tuple[Array, Array]:
        """Around modes × `hz`: the power that moves in each shape and no other way (Capon), and all power."""
        reach = np.maximum(widths_hz, 1.5 * self.hz[1])[:, None, None]
        nearness = np.maximum(1 - np.abs(self.hz - hz[..., None]) / reach, 0).astype(np.float32)
        nearness /= nearness.sum(axis=-1, keepdims=True)
        # A harmonic's line lends no height to a pole that is far wider than it.
        around = np.sort(self.total.take(np.arange(len(self.hz))[:, None] + np.arange(-5, 6), mode="clip"))[
            :, 5
        ]
        nearness[widths_hz > 4 * self.hz[1]] *= np.minimum(2 * around / (self.total + 1e-30), 1)
        lines, size = self._lines, len(self._lines)
        cross = np.ones(lines.shape[1], np.float32) @ (lines[:, None] * lines.conj()).view(np.float32)
        cross = np.ascontiguousarray(cross.view(np.complex64).reshape(size * size, -1).T).view(np.float32)
        local = (nearness.reshape(hz.size, -1) @ cross).view(np.complex64).reshape(*hz.shape, size, size)
        total = nearness @ self.total + 1e-30
        loaded = local * (self._scale / lines.shape[1]) + 0.02 * total[..., None, None] * np.eye(size)
        units = shapes @ self._mix.T
        units = (units / np.linalg.norm(units, axis=1, keepdims=True))[:, None, :]
        return 1 / np.vecdot(units, np.linalg.solve(loaded, units[..., None])[..., 0]).real, total

    def steepness(self, hz: float) -> float:
        """How far both flanks of the hump at `hz` fall below a resonance as wide as it is 10 dB down."""
        total, line = self.total, round(hz / self.hz[1])
        reach = max(line // 10, 1)
        top = max(line - reach, 0) + int(total[max(line - reach, 0) : line + reach + 1].argmax())
        low = np.append(np.flatnonzero(total < total[top] / 10), [0, len(total) - 1])
        first, last = low[low <= top].max(), low[low >= top].min()
        if last - first <= WINDOW_LINES or total[line] < total[top] / 100:
            return 1.0
        centre, half_width = (first + last) / 2, (last - first - 2) / 6
        ratio = np.arange(len(total)) / centre
        resonance = total[top] * ratio**4 / (1 + ((ratio**2 - 1) * centre / (2 * half_width)) ** 2)
        short = resonance / (total + 1e-30)
        return float(
            min(
                short[(ratio > 0.5) & (ratio < 1)].max(initial=1),
                short[(ratio > 1) & (ratio < 1.6)].max(initial=1),
            )
        )


@cache
def _hann(length: int) -> Array:
    return np.hanning(length + 1)[:-1].astype(np.float32)
