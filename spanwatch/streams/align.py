"""Sensors' blocks, in time order, to hops of all sensors on one time grid and one clock."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from spanwatch.config import Structure
from spanwatch.samples import FASTEST, NS, SLOWEST, Array, Hop, Reading, Scalar, Stream
from spanwatch.streams.bursts import Bursts
from spanwatch.streams.clocks import Offsets, Synchroniser
from spanwatch.streams.timeline import Packet, Timeline

MEMORY_S = 15.0  # of past timestamps, which tell a sensor's offset from its jitter


class Aligner:
    """Positions below count samples since 1970, and the structure says where its hops end.

    Each sensor's blocks must come in order, and the sensors within `lateness_s` of one another.
    """

    def __init__(self, structure: Structure, offsets: Offsets | None = None, learn_from_ns: int = 0) -> None:
        """Given `offsets`, it corrects the clocks, and keeps them up to date from `learn_from_ns` on."""
        self.dropped: Counter[str] = Counter()  # blocks, by cause
        self._fs, self._hop = structure.sample_rate_hz, structure.hop_samples
        self._structure, self._offset = structure, structure.hop_offset
        self._lateness_ns = round(structure.lateness_s * NS)
        self._timelines = {sensor: Timeline() for sensor in structure.accelerometer_ids}
        self._on_deck = len(structure.deck_ids)
        self._clocks = offsets and Synchroniser(self._fs, offsets, learn_from_ns / NS * self._fs)
        self._cursor = -math.inf  # the end of the last hop given out
        self._next: int | None = None  # the start of the first hop that has samples waiting

    @property
    def due_ns(self) -> int | None:
        """The end of the next hop, if it has any samples yet."""
        return None if self._next is None else self._structure.hop_end_ns(self._number(self._next) + 1)

    def feed(self, block: Reading) -> list[Hop]:
        """A slow reading only says that time has passed. The hops that it ends come before it."""
        if block.quantity != "acceleration":
            return self.advance(block.time_ns - self._lateness_ns)
        if block.sensor not in self._timelines:
            self.dropped["unknown sensor"] += 1
        elif not SLOWEST <= block.fs / self._fs <= FASTEST:
            self.dropped["sample rate"] += 1
        elif len(block.values):
            start, step = block.start_ns / NS * self._fs, self._fs / block.fs
            step = 1.0 if abs(step - 1) < 1e-6 else step
            resolution = block.resolution_ns / NS * self._fs
            packet = Packet(start, start + len(block.values) * step, step, block.values, resolution)
            self._add(timeline := self._timelines[block.sensor], packet)
            complete = (block.start_ns - self._lateness_ns) / NS * self._fs
            return self._emit(complete) if self._may_end_something(max(timeline.end, complete)) else []
        return []

    def advance(self, complete_ns: int) -> list[Hop]:
        """Learn that every block which starts before this time has been fed."""
        return self._emit(complete_ns / NS * self._fs)

    def flush(self) -> list[Hop]:
        return self._emit(math.inf)

    def _add(self, timeline: Timeline, packet: Packet) -> None:
        overlaps = timeline.end - packet.start > packet.resolution + packet.step
        if not timeline.add(packet):
            self.dropped["duplicate"] += 1
            return
        if overlaps:  # only one of two samples for the same moment is used
            self.dropped["overlap"] += 1
        if packet.end > self._cursor + 0.5 and (self._next is None or packet.start < self._next):
            self._next = self._hop_at(packet.start)

    def _number(self, position: int) -> int:
        """Of the last hop that has ended there."""
        return (position - self._offset) // self._hop

    def _hop_at(self, position: float) -> int:
        return self._number(round(max(position, self._cursor))) * self._hop + self._offset

    def _delays(self, start: int, end: int) -> Array | None:
        """A cable does not move in phase with the deck, so its sensor's clock is taken as it is."""
        is_correcting = self._clocks and self._clocks.is_correcting
        delays = self._clocks.delays(np.arange(start, end)) if self._clocks and is_correcting else None
        if delays is None or len(delays) == len(self._timelines):
            return delays
        return np.pad(delays, ((0, len(self._timelines) - len(delays)), (0, 0)))

    def _may_end_something(self, heard: float) -> bool:
        """A quick test that spares most blocks the full one. One sensor has been `heard` up to there."""
        return self._next is not None and (
            heard > self._next + self._hop - 0.5 or bool(self._clocks and self._clocks.is_correcting)
        )

    def _is_ready(self, end: int, complete: float) -> bool:
        delays = self._delays(end, end + 1)
        if delays is None:
            lines = self._timelines.values()
            heard = max(min([line.end for line in lines]), complete) > end - 0.5
            return heard and all(line.is_ready(end, complete, False) for line in lines)
        pairs = zip(self._timelines.values(), delays[:, 0].tolist(), strict=True)
        return all(line.is_ready(end + delay, complete, True) for line, delay in pairs)

    def _emit(self, complete: float) -> list[Hop]:
        hops = []
        lines = self._timelines.values()
        while self._next is not None and self._is_ready(self._next + self._hop, complete):
            start, end, number = self._next, self._next + self._hop, self._number(self._next) + 1
            delays = self._delays(start, end)
            values = np.array(
                [line.read(start, end, None if delays is None else delays[i]) for i, line in enumerate(lines)]
            ).T
            if not np.isnan(values).all():
                wrong = bool(self._clocks and self._clocks.push(number, end, values[:, : self._on_deck]))
                hops.append(
                    Hop(
                        number,
                        self._structure.hop_end_ns(number),
                        values,
                        wrong,
                        None if delays is None else delays[:, -1] / self._fs,
                    )
                )
            self._cursor, first = end, min(line.first_after(end) for line in lines)
            self._next = None if math.isinf(first) else self._hop_at(first)
            needed = (end if self._next is None else self._next) + (
                0 if delays is None else min(delays.min(), 0)
            )
            for line in lines:
                line.forget(needed - MEMORY_S * self._fs)
        return hops


class BurstAligner(Aligner):
    """For sensors that sleep: it gives each burst as one hop, once that is over."""

    def __init__(self, structure: Structure, after_ns: int = 0) -> None:
        """Samples up to `after_ns` have had their burst, and are left out."""
        super().__init__(structure)
        self._bursts, self._after_ns = Bursts(structure), after_ns

    @property
    def due_ns(self) -> int | None:
        return min(filter(None, (super().due_ns, self._bursts.due_ns)), default=None)

    def _may_end_something(self, heard: float) -> bool:
        return True

    def _emit(self, complete: float) -> list[Hop]:
        hops = [hop for hop in super()._emit(complete) if hop.end_ns > self._after_ns]
        bursts = [burst for hop in hops for burst in self._bursts.push(hop)]
        due_ns, next_ns = self._bursts.due_ns or 0, super().due_ns or math.inf
        return bursts + (
            self._bursts.flush() if due_ns <= complete / self._fs * NS and due_ns < next_ns else []
        )


def aligner_for(structure: Structure, offsets: Offsets, after_ns: int = 0) -> Aligner:
    """One that corrects the clocks. `offsets` holds what was found of them up to `after_ns`."""
    return (
        BurstAligner(structure, after_ns)
        if structure.report_every_s
        else Aligner(structure, offsets, after_ns)
    )


def aligned(structure: Structure, stream: Stream, as_stamped: bool = False) -> Iterator[Hop | Scalar]:
    """A finite stream as the monitor sees it: on the structure's grid, and each sample once.

    If it is wanted `as_stamped`, the clocks are not corrected and the hops not gathered into bursts.
    """
    aligner = Aligner(structure) if as_stamped else aligner_for(structure, Offsets())
    for reading in stream.readings():
        yield from aligner.feed(reading)
        if reading.quantity != "acceleration":
            yield reading
    yield from aligner.flush()
