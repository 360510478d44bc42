"""Sensors' blocks, as they come, to hops of all sensors on one time grid."""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from spanwatch.config import Structure
from spanwatch.samples import NS, Block, Hop, Scalar, Stream
from spanwatch.streams.timeline import Packet, Timeline

SLOWEST, FASTEST = 0.95, 32.0  # rates that can be resampled, as multiples of the structure's
MEMORY_S = 15.0  # of past timestamps, which tell a sensor's offset from its jitter


class Aligner:
    """Hop k ends k hops after 1970. Positions below count samples of that grid.

    A block far ahead of the stream is either the end of a gap or a wild timestamp. It is held aside until
    more blocks follow it, or else until the stream has gone on without it.
    """

    def __init__(self, structure: Structure) -> None:
        self.dropped: Counter[str] = Counter()  # blocks, by cause
        self.newest_ns: int | None = None  # the stream's own time: where its newest believed block ends
        self._fs = structure.sample_rate_hz
        self._sample_ns = (NS / Fraction(str(self._fs))).as_integer_ratio()
        self._hop = structure.hop_samples
        self._lateness = structure.lateness_s * self._fs
        self._timelines = {sensor: Timeline() for sensor in structure.sensor_ids}
        self._held: dict[str, Timeline] = {}
        self._held_since = -math.inf  # the front when the first of them came
        self._resumed = -math.inf  # where the stream began, or went on after a gap
        self._front = -math.inf  # the latest start of a block; its end would make long blocks look early
        self._newest = -math.inf  # the latest end of a block
        self._cursor = -math.inf  # the end of the last hop given out
        self._next: int | None = None  # the start of the first hop that has samples waiting

    def take_dropped(self) -> Counter[str]:
        dropped, self.dropped = self.dropped, Counter()
        return dropped

    def feed(self, block: Block) -> list[Hop]:
        if block.sensor not in self._timelines:
            self.dropped["unknown sensor"] += 1
        elif not SLOWEST <= block.fs / self._fs <= FASTEST:
            self.dropped["sample rate"] += 1
        elif len(block.values):
            start, step = block.start_ns / NS * self._fs, self._fs / block.fs
            step = 1.0 if abs(step - 1) < 1e-6 else step
            packet = Packet(start, start + len(block.values) * step, step, block.values)
            if start > self._newest + self._lateness:
                return self._hold(block.sensor, packet)
            self._accept(block.sensor, packet)
            if self._held and self._front > self._held_since + self._lateness:
                self._discard(*self._held)
            return self._emit()
        return []

    def tick(self, now_ns: int) -> list[Hop]:
        """Stop waiting once every sensor is overdue. Nothing else is closed, so a backlog can still come."""
        next_block_due = 2 * self._newest - self._front
        overdue = self._next is not None and now_ns / NS * self._fs > next_block_due + self._lateness
        return self._emit(wait=False) if overdue else []

    def flush(self) -> list[Hop]:
        hops = []
        for sensor in list(self._held):
            group = self._held_near(sensor) if sensor in self._held else []
            if group and (self._is_majority(len(group)) or math.isinf(self._newest)):
                hops += self._resume(group)
        self._discard(*self._held)
        return hops + self._emit(wait=False)

    def _accept(self, sensor: str, packet: Packet) -> None:
        if packet.end < self._cursor + 0.5:
            self.dropped["late"] += 1
        elif not self._timelines[sensor].add(packet):
            self.dropped["duplicate"] += 1
        else:
            self._front = max(self._front, packet.start)
            if packet.end > self._newest:
                self._newest, self.newest_ns = packet.end, self._time_ns(packet.end)
            if self._next is None or packet.start < self._next:
                self._next = self._hop_at(packet.start)

    def _hold(self, sensor: str, packet: Packet) -> list[Hop]:
        if sensor in self._held and not self._near(self._held[sensor], packet.start, packet.end):
            self._discard(sensor)
        if not self._held:
            self._held_since = self._front
        held = self._held.setdefault(sensor, Timeline())
        if not held.add(packet):
            self.dropped["duplicate"] += 1
        group = self._held_near(sensor)
        # One bad reading of a logger's clock stamps a block of every sensor, so a leap takes two of each.
        needed = 1 if math.isinf(self._newest) else 2
        agreed = self._is_majority(sum(len(self._held[other].packets) >= needed for other in group))
        others_stopped = self._front == self._held_since
        alone = others_stopped and packet.start - held.packets[0].start > self._lateness
        return self._resume(group) if agreed or alone else []

    def _held_near(self, sensor: str) -> list[str]:
        held = self._held[sensor]
        return [
            other for other, line in self._held.items() if self._near(line, held.packets[0].start, held.end)
        ]

    def _near(self, line: Timeline, start: float, end: float) -> bool:
        return start <= line.end + self._lateness and end >= line.packets[0].start - self._lateness

    def _is_majority(self, count: int) -> bool:
        return 2 * count > len(self._timelines)

    def _resume(self, sensors: list[str]) -> list[Hop]:
        hops = self._emit(wait=False)
        self._resumed = min(self._held[sensor].packets[0].start for sensor in sensors)
        for sensor in sensors:
            for packet in self._held.pop(sensor).packets:
                self._accept(sensor, packet)
        self._discard(*self._held)
        return hops + self._emit()

    def _discard(self, *sensors: str) -> None:
        for sensor in sensors:
            self.dropped["wild timestamp"] += len(self._held.pop(sensor).packets)

    def _time_ns(self, position: float) -> int:
        """Exact, as a product of floats would not be."""
        (samples, parts), (ns, per) = position.as_integer_ratio(), self._sample_ns
        return (2 * samples * ns + parts * per) // (2 * parts * per)

    def _hop_at(self, position: float) -> int:
        return round(max(position, self._cursor)) // self._hop * self._hop

    def _is_ready(self, start: int, end: int) -> bool:
        given_up = self._front - self._lateness
        if end <= given_up + 0.5:
            return True
        if self._newest <= end - 0.5:
            return False
        awaited = [line for line in self._timelines.values() if max(line.end, self._resumed) >= given_up]
        return all(line.end > end - 0.5 for line in awaited) and all(
            line.covers(start, end) for line in awaited
        )

    def _emit(self, wait: bool = True) -> list[Hop]:
        hops = []
        lines = self._timelines.values()
        while self._next is not None and (not wait or self._is_ready(self._next, self._next + self._hop)):
            self._cursor = end = self._next + self._hop
            values = np.array([line.read(self._next, end) for line in lines]).T
            if not np.isnan(values).all():
                hops.append(Hop(end // self._hop, self._time_ns(end), values))
            first = min(line.first_after(end) for line in lines)
            self._next = None if math.isinf(first) else self._hop_at(first)
            for line in lines:
                line.forget((end if self._next is None else self._next) - MEMORY_S * self._fs)
        return hops


def aligned(structure: Structure, stream: Stream) -> Iterator[Hop | Scalar]:
    """A finite stream as the monitor sees it: on the structure's grid, and each sample once."""
    aligner = Aligner(structure)
    for reading in stream.readings():
        yield from [reading] if reading.quantity == "temperature" else aligner.feed(reading)
    yield from aligner.flush()
