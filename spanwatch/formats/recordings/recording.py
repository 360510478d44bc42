"""A file's accelerations on a regular time grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spanwatch.formats.recordings.channel import Channel, blaming, slices
from spanwatch.formats.recordings.selection import LeftOut
from spanwatch.samples import NS, Array


@dataclass(frozen=True)
class Track:
    """A channel's place on the grid, and its conversion to SI."""

    channel: Channel
    delay: int = 0  # rows by which it starts after the earliest channel
    scale: float = 1.0
    first_valid: int = 0

    def fill(self, out: Array, start: int) -> None:
        """Write the rows from `start` on into `out`, where the channel has them."""
        start -= self.delay
        first, stop = max(start, self.first_valid), min(start + len(out), self.channel.length)
        if first < stop:
            part = out[first - start : stop - start]
            part[:] = self.channel.read(first, stop)
            part *= self.scale


@dataclass(frozen=True)
class Recording:
    path: Path
    fs: float
    start_ns: int | None  # None without timestamps, or with ones that count from some unknown moment
    tracks: tuple[Track, ...]
    gaps: dict[int, int]  # how many samples are missing before a row of the file
    left_out: tuple[LeftOut, ...] = ()
    date_doubt: str = ""  # why `start_ns` is None although the file has dates
    notes: tuple[str, ...] = ()  # what of the file is damaged or doubtful

    @property
    def labels(self) -> tuple[str, ...]:
        """What to call each channel: its name, or else its position in the file."""
        return tuple(track.channel.name for track in self.tracks)

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.labels if any(track.channel.named for track in self.tracks) else None

    @property
    def units(self) -> tuple[str | None, ...]:
        """The units as the file states them."""
        return tuple(track.channel.unit or None for track in self.tracks)

    @property
    def length(self) -> int:
        """The number of samples, gaps included."""
        return self._rows + sum(self.gaps.values())

    @property
    def _rows(self) -> int:
        return max(track.delay + track.channel.length for track in self.tracks)

    def time_ns(self, sample: int) -> int:
        return (self.start_ns or 0) + round(sample * NS / self.fs)

    def chunks(self) -> Iterator[Array]:
        """Samples × channels, in m/s² where the unit is known, with NaN wherever a sample is missing."""
        if self.gaps:
            return self._chunks_with_gaps()
        return (self._read(start, stop - start) for start, stop in slices(0, self.length))

    def _chunks_with_gaps(self) -> Iterator[Array]:
        rows = np.fromiter(self.gaps, int, len(self.gaps))
        shifts = np.cumsum([0, *self.gaps.values()])
        run_starts = np.r_[0, rows] + shifts
        run_stops = np.r_[rows, self._rows]
        for start, stop in slices(0, self.length):
            samples = np.arange(start, stop)
            run = np.searchsorted(run_starts, samples, side="right") - 1
            file_rows = samples - shifts[run]
            present = file_rows < run_stops[run]
            values = self._read(file_rows[present.argmax()], int(present.sum()))
            if not present.all():
                spread = np.full((stop - start, len(self.tracks)), np.nan)
                spread[present] = values
                values = spread
            yield values

    def _read(self, start: int, count: int) -> Array:
        values = np.full((count, len(self.tracks)), np.nan, order="F")
        with blaming(self.path):
            for track, column in zip(self.tracks, values.T, strict=True):
                track.fill(column, int(start))
        values[np.isinf(values)] = np.nan
        return values
