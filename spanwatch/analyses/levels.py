"""Vibration levels: each accelerometer's root mean square and peak, against its limits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spanwatch.analyses.analysis import Analysis, Report
from spanwatch.analyses.band import band_hz, frequencies_along
from spanwatch.analyses.metering import CORNER, TREND_S, Detrender, low_passed, true_peaks
from spanwatch.analyses.results import Vibration
from spanwatch.config import Limits, Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.finding import Cause, Finding, Level
from spanwatch.modal.results import Fault
from spanwatch.samples import NS, Array, Hop

CALM_S = 600.0  # within the limits, after which an episode is over; a crowd has pauses that are shorter
CRITICAL = 2.0  # times a limit
REACH_S = 5.0  # on either side of a peak, in which vibration down to 0.2 Hz shows a whole swing
WITNESS_S = 0.5  # within which another sensor that feels half of a blow bears it out
MOST_BLOWS = 10  # in one hop; a sensor with more that do not ring on is not believed at all
UNHEARD_S = 45.0  # without a usable sample while others send, after which a sensor is shown as dead


@dataclass
class Episode:
    """A spell beyond the limits, with its worst moment."""

    began_ns: int
    last_ns: int
    first_sensor: str
    size: float = 0.0  # in multiples of the limit
    summary: str = ""


@dataclass
class LevelState:
    episode: Episode | None = None
    unheard_ns: dict[str, int] = field(default_factory=dict)  # since when each silent sensor has been so


class LevelWatch(Analysis):
    key = "levels"

    def __init__(self, structure: Structure, state: LevelState, baseline: Baseline | None) -> None:
        self._structure, self._state, self._ids = structure, state, structure.accelerometer_ids
        fs, count = structure.sample_rate_hz, len(self._ids)
        self._limits = [structure.limits_at(sensor) for sensor in structure.accelerometers]
        self._limited = [i for i, each in enumerate(self._limits) if each.peak_m_s2 or each.rms_m_s2]
        self._modes_hz = {  # of each sensor that has a band
            i: frequencies_along(sensor, baseline if sensor.id in structure.deck_ids else None)
            for i, sensor in enumerate(structure.accelerometers)
            if self._limits[i].up_to_hz or self._limits[i].standard
        }
        self._detrender, self._reach = Detrender(fs, count), round(REACH_S * fs)
        self._tail = np.empty((count, 0), np.float32)  # the end of the last hop, before any band
        self._number = -1
        self._awaited: set[int] = set()  # the sensors whose last hop ended in a blow that may yet ring on
        # Since the last report:
        self._squares, self._counts, self._peaks = np.zeros((3, count))
        self._spikes: dict[int, float] = {}
        self._episodes: dict[int, Episode] = {}

    def refill(self, hop: Hop, last: int) -> None:
        if (last - hop.number) * self._structure.hop_s <= 2 * TREND_S:
            self._signal(hop)

    def push(self, hop: Hop) -> bool:
        signal, spikes = self._signal(hop)
        first = signal.shape[1] - len(hop.values)
        (squares, counts), peaks = _energy(signal[:, first:]), true_peaks(signal[:, first:])
        self._spikes |= {i: float(spikes[i]) for i in np.flatnonzero(spikes).tolist()}
        beyond = {i for i in self._limited if _size(self._limits[i], squares[i], counts[i], peaks[i]) > 1}
        starts = dict.fromkeys(beyond, first) | dict.fromkeys(self._awaited, 0)
        self._awaited, exceeded = set(), False
        for i, start in starts.items():
            self._blank_blows(i, signal, start, first)
            squares[i], counts[i], peaks[i] = _level(signal[i], start, first)
            if (size := _size(self._limits[i], squares[i], counts[i], peaks[i])) > 1:
                self._exceed(i, size, float(peaks[i]), hop.end_ns)
                exceeded = True
        self._squares, self._counts = self._squares + squares, self._counts + counts
        self._peaks, unheard = np.fmax(self._peaks, peaks), self._state.unheard_ns
        began_ns = hop.end_ns - round(self._structure.step_s * NS)
        self._state.unheard_ns = {
            self._ids[i]: unheard.get(self._ids[i], began_ns) for i in np.flatnonzero(counts == 0).tolist()
        }
        return exceeded

    def report(self, time_ns: int) -> Report:
        rows = zip(
            self._ids, self._squares.tolist(), self._counts.tolist(), self._peaks.tolist(), strict=True
        )
        report = Report(
            {
                name: Vibration(math.sqrt(squares / count), peak)
                for name, squares, count, peak in rows
                if count
            }
        )
        for each in self._episodes.values():
            level: Level = "critical" if each.size >= CRITICAL else "warning"
            report.findings.append(
                Finding(
                    Cause.VIBRATION, each.first_sensor, level, each.summary, None, each.began_ns, each.size
                )
            )
        for fault, is_lasting_or_large in self._faults(time_ns):
            (report.tell if is_lasting_or_large else report.faults.append)(fault)
        self._squares, self._counts, self._peaks = np.zeros((3, len(self._ids)))
        self._spikes, self._episodes = {}, {}
        return report

    def _faults(self, time_ns: int) -> Iterator[tuple[Fault, bool]]:
        for i, spike in self._spikes.items():
            detail = f"a spike of {spike:.3g} m/s² that does not ring on is left out of its level"
            yield (
                Fault(self._ids[i], "spikes", detail),
                spike > CRITICAL * (self._limits[i].peak_m_s2 or math.inf),
            )
        for name, since_ns in self._state.unheard_ns.items():
            unheard_s = (time_ns - since_ns) / NS
            if name in self._ids and unheard_s >= self._structure.lasting_s(UNHEARD_S):
                yield Fault(name, "dead", "it has no signal"), unheard_s >= self._structure.silence_s

    def _signal(self, hop: Hop) -> tuple[Array, Array]:
        """The hop in each sensor's band, and its spikes. With limits, the last hop's end comes first."""
        structure = self._structure
        if structure.report_every_s or hop.number != self._number + 1:
            skipped = (hop.number - self._number - 1) * structure.hop_samples
            self._detrender.skip(math.inf if structure.report_every_s or skipped < 0 else skipped)
            self._tail = self._tail[:, :0]
        self._number, (signal, spikes) = hop.number, self._detrender.push(hop.values)
        if self._limited or self._modes_hz:
            signal = np.hstack([self._tail, signal])
            self._tail = signal[:, -2 * self._reach :].copy()
        fs = structure.sample_rate_hz
        for i, modes_hz in self._modes_hz.items():
            if CORNER * (up_to_hz := band_hz(self._limits[i], modes_hz, signal[i], fs)) < fs / 2:
                signal[i] = low_passed(signal[i], fs, up_to_hz)
        return signal, spikes

    def _blank_blows(self, i: int, signals: Array, start: int, first: int) -> None:
        """Take out what exceeds a limit without ringing on, as a spike or a jump of the offset does."""
        signal, near = signals[i], round(WITNESS_S * self._structure.sample_rate_hz)
        for _ in range(MOST_BLOWS):
            squares, count, peak = _level(signal, start, first)
            if not _size(self._limits[i], squares, count, peak) > 1:
                return
            at = start + int(np.nanargmax(np.abs(signal[start:])))
            around = signal[max(at - self._reach, 0) : at + self._reach]
            large = np.abs(around) > abs(signal[at]) / 2
            if np.count_nonzero(np.diff(np.sign(around[large]))) >= 2:  # as any damping below 10 % gives
                return
            felt = np.abs(signals[:, max(at - near, 0) : at + near]) > abs(signal[at]) / 2
            if np.count_nonzero(felt.any(axis=1)) > 1:
                return
            around[large] = np.nan
            if at >= max(first, len(signal) - self._reach) and not self._structure.report_every_s:
                self._awaited.add(i)
            else:
                self._spikes[i] = max(peak, self._spikes.get(i, 0))
        signal[:] = np.nan

    def _exceed(self, i: int, size: float, peak: float, time_ns: int) -> None:
        episode, limits, name = self._state.episode, self._limits[i], self._ids[i]
        if not episode or abs(time_ns - episode.last_ns) > self._structure.lasting_s(CALM_S) * NS:
            episode = self._state.episode = Episode(time_ns, time_ns, name)
        episode.last_ns, self._episodes[episode.began_ns] = time_ns, episode
        if size > episode.size:
            by_peak = limits.peak_m_s2 and math.isclose(peak / limits.peak_m_s2, size, rel_tol=1e-3)
            what, limit = ("peak", limits.peak_m_s2) if by_peak else ("root mean square", limits.rms_m_s2)
            source = f" ({limits.standard})" if by_peak and limits.standard else ""
            episode.size = size
            episode.summary = (
                f"vibration at {name} reached a {what} of {size * (limit or 0):.3g} m/s², "
                f"and its limit is {limit:g}{source}"
            )


def _energy(signal: Array) -> tuple[Array, Array]:
    """Each row's sum of squares and number of samples."""
    squares, counts = np.vecdot(signal, signal), np.full(len(signal), signal.shape[1])
    for i in np.flatnonzero(np.isnan(squares)):
        present = signal[i, np.isfinite(signal[i])]
        squares[i], counts[i] = present @ present, len(present)
    return squares, counts


def _level(signal: Array, start: int, first: int) -> tuple[float, int, float]:
    """The same for one sensor from sample `first` on, with its peak from `start` on."""
    squares, counts = _energy(signal[None, first:])
    return float(squares[0]), int(counts[0]), float(true_peaks(signal[None, start:])[0])


def _size(limits: Limits, squares: Any, count: Any, peak: Any) -> float:
    """In multiples of the limit that is nearest."""
    rms = math.sqrt(squares / max(count, 1))
    return float(max(rms / (limits.rms_m_s2 or math.inf), peak / (limits.peak_m_s2 or math.inf)))
