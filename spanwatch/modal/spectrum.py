"""A coarse cross-spectrum, against which poles are checked: a mode must look like a resonance in it."""

import math
from functools import cache

import numpy as np
from scipy import fft

from spanwatch.modal.bands import Band
from spanwatch.modal.correlation import cross_spectra, cut_frames, mixed
from spanwatch.modal.excitation import energies
from spanwatch.samples import Array

LENGTH = 1024
WINDOW_LINES = 7  # a peak no wider than this is not resolved
FEWEST_FRAMES = 12  # that show whether a line is steady
STEADY = 0.28  # the variance of a steady line's power, over its mean squared; a mode's is near 1
MAX_FRAMES = 32  # of each stretch that is added


class Spectrum:
    def __init__(self, fs: float, samples: int, mix: Array) -> None:
        self._length, self._mix = max(32, min(1 << (samples // 8).bit_length() - 1, LENGTH)), mix
        self.hz = np.arange(self._length // 2 + 1) * (fs / self._length)
        self._scale = 16 / (3 * fs * self._length)
        self._lines = np.empty((len(mix), 0, len(self.hz)), np.complex64)  # references × frames × lines

    def add(self, values: Array, unless_swept: bool = False) -> bool:
        """Take frames from loud to quiet, mostly loud, so that even rare events are among them.

        Returns whether they were left out, as those of a sweep.
        """
        half = self._length // 2
        if values.shape[1] < self._length:
            return False
        energy = energies(values, half)
        ranked = np.argsort(np.sqrt(energy[1:] * energy[:-1]) + energy[1:] + energy[:-1])[::-1]
        count = min(len(ranked), MAX_FRAMES)
        ranks = np.arange(count) + (
            (np.arange(count) / max(count - 1, 1)) ** 3 * (len(ranked) - count)
        ).astype(int)
        starts = half * ranked[ranks]
        frames = mixed(self._mix, cut_frames(values, starts, self._length))
        frames[:, 1:] *= _hann(self._length)
        # A record that starts at its loudest is a decay, which a window would wipe out.
        kept = half if starts[0] == 0 and energy[0] > 2 * energy[1] else 0
        frames[:, 0, kept:] *= _hann(self._length)[kept:]
        lines = fft.rfft(frames)
        powers = np.square(np.abs(lines))
        if unless_swept and _is_sweep(powers.sum(axis=0)):
            return True
        if self._lines.size:
            lines = np.concatenate([self._lines, lines], axis=1)
            lines = lines[:, ::2] if lines.shape[1] > 4 * MAX_FRAMES else lines
            powers = np.square(np.abs(lines))
        self._lines = lines
        self.power = np.full(powers.shape[1], self._scale / powers.shape[1], np.float32) @ powers
        self.total = self.power.sum(axis=0)
        self._steady = (powers.sum(axis=(0, 2)) + 1e-30) ** -0.75 @ powers  # no few loud frames rule it
        return False

    def has_peak(self, band: Band) -> bool:
        """Whether any reference has a line for `band` that stands clear of its surroundings."""
        lines = np.arange(int(band.own_hz[0] / self.hz[1]), int(band.reach_hz[1] / self.hz[1]) + 2)
        smooth = self._steady[:, 1:-1] + (self._steady[:, :-2] + self._steady[:, 2:]) / 2
        steps = (np.array([[0.1], [0.2], [0.3], [0.4]]) * np.maximum(lines, 8)).astype(int) + 1
        below, above = (
            smooth.take(lines - 1 + side, axis=1, mode="clip").min(axis=1) for side in (-steps, steps)
        )
        clear = (1.5 + 10 / np.sqrt(self._lines.shape[1])) * np.maximum(below, above)
        return bool((smooth.take(lines - 1, axis=1, mode="clip") > clear).any())

    def along(self, shapes: Array, hz: Array, widths_hz: Array) -> tuple[Array, Array]:
        """Around modes × `hz`: the power that moves in each shape and no other way (Capon), and all power."""
        reach = np.maximum(widths_hz, 1.5 * self.hz[1])[:, None, None]
        nearness = np.maximum(1 - np.abs(self.hz - hz[..., None]) / reach, 0).astype(np.float32)
        nearness /= nearness.sum(axis=-1, keepdims=True)
        # A harmonic's line lends no height to a pole that is far wider than it.
        if (wide := widths_hz > 4 * self.hz[1]).any():
            beside = self.total.take(np.arange(len(self.hz))[:, None] + np.arange(-5, 6), mode="clip")
            nearness[wide] *= np.minimum(2 * np.sort(beside)[:, 5] / (self.total + 1e-30), 1)
        lines, size = self._lines, len(self._lines)
        cross = (
            np.ascontiguousarray(cross_spectra(lines, lines.conj()).T)
            .view(np.float32)
            .reshape(len(self.hz), -1)
        )
        local = (nearness.reshape(hz.size, -1) @ cross).view(np.complex64).reshape(*hz.shape, size, size)
        total = nearness @ self.total + 1e-30
        loaded = local * (self._scale / lines.shape[1]) + 0.02 * total[..., None, None] * np.eye(size)
        units = shapes @ self._mix.T
        units = (units / np.linalg.norm(units, axis=1, keepdims=True))[:, None, :]
        return 1 / np.vecdot(units, np.linalg.solve(loaded, units[..., None])[..., 0]).real, total

    def is_steady(self, shape: Array, hz: float) -> bool:
        """Whether a motion keeps its size from frame to frame, as a machine's does and a mode's does not."""
        line = max(round(hz / self.hz[1]), 1)
        powers = (
            np.abs(np.tensordot((shape @ self._mix.T).conj(), self._lines[..., line - 1 : line + 2], 1)) ** 2
        )
        power = powers[:, np.median(powers, axis=0).argmax()]
        return len(power) >= FEWEST_FRAMES and bool(power.var() < STEADY * power.mean() ** 2)

    def steepness(self, hz: float) -> float:
        """How far both flanks of the hump at `hz` fall below a resonance as wide as it is 10 dB down."""
        total, line = self.total, round(hz / self.hz[1])
        reach = max(line // 10, 1)
        top = max(line - reach, 0) + int(total[max(line - reach, 0) : line + reach + 1].argmax())
        low = total < total[top] / 10
        low[0] = low[-1] = True
        first, last = top - int(low[top::-1].argmax()), top + int(low[top:].argmax())
        if last - first <= WINDOW_LINES or total[line] < total[top] / 100:
            return 1.0
        centre, half_width = (first + last) / 2, (last - first - 2) / 6
        lines = np.arange(int(0.5 * centre) + 1, min(math.ceil(1.6 * centre), len(total)))
        ratio = np.square(lines / centre)
        resonance = total[top] * ratio**2 / (1 + ((ratio - 1) * (centre / (2 * half_width))) ** 2)
        short = resonance / (total[lines] + 1e-30)
        return float(min(short[ratio < 1].max(initial=1), short[ratio > 1].max(initial=1)))


def _is_sweep(powers: Array) -> bool:
    """Whether frames × lines share few lines. Under any random excitation their overlap is π/4 or more."""
    loudness = powers.sum(axis=1)
    heard = loudness > 1e-4 * loudness.max()
    overlap = np.square(heard / np.sqrt(loudness + 1e-30) @ np.sqrt(powers)).sum()
    return bool(overlap < 0.5 * np.count_nonzero(heard) ** 2)


@cache
def _hann(length: int) -> Array:
    return np.hanning(length + 1)[:-1].astype(np.float32)
