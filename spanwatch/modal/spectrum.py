"""A coarse cross-spectrum, against which poles are checked: a mode must look like a resonance in it."""

import numpy as np
from scipy import fft

from spanwatch.modal.correlation import cut_frames
from spanwatch.samples import Array

LENGTH = 1024
WINDOW_LINES = 7  # a peak no wider than this is not resolved
MAX_FRAMES = 64  # of each stretch that is added


class Spectrum:
    def __init__(self, fs: float, samples: int) -> None:
        self._length = int(np.clip(2 ** int(np.log2(samples / 8)), 32, LENGTH))
        self.hz = fft.rfftfreq(self._length, 1 / fs)
        self._window = np.hanning(self._length).astype(np.float32)
        self._scale = 2 / (fs * float(self._window @ self._window))
        self._sums: Array | float = 0.0
        self._frames = 0

    def add(self, references: Array) -> None:
        spare = references.shape[1] - self._length
        if spare >= 0:
            starts = np.linspace(0, spare, min(2 * spare // self._length + 1, MAX_FRAMES)).astype(int)
            lines = fft.rfft(cut_frames(references, starts, self._length) * self._window)
            lines = np.ascontiguousarray(lines.transpose(2, 0, 1))
            self._sums = self._sums + lines @ lines.conj().transpose(0, 2, 1)
            self._frames += len(starts)

    @property
    def density(self) -> Array:
        """Lines × references × references."""
        return np.asarray(self._sums) * (self._scale / self._frames)

    def has_peak(self, low_hz: float, high_hz: float) -> bool:
        """Whether any reference has a line between these that stands clear of its surroundings."""
        power = np.einsum("fii->fi", self.density).real
        first, last = np.searchsorted(self.hz, [low_hz / 2, 2 * high_hz])
        smooth = (power[first:last][:-2] + power[first:last][1:-1] + power[first:last][2:]) / 3
        valleys = np.maximum(np.minimum.accumulate(smooth), np.minimum.accumulate(smooth[::-1])[::-1])
        inside = (self.hz[first:last][1:-1] >= low_hz) & (self.hz[first:last][1:-1] <= high_hz)
        return bool((smooth > (1.5 + 8 / np.sqrt(self._frames)) * valleys)[inside].any())

    def along(self, shape: Array, hz: Array, width_hz: float) -> tuple[Array, Array]:
        """Around each of `hz`: the power that moves in `shape` and in no other way (Capon), and all power."""
        nearness = np.maximum(1 - np.abs(self.hz - hz[:, None]) / max(width_hz, 1.5 * self.hz[1]), 0)
        nearness = (nearness / nearness.sum(axis=1, keepdims=True)).astype(np.float32)
        local = np.tensordot(nearness, self._sums, 1).astype(complex) * (self._scale / self._frames)
        total = np.einsum("fii->f", local).real + 1e-30
        inverse = np.linalg.inv(local + 0.02 * total[:, None, None] * np.eye(len(shape)))
        unit = shape / np.linalg.norm(shape)
        return 1 / (unit.conj() @ inverse @ unit).real, total

    def too_steep(self, hz: float) -> bool:
        """Whether the hump at `hz` falls, on both sides, far below a resonance that is as wide 10 dB down."""
        total = np.einsum("fii->f", self._sums).real
        near = np.flatnonzero(np.abs(self.hz - hz) <= max(0.1 * hz, self.hz[1]))
        top = near[total[near].argmax()]
        low = np.append(np.flatnonzero(total < total[top] / 10), [0, len(total) - 1])
        first, last = low[low <= top].max(), low[low >= top].min()
        centre, half_width = (first + last) / 2, (last - first - 2) / 6
        if last - first <= WINDOW_LINES or total[round(hz / self.hz[1])] < total[top] / 100:
            return False
        lines = np.arange(1, len(total))
        ratio = lines / centre
        resonance = total[top] * ratio**4 / (1 + ((ratio**2 - 1) * centre / (2 * half_width)) ** 2)
        short = total[lines] < resonance / 10
        return bool(short[(ratio > 0.5) & (ratio < 1)].any() and short[(ratio > 1) & (ratio < 1.6)].any())
