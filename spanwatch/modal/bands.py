"""Frequency bands, each sampled four times slower than the one above, and the channels they work on."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import toeplitz

from spanwatch.samples import Array

FACTOR = 4
TAPS = 32
MAX_REFERENCES = 10
# Block rows of the Hankel matrix, by references: fewer channels need more lags to tell modes apart.
FIRST_ROWS = (120, 60, 27, 20, 16, 14, 14, 14, 14, 14)  # of a search, until the modes fill them
FOLLOWING_ROWS = (60, 50, 33, 25, 20, 16, 14, 14, 14, 14)  # at most, unless the search needed more
MIN_ROWS = 10  # half a period of the lowest of a band's own frequencies
MAX_SIZE = 500  # of the matrix
# Sampling error alone gives canonical correlations up to 2 √(size / samples), which this keeps under 0.4.
SAMPLES_PER_COLUMN = 25

# A windowed sinc, flat to 0.2 of the new rate and 70 dB down where anything would alias into that.
_LOWPASS = np.sinc((np.arange(TAPS) - (TAPS - 1) / 2) / FACTOR) * np.kaiser(TAPS, 7) / FACTOR
_POLYPHASE = toeplitz(np.pad(_LOWPASS, (0, TAPS)), np.zeros(TAPS))[:, ::FACTOR].astype(np.float32)


@dataclass(frozen=True)
class Band:
    """The sizes used in one band. Level 0 is the recording's own rate."""

    level: int
    recorded_hz: float
    references: int
    rows: int = 0  # of blocks in the Hankel matrix, once that is chosen
    last: bool = False  # whether the samples are too few for a band below

    @property
    def step(self) -> int:
        return int(FACTOR**self.level)

    @property
    def fs(self) -> float:
        return self.recorded_hz / self.step

    @property
    def own_hz(self) -> tuple[float, float]:
        """The frequencies that this band resolves better than its neighbours do."""
        return self.fs / 20, self.fs * (FACTOR / 20 if self.level else 0.48)

    @property
    def reach_hz(self) -> tuple[float, float]:
        """The frequencies at which it can be believed at all."""
        low, high = self.own_hz
        return low / (8 if self.last else 2), high * (1.25 if self.level else 1)

    @property
    def lags(self) -> int:
        return 2 * self.rows

    @property
    def memory(self) -> int:
        """The past samples from which the next is predicted."""
        return max(3, 20 // self.references)

    @property
    def overlap(self) -> int:
        """The samples that a frame shares with the next."""
        return self.memory + self.lags


def level_of(frequency_hz: float, recorded_hz: float) -> int:
    """The band to follow a mode in. It leans to the faster one, which another mode may need anyway."""
    return max(0, int(np.ceil(np.log(recorded_hz / 30 / frequency_hz) / np.log(FACTOR))))


def searching_band(band: Band, samples: int) -> Band:
    """Sized to find unknown modes: at first, or twice as large as it is if the samples support that."""
    most = min(samples // SAMPLES_PER_COLUMN, MAX_SIZE) // band.references
    if band.rows:
        return replace(band, rows=2 * band.rows) if 2 * band.rows <= most else band
    return replace(band, rows=min(max(most, MIN_ROWS), FIRST_ROWS[band.references - 1]))


def following_band(level: int, recorded_hz: float, references: int, lowest_hz: float, order: int) -> Band:
    """A band just large enough for known modes: a period of the lowest, and room for thrice their order."""
    period = recorded_hz / FACTOR**level / lowest_hz
    rows = int(max(period, 3 * order / references, MIN_ROWS))
    return Band(level, recorded_hz, references, min(rows, FOLLOWING_ROWS[references - 1]))


def decimate(values: Array) -> Array:
    """Channels × samples at a quarter of the rate. The end, where the filter lacks data, is cut."""
    channels, samples = values.shape
    whole = max(samples // TAPS - 1, 0)
    runs = (
        values[:, : (whole + 1) * TAPS].reshape(channels, -1, TAPS)
        if whole
        else np.zeros((channels, 1, TAPS), np.float32)
    )
    low: Array = runs[:, :-1] @ _POLYPHASE[:TAPS]
    low += runs[:, 1:] @ _POLYPHASE[TAPS:]
    return low.reshape(channels, whole * TAPS // FACTOR)


def decimate_mask(mask: Array) -> Array:
    """Which of `decimate`'s samples a marked sample reaches."""
    kept = max(len(mask) // TAPS - 1, 0) * TAPS // FACTOR
    if not kept or not mask.any():
        return np.zeros(kept, bool)
    return np.asarray(sliding_window_view(mask, TAPS)[::FACTOR][:kept].any(axis=1))


def reference_mix(values: Array, used: Array, scale: Array) -> Array:
    """References × used channels: the channels themselves, or a few mixtures that together see every mode."""
    channels = len(scale)
    if channels <= MAX_REFERENCES:
        return np.eye(channels, dtype=np.float32)
    sample = values[used, :: max(1, values.shape[1] // 8192)] / scale[:, None]
    power, directions = np.linalg.eigh(np.cov(sample))
    # Even out the directions that stand above the noise, then fold them all into the few references.
    gains = np.sqrt(np.abs(power)) / (np.abs(power) + 4 * np.median(np.abs(power)) + 1e-6 * power.max())
    fold = np.random.default_rng(0).normal(size=(MAX_REFERENCES, channels))
    fold[:, -MAX_REFERENCES:] = 3 * np.eye(MAX_REFERENCES)
    fold[:, :-MAX_REFERENCES] *= (power > 4 * np.median(power))[:-MAX_REFERENCES]
    mix: Array = (fold * gains) @ directions.T
    mix /= (mix @ sample).std(axis=1, keepdims=True) + 1e-30  # identical channels leave some mixtures empty
    return mix.astype(np.float32)
