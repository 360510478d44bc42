"""The band in which a sensor's vibration is measured. A standard's band depends on the structure's modes."""

import math

import numpy as np
from scipy import fft

from spanwatch.config import Limits, Sensor
from spanwatch.config.limits import STANDARDS
from spanwatch.detection.baseline import Baseline
from spanwatch.samples import Array

SHARED = 0.5  # of a mode's largest motion, from which it counts as a mode of another direction too
STRONG = 0.1  # of a spectrum's largest amplitude; footfall below a resonance gives a few per cent of that


def frequencies_along(sensor: Sensor, baseline: Baseline | None) -> list[float]:
    """Those of the baseline's modes that move in the sensor's direction, in rising order."""
    if baseline is None:
        return []
    along = [place.direction == sensor.direction for place in baseline.sensor_places]
    sizes = np.abs(np.nan_to_num(baseline.setup.shapes * baseline.setup.scale))
    moves = sizes[:, along].max(axis=1, initial=0) >= SHARED * sizes.max(axis=1)
    return sorted(baseline.setup.frequency_hz[moves].tolist())


def band_hz(limits: Limits, modes_hz: list[float], signal: Array, fs: float) -> float:
    """Where it ends. If no modes are known, the signal's lowest strong vibration stands for the first."""
    if limits.up_to_hz or not limits.standard:
        return limits.up_to_hz or math.inf
    standard, _ = STANDARDS[limits.standard]
    return math.ceil(standard.band_hz(modes_hz or [_lowest_strong_hz(signal, fs)]))  # few filters then serve


def _lowest_strong_hz(signal: Array, fs: float) -> float:
    amplitudes = np.abs(fft.rfft(np.nan_to_num(signal) * np.hanning(len(signal))))
    return float(np.argmax(amplitudes >= STRONG * amplitudes.max()) * fs / len(signal))
