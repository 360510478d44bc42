"""Each accelerometer's last few seconds, so that a technician can tap one and see it answer."""

from dataclasses import dataclass

import numpy as np

from spanwatch.config import Structure
from spanwatch.samples import NS, Array, Block
from spanwatch.store.store import Store

SECONDS = 15.0
COLUMNS = 100
RANGE_DB = 60  # of a spectrum, below its peak
LAGGING_S = 30.0  # behind the other sensors, at which one counts as stopped


@dataclass(frozen=True)
class Live:
    end_ns: int
    has_stopped: bool
    fs: float
    rms_m_s2: float
    peak_m_s2: float
    trace: str  # an SVG path through its least and its most in each column
    spectrum: str


def live_sensors(structure: Structure, store: Store) -> dict[str, Live]:
    newest = store.journal.newest(structure.name, structure.accelerometer_ids, SECONDS)
    end_ns = max((blocks[-1].end_ns for blocks in newest.values()), default=0)
    return {sensor: _live(blocks, end_ns, structure) for sensor, blocks in newest.items()}


def _live(blocks: list[Block], newest_ns: int, structure: Structure) -> Live:
    last = blocks[-1]
    values = np.concatenate([block.values for block in blocks], dtype=float)[-round(SECONDS * last.fs) :]
    values = values[np.isfinite(values)]
    values = np.pad(values - values.mean() if len(values) else values, (0, max(2 - len(values), 0)))
    peak = float(np.abs(values).max())
    lag_s = (newest_ns - last.end_ns) / NS - len(last.values) / last.fs
    has_stopped = lag_s > structure.lasting_s(LAGGING_S)
    return Live(
        last.end_ns, has_stopped, last.fs, float(values.std()), peak, _trace(values, peak), _spectrum(values)
    )


def _trace(values: Array, peak: float) -> str:
    starts = _column_starts(len(values))
    extremes = np.column_stack([np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)])
    return _path(50 - 50 * extremes.ravel() / (peak or 1))


def _spectrum(values: Array) -> str:
    power = np.abs(np.fft.rfft(values * np.hanning(len(values)))) ** 2
    starts = _column_starts(len(power))
    decibels = 10 * np.log10(np.add.reduceat(power, starts) / np.diff(starts, append=len(power)) + 1e-30)
    depths = np.minimum(100 * (decibels.max() - decibels) / RANGE_DB, 100)
    return _path(depths if values.any() else np.full(len(depths), 100))


def _column_starts(length: int) -> Array:
    count = min(COLUMNS, length)
    return np.arange(count) * length // count


def _path(depths: Array) -> str:
    """Evenly spaced points, each at its depth below the top of the plot in per cent."""
    points = np.column_stack([np.linspace(0, 100, len(depths)), depths])
    return "M" + " %.1f %.0f" * len(points) % tuple(points.ravel().tolist())
