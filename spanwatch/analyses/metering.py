"""Accelerations without gravity and drift, and their true peaks."""

from functools import lru_cache

import numpy as np

from spanwatch.modal import screening
from spanwatch.samples import Array

TREND_S = 30.0  # over which drift is a straight line; it holds six periods of 0.2 Hz
PIECE_S = 10.0  # of a long hop, which share one line
SHORTEST_GAP_S = 0.05  # a shorter hole does not end a run of samples
FEWEST_PERIODS = 3  # in a short run, for its mean to be its offset
TAPS, PHASES = 16, 8  # of the interpolation between samples, which is good to 1 % up to 0.35 of the rate
NEAR_PEAK = 0.7  # of the largest sample: at a quarter of the rate, the least sample beside a peak
FILTER_ORDER, CORNER = 8, 1.25  # a Butterworth filter with its corner this far above a band is flat to 1.5 %
SETTLING_PERIODS = 5  # of its band's edge, for which that filter rings after a gap


class Detrender:
    """Takes out a line that is fitted under a smooth taper.

    A high-pass filter would shift the phase, and so change the peak of a transient by several per cent.
    """

    def __init__(self, fs: float, sensors: int) -> None:
        self._fs, self._span = fs, round(TREND_S * fs)
        self._past = np.empty((sensors, 0), np.float32)

    def skip(self, samples: float) -> None:
        """No sensor sent anything for so long."""
        missing = np.full((len(self._past), round(min(samples, self._span))), np.nan, np.float32)
        self._past = np.hstack([self._past, missing]) if samples < self._span else self._past[:, :0]

    def push(self, samples: Array) -> tuple[Array, Array]:
        """Sensors × samples, with NaN for what is missing or not believed; and each sensor's spikes."""
        first = self._past.shape[1]
        values = np.concatenate([self._past, samples.T], axis=1, dtype=np.float32)
        spikes, total = screening.blank_faults(values[:, first:]), values.shape[1]
        self._past, signal, piece = (
            values[:, -self._span :],
            values[:, first:].copy(),
            round(PIECE_S * self._fs),
        )
        for start in range(first, total, piece):
            stop = min(start + piece, total)
            end = min(max((start + stop + self._span) // 2, self._span), total)
            begin = max(end - self._span, 0)
            line = self._line(values[:, begin:end])
            signal[:, start - first : stop - first] -= (
                line @ _basis(end - begin)[:, start - begin : stop - begin]
            )
        return signal, spikes

    def _line(self, values: Array) -> Array:
        """Sensors × 2: the level at the middle, and the slope. It is NaN where too little is known."""
        is_whole = values.shape[1] == self._span
        line: Array = (
            values @ _whole_fit(self._span) if is_whole else np.full((len(values), 2), np.nan, np.float32)
        )
        for i in np.flatnonzero(np.isnan(line[:, 0])):
            present = np.flatnonzero(np.isfinite(values[i]))
            if len(present) and (weights := self._tapered_runs(values[i], present)).any():
                line[i] = values[i, present] @ _fit(weights, self._span)[present]
        return line

    def _tapered_runs(self, values: Array, present: Array) -> Array:
        """Each run of samples has its own taper, since vibration leaks into a fit at every sharp edge."""
        weights, is_much = np.zeros(len(values)), 2 * len(present) > self._span
        for run in np.split(present, np.flatnonzero(np.diff(present) > 1 + SHORTEST_GAP_S * self._fs) + 1):
            if is_much or np.count_nonzero(np.diff(values[run] > values[run].mean())) >= 2 * FEWEST_PERIODS:
                weights[run] = (run[-1] - run[0] + 1) * _taper(run[-1] - run[0] + 1)[run - run[0]]
        return weights


def _taper(length: int) -> Array:
    return np.hanning(length + 2)[1:-1]


@lru_cache(64)
def _basis(length: int) -> Array:
    return np.array([np.ones(length), np.arange(length) - length / 2], np.float32)


@lru_cache(64)
def _whole_fit(span: int) -> Array:
    return _fit(_taper(span), span).astype(np.float32)


def _fit(weights: Array, span: int) -> Array:
    """Samples × 2: weighted least squares for a line. Few seconds of samples give its level alone."""
    weights, time = weights / weights.sum(), _basis(len(weights))[1].astype(float)
    mean = weights @ time
    variance = weights @ (time - mean) ** 2
    slope = weights * (time - mean) / variance if variance > (span / 20) ** 2 else 0 * weights
    return np.column_stack([weights - mean * slope, slope])


def _interpolator() -> Array:
    """Taps × phases: a windowed sinc."""
    offsets = np.arange(-TAPS // 2, TAPS // 2 + 1)[:, None] - np.linspace(-0.5, 0.5, PHASES + 1)
    return np.asarray(np.sinc(offsets) * np.cos(np.pi * offsets / (TAPS + 2)) ** 2, np.float32)


_INTERPOLATOR = _interpolator()


def true_peaks(signal: Array) -> Array:
    """The largest size of each row, between its samples too. It is NaN where a row has none."""
    sizes = np.abs(signal)
    peaks: Array = np.fmax.reduce(sizes, axis=1)
    if signal.shape[1] > TAPS:
        rows, starts = np.nonzero(sizes[:, TAPS // 2 : -TAPS // 2] > NEAR_PEAK * peaks[:, None])
        around = signal[rows[:, None], starts[:, None] + np.arange(TAPS + 1)]
        np.fmax.at(peaks, rows, np.abs(_INTERPOLATOR.T @ around.T).max(axis=0))
    return peaks


def low_passed(signal: Array, fs: float, up_to_hz: float) -> Array:
    """One sensor's samples. They are NaN until the filter has settled, at the start and after each gap."""
    from scipy.signal import sosfilt  # it is slow to import

    missing, places = np.isnan(signal), np.arange(len(signal))
    if missing.all():
        return signal
    filled = np.interp(places, places[~missing], signal[~missing])
    gaps = missing & np.roll(missing, 1) & np.roll(missing, 2)
    since_gap = places - np.maximum.accumulate(places * gaps)
    unsettled = missing | (since_gap < SETTLING_PERIODS * fs / up_to_hz)
    return np.asarray(np.where(unsettled, np.nan, sosfilt(_sections(CORNER * up_to_hz / fs), filled)))


@lru_cache
def _sections(corner: float) -> Array:
    from scipy.signal import butter

    return np.asarray(butter(FILTER_ORDER, corner, fs=1, output="sos"))
