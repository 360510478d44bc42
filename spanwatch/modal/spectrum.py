"""A coarse cross-spectrum, against which poles are checked: a mode must look like a resonance in it."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from spanwatch.modal.bands import Band
from spanwatch.modal.correlation import cross_spectra, cut_frames, mixed
from spanwatch.modal.excitation import energies
from spanwatch.samples import Array

LENGTH = 1024  # of a frame, at most
FINE = 256  # a frame that puts a dozen lines below a band's own frequencies
WINDOW_LINES = 4  # the main lobe of a Hann window: a peak no wider than this is not resolved
MAX_FRAMES = 32  # of each stretch that is added
FLANKS = np.arange(-5.0, 6.0)  # where a peak is looked at, in half-power half-widths
RESONANCE = 1 + FLANKS[-1] ** 2  # the prominence of a lone mode
TALL = 10  # a prominence that no ripple of a spectrum has
LOADING = 0.02  # of the power, added to the cross-spectrum's diagonal: a shape is never known exactly
EVENING = 0.75  # frames are weighted by their power to minus this, so that no few loud ones rule
HEAVY_DAMPING = 0.07  # a hump this broad is easily the load's or a filter's


class Peak(NamedTuple):
    """The spectrum around a pole."""

    height: float
    prominence: float  # over the higher of its two flanks
    steepness: float  # the same in the plain spectrum, where the lines resolve the peak; otherwise 0
    share: float  # of the band's power


class Spectrum:
    def __init__(self, fs: float, samples: int, mix: Array) -> None:
        longest = min(max(samples // 8, min(samples // 3, FINE)), LENGTH)
        self._length, self._mix = 1 << longest.bit_length() - 1, mix
        self.hz = np.arange(self._length // 2 + 1) * (fs / self._length)
        self._scale = 16 / (3 * fs * self._length)
        self._lines = np.empty((len(mix), 0, len(self.hz)), np.complex64)  # references × frames × lines
        self._fs, self._seen, self._times_s = fs, 0, np.empty(0)

    @property
    def steps_s(self) -> Array:
        """The time from each frame to the next, less what averaging over a frame hides."""
        return np.diff(self._times_s) - self._length / 4 / self._fs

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
        starts = half * np.sort(ranked[ranks])
        frames = mixed(self._mix, cut_frames(values, starts, self._length))
        # A record that starts at its loudest is a decay, which a window would wipe out.
        frames[:, 1:] *= _hann(self._length)
        kept = half if ranked[0] == 0 and energy[0] > 2 * energy[1] else 0
        frames[:, 0, kept:] *= _hann(self._length)[kept:]
        lines = fft.rfft(frames)
        powers = np.square(np.abs(lines))
        if unless_swept and _is_sweep(powers.sum(axis=0)):
            return True
        times_s = (self._seen + starts) / self._fs
        self._seen += values.shape[1]
        self._times_s = np.append(self._times_s, times_s)
        if self._lines.size:
            lines = np.concatenate([self._lines, lines], axis=1)
            if lines.shape[1] > 4 * MAX_FRAMES:
                lines, self._times_s = lines[:, ::2], self._times_s[::2]
            powers = np.square(np.abs(lines))
        self._lines = lines
        self.power = np.full(powers.shape[1], self._scale / powers.shape[1], np.float32) @ powers
        weights = (powers.sum(axis=(0, 2)) + 1e-30) ** -EVENING
        self._weights = weights * np.float32(self._scale / weights.sum())
        self._evened = self._weights @ powers
        self._total = self._evened.sum(axis=0)
        return False

    def has_peak(self, band: Band) -> bool:
        """Whether any reference has a line for `band` that stands clear of its surroundings."""
        lines = np.arange(int(band.own_hz[0] / self.hz[1]), int(band.reach_hz[1] / self.hz[1]) + 2)
        smooth = self._evened[:, 1:-1] + (self._evened[:, :-2] + self._evened[:, 2:]) / 2
        steps = (np.array([[0.1], [0.2], [0.3], [0.4]]) * np.maximum(lines, 8)).astype(int) + 1
        below, above = (
            smooth.take(lines - 1 + side, axis=1, mode="clip").min(axis=1) for side in (-steps, steps)
        )
        clear = (1.5 + 10 / np.sqrt(self._lines.shape[1])) * np.maximum(below, above)
        return bool((smooth.take(lines - 1, axis=1, mode="clip") > clear).any())

    def peaks(self, s: Array, shapes: Array) -> list[Peak]:
        """Of poles in radians per second, each seen along its shape."""
        hz, half_width = np.abs(s) / (2 * np.pi), np.maximum(-s.real, 0) / (2 * np.pi)
        step = np.maximum(half_width, self.hz[1])
        highest = np.maximum(0.47 * self._fs, hz)  # above that, filters against aliasing make a flank
        around = np.clip(hz[:, None] + np.outer(step, FLANKS), 0.4 * hz[:, None], highest[:, None])
        power, total = self._along(shapes, around, half_width)
        has_upper_flank, middle = around[:, -1] > hz + 2 * half_width, len(FLANKS) // 2

        def prominence(of: Array) -> Array:
            flank: Array = np.maximum(
                of[:, :middle].min(axis=1), of[:, middle:].min(axis=1) * has_upper_flank
            )
            return of[:, middle] / flank

        plain = prominence(total)
        columns = (
            power[:, middle],
            np.where(half_width > HEAVY_DAMPING * hz, plain, prominence(power)),
            plain * (half_width > 1.5 * self.hz[1]),
            power[:, middle] * np.pi * step / (self._total.sum() * self.hz[1]),
        )
        return [Peak(*row) for row in np.transpose(columns).tolist()]

    def _along(self, shapes: Array, hz: Array, widths_hz: Array) -> tuple[Array, Array]:
        """Around modes × `hz`: the power that moves in each shape and no other way (Capon), and all power."""
        reach = np.maximum(widths_hz, 1.5 * self.hz[1])[:, None, None]
        nearness = np.maximum(1 - np.abs(self.hz - hz[..., None]) / reach, 0).astype(np.float32)
        nearness /= nearness.sum(axis=-1, keepdims=True)
        # A harmonic's line lends no height to a pole that is far wider than it.
        if (wide := widths_hz > 4 * self.hz[1]).any():
            beside = self._total.take(np.arange(len(self.hz))[:, None] + np.arange(-5, 6), mode="clip")
            nearness[wide] *= np.minimum(2 * np.sort(beside)[:, 5] / (self._total + 1e-30), 1)
        lines, size = self._lines, len(self._lines)
        cross = (
            np.ascontiguousarray(cross_spectra(lines, lines.conj() * self._weights[:, None]).T)
            .view(np.float32)
            .reshape(len(self.hz), -1)
        )
        local = (nearness.reshape(hz.size, -1) @ cross).view(np.complex64).reshape(*hz.shape, size, size)
        total = nearness @ self._total + 1e-30
        loaded = local + LOADING * total[..., None, None] * np.eye(size)
        units = shapes @ self._mix.T
        units = (units / np.linalg.norm(units, axis=1, keepdims=True))[:, None, :]
        return 1 / np.vecdot(units, np.linalg.solve(loaded, units[..., None])[..., 0]).real, total

    def is_hump(self, hz: float) -> bool:
        """Whether `hz` lies in a peak too flat on top for a resonance, by its shape factor.

        A resonance is 5.7 times as wide 20 dB down as it is 6 dB down. A hump has under 60 % of that.
        """
        line = round(hz / self.hz[1])
        near = self._total[line // 2 : 2 * line + 1]
        line -= line // 2
        top = near[: 2 * line].max()
        foot = np.flatnonzero(near < top / 100)
        after = int(np.searchsorted(foot, line))
        if not 0 < after < len(foot):
            return False
        peak = near[foot[after - 1] + 1 : foot[after]]
        crest = np.count_nonzero(peak > top / 4)
        return bool(crest > WINDOW_LINES and len(peak) < 0.6 * np.sqrt(99 / 3) * crest)

    def envelope(self, shape: Array, hz: float, reach_hz: float) -> Array:
        """By frame, the power at the frame's middle of the motion in `shape` within `reach_hz` of `hz`."""
        reach = reach_hz / self.hz[1] + 1
        first, last = max(int(hz / self.hz[1] - reach) + 1, 0), int(hz / self.hz[1] + reach)
        lines = self._lines[..., first : last + 1]
        middles = lines @ _alternating(lines.shape[-1])
        power: Array = np.abs((shape @ self._mix.T).conj() @ middles) ** 2
        return power


def _is_sweep(powers: Array) -> bool:
    """Whether frames × lines share few lines. Under any random excitation their overlap is π/4 or more."""
    loudness = powers.sum(axis=1)
    heard = loudness > 1e-4 * loudness.max()
    overlap = np.square(heard / np.sqrt(loudness + 1e-30) @ np.sqrt(powers)).sum()
    return bool(overlap < 0.5 * np.count_nonzero(heard) ** 2)


@cache
def _alternating(length: int) -> Array:
    return np.resize(np.array([1, -1], np.complex64), length)


@cache
def _hann(length: int) -> Array:
    return np.hanning(length + 1)[:-1].astype(np.float32)
