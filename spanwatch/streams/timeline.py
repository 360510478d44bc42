"""One sensor's packets, read out on the structure's grid. Positions count grid samples since 1970."""

import math
from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import takewhile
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
SAME_RATE = 1e-3  # the part by which the rates that one sensor states may differ
COARSE = 5.0  # samples; stamps that are any coarser cannot show a clock's drift, and are only checked


class Packet(NamedTuple):
    start: float
    end: float
    step: float  # grid samples from one value to the next
    values: Array
    resolution: float = 0.0  # of its timestamp


@lru_cache(maxsize=8)
def _sinc_table(stretch: float) -> Array:
    """Phases × taps of a Kaiser-windowed sinc, stretched to filter out what the grid cannot carry."""
    half = math.ceil(LOBES * stretch)
    lag = np.arange(1 - half, half + 1) - np.arange(PHASES)[:, None] / PHASES
    taps = np.sinc(lag / stretch) * np.i0(7 * np.sqrt(1 - (lag / half) ** 2))
    return np.asarray(taps / taps.sum(axis=1, keepdims=True))


class _Run:
    """Packets of one rate, numbered on the sensor's own count of samples."""

    def __init__(self, packets: list[Packet], indices: list[int]) -> None:
        self.step, self.packets = packets[0].step, packets
        self.indices = [index - indices[0] for index in indices]  # of each packet's first value
        self._clock: tuple[float, float] | None = None

    def append(self, packet: Packet) -> None:
        self.indices.append(self.indices[-1] + _samples_between(self.packets[-1], packet))
        self.packets.append(packet)
        self._clock = None

    def after(self, position: float) -> _Run | None:
        """From its first packet that reaches beyond a position."""
        first = next((i for i, packet in enumerate(self.packets) if packet.end > position), None)
        return None if first is None else _Run(self.packets[first:], self.indices[first:])

    @property
    def clock(self) -> tuple[float, float]:
        """Where sample 0 lies, and the true step: the grid's, unless the timestamps show otherwise."""
        self._clock = self._clock or self._fitted_clock()
        return self._clock

    def _fitted_clock(self) -> tuple[float, float]:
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

    def read(self, start: int, end: int, delays: Array | None) -> Array:
        origin, step = self.clock
        if self.on_grid and delays is None:
            return self._samples(start - round(origin), end - round(origin))
        table = _sinc_table(max(round(1 / step, 1), 1))
        half = table.shape[1] // 2
        places = np.arange(start, end) - origin + (0 if delays is None else delays)
        before, phase = np.divmod(np.rint(places / step * PHASES).astype(np.int64), PHASES)
        samples = self._samples(int(before[0]) + 1 - half, int(before[-1]) + 1 + half)
        around = sliding_window_view(samples, 2 * half)[before - before[0]]
        return np.asarray(np.einsum("ij,ij->i", around, table[phase]), np.float32)

    def _samples(self, first: int, stop: int) -> Array:
        samples = np.full(stop - first, np.nan, np.float32)
        for packet, index in zip(self.packets, self.indices, strict=True):
            if index < stop and (high := index + len(packet.values)) > first:
                skipped = max(first - index, 0)
                samples[index + skipped - first : high - first] = packet.values[skipped : stop - index]
        return samples


class Timeline:
    """A sensor's packets, which come in the order of their timestamps."""

    def __init__(self) -> None:
        self.end = -math.inf  # of the newest packet ever added
        self._resolution = math.inf  # that the last packet's stamp seemed to have
        self._runs: list[_Run] = []

    def add(self, packet: Packet) -> bool:
        """Keep the packet, unless it only repeats what is held."""
        # A sensor that cuts its stamps does so every time, and any other hits a whole second only by chance.
        resolution, self._resolution = self._resolution, packet.resolution
        if packet.resolution > COARSE > resolution:
            packet = packet._replace(resolution=resolution)
        slack = packet.step / 2
        if packet.resolution > slack:  # its stamp cannot tell a repeat from a neighbour, but its values can
            nearby = takewhile(lambda held: held.end > packet.start - packet.resolution, self._newest_first())
            if any(np.array_equal(held.values, packet.values) and np.ptp(held.values) for held in nearby):
                return False
        elif packet.end < self.end + slack:
            return False
        if packet.resolution > COARSE and abs(packet.start - self.end) < packet.resolution:
            packet = packet._replace(start=self.end, end=self.end + packet.end - packet.start)
        if self._runs and abs(packet.step / self._runs[-1].step - 1) <= SAME_RATE:
            self._runs[-1].append(packet)
        else:
            self._runs.append(_Run([packet], [0]))
        self.end = max(self.end, packet.end)
        return True

    def forget(self, before: float) -> None:
        self._runs = [rest for run in self._runs if (rest := run.after(before))]

    def first_after(self, position: float) -> float:
        """Where the first packet that reaches beyond `position` starts."""
        if self.end <= position + 0.5:
            return math.inf
        return next((p.start for run in self._runs for p in run.packets if p.end > position + 0.5), math.inf)

    def is_ready(self, end: float, complete: float, delayed: bool) -> bool:
        """Whether it can be read up to `end`, given that no more packets will start before `complete`."""
        if self.end <= end - 0.5:
            return complete > end - 0.5
        reach = LOBES * max(self._runs[-1].step if self._runs else 1, 1) + 1
        if max(self.end, complete) >= end + reach:
            return True
        return not delayed and all(run.on_grid for run in self._runs)

    def read(self, start: int, end: int, delays: Array | None = None) -> Array:
        """The grid's samples from `start` up to `end`, each from so much later; NaN where missing."""
        parts = [run.read(start, end, delays) for run in self._runs]
        if not parts:
            return np.full(end - start, np.nan, np.float32)
        return reduce(lambda first, second: np.where(np.isnan(first), second, first), parts)

    def _newest_first(self) -> Iterator[Packet]:
        return (packet for run in reversed(self._runs) for packet in reversed(run.packets))


def _samples_between(before: Packet, after: Packet) -> int:
    """From one packet's first sample to the next one's. There is no gap where the stamps cannot show one."""
    if abs(after.start - before.end) < max(after.resolution, before.resolution):
        return len(before.values)
    return round((after.start - before.start) / before.step)
