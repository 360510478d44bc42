"""One sensor's packets, read out on the structure's grid. Positions count grid samples since 1970."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from statistics import linear_regression
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spanwatch.samples import Array

LOBES = 16  # of the sinc on each side: flat to 0.1 % up to 0.42 of the grid's rate
PHASES = 1024  # fractions of a sample for which the sinc is tabulated
FEWEST_STAMPS = 6  # that tell a clock's drift from its jitter
EXACT = 0.002  # samples; timestamps that agree this well are taken at their word
JITTER = 0.1  # samples; a smaller offset from the grid is otherwise put down to the timestamps


class Packet(NamedTuple):
    start: float
    end: float
    step: float  # grid samples from one value to the next
    values: Array


@lru_cache(maxsize=8)
def _sinc_table(stretch: float) -> Array:
    """Phases × taps of a Kaiser-windowed sinc, stretched to filter out what the grid cannot carry."""
    half = math.ceil(LOBES * stretch)
    lag = np.arange(1 - half, half + 1) - np.arange(PHASES)[:, None] / PHASES
    taps = np.sinc(lag / stretch) * np.i0(7 * np.sqrt(1 - (lag / half) ** 2))
    return np.asarray(taps / taps.sum(axis=1, keepdims=True))


@dataclass
class _Run:
    """Packets of one rate, numbered on the sensor's own count of samples."""

    step: float
    packets: list[Packet]
    indices: list[int]  # of each packet's first value

    @cached_property
    def clock(self) -> tuple[float, float]:
        """Where sample 0 lies, and the true step: the grid's, unless the timestamps show otherwise."""
        first, count = self.packets[0].start, len(self.packets)
        offsets = [p.start - first - i * self.step for p, i in zip(self.packets, self.indices, strict=True)]
        mean = sum(offsets) / count
        nearest = round(first + mean)
        if self.step == 1 and abs(first + mean - nearest) + max(offsets) - min(offsets) < EXACT:
            return nearest, 1
        drift, offset, tolerance = 0.0, mean, JITTER
        if count >= FEWEST_STAMPS and self.indices[-1] > 0:
            drift, offset = linear_regression(self.indices, offsets)
            scatter = math.dist(offsets, [offset + drift * i for i in self.indices]) / math.sqrt(count - 2)
            tolerance = EXACT if scatter < EXACT else min(max(JITTER, 6 * scatter / math.sqrt(count)), 0.25)
        if self.step == 1 and abs(first + mean - nearest) <= tolerance:
            return nearest, 1
        return first + offset, self.step + drift

    @property
    def on_grid(self) -> bool:
        origin, step = self.clock
        return step == 1 and origin % 1 == 0

    def covers(self, start: int, end: int) -> bool:
        """Whether all that `read` needs has arrived."""
        origin, step = self.clock
        reach = 0 if self.on_grid else LOBES * max(step, 1) + 1
        needed = math.ceil((start - origin) / step)
        for packet, index in zip(self.packets, self.indices, strict=True):
            if index > needed:
                break
            needed = max(needed, index + len(packet.values))
        return origin + needed * step >= end + reach

    def read(self, start: int, end: int) -> Array:
        origin, step = self.clock
        if self.on_grid:
            return self._samples(start - round(origin), end - round(origin))
        table = _sinc_table(max(round(1 / step, 1), 1))
        half = table.shape[1] // 2
        wanted = np.rint((np.arange(start, end) - origin) / step * PHASES).astype(np.int64)
        before, phase = np.divmod(wanted, PHASES)
        samples = self._samples(int(before[0]) + 1 - half, int(before[-1]) + 1 + half)
        around = sliding_window_view(samples, 2 * half)[before - before[0]]
        return np.asarray(np.einsum("ij,ij->i", around, table[phase]), np.float32)

    def _samples(self, first: int, stop: int) -> Array:
        samples = np.full(stop - first, np.nan, np.float32)
        for packet, index in zip(self.packets, self.indices, strict=True):
            low, high = max(first, index), min(stop, index + len(packet.values))
            if low < high:
                samples[low - first : high - first] = packet.values[low - index : high - index]
        return samples


class Timeline:
    """A sensor's packets in time order. What it reads out does not depend on their order of arrival."""

    def __init__(self) -> None:
        self.packets: list[Packet] = []
        self.end = -math.inf  # of the newest packet ever added
        self._runs: list[_Run] | None = None

    def add(self, packet: Packet) -> bool:
        """Keep the packet, unless it only repeats one that is held."""
        slack = packet.step / 2
        at = len(self.packets)
        if packet.start < self.end - slack:
            at = bisect_right(self.packets, packet.start + slack, key=lambda held: held.start)
            if at and self.packets[at - 1].end > packet.end - slack:
                return False
        self.packets.insert(at, packet)
        self.end = max(self.end, packet.end)
        self._runs = None
        return True

    def forget(self, before: float) -> None:
        self.packets = [packet for packet in self.packets if packet.end > before]
        self._runs = None

    def first_after(self, position: float) -> float:
        """Where the first packet that reaches beyond `position` starts."""
        return next((packet.start for packet in self.packets if packet.end > position + 0.5), math.inf)

    def covers(self, start: int, end: int) -> bool:
        return self.end > end - 0.5 and any(run.covers(start, end) for run in self._chained())

    def read(self, start: int, end: int) -> Array:
        """The grid's samples from `start` up to `end`, NaN where they are missing."""
        parts = [run.read(start, end) for run in self._chained()] or [
            np.full(end - start, np.nan, np.float32)
        ]
        return reduce(lambda first, second: np.where(np.isnan(first), second, first), parts)

    def _chained(self) -> list[_Run]:
        if self._runs is None:
            self._runs = []
            for packet in self.packets:
                run = self._runs[-1] if self._runs else None
                if run is None or abs(packet.step / run.step - 1) > 1e-3:
                    self._runs.append(_Run(packet.step, [packet], [0]))
                else:
                    advance = round((packet.start - run.packets[-1].start) / run.packets[-1].step)
                    run.indices.append(run.indices[-1] + advance)
                    run.packets.append(packet)
        return self._runs
