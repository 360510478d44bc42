"""Recordings as a structure's streams of readings."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from spanwatch.config import Structure
from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import Channel, blaming
from spanwatch.formats.recordings.matching import matched
from spanwatch.formats.recordings.opening import (
    RATE_TOLERANCE,
    assemble,
    read_channels,
    refuse_garbled,
    report,
)
from spanwatch.formats.recordings.options import DEFAULTS, ReadOptions
from spanwatch.formats.recordings.recording import Recording
from spanwatch.formats.recordings.runs import join_runs
from spanwatch.formats.recordings.selection import is_time
from spanwatch.formats.recordings.slow import SlowChannel, Timing, slow_channels, timing_alone, timing_beside
from spanwatch.samples import NS, Block, Reading, Stream

_BLOCK_S = 20
_OVERLAP_NS = NS  # loggers repeat a sample or two where one file ends and the next begins
_FILES_KEPT_OPEN = 4


@dataclass(frozen=True)
class _Part:
    """What is remembered of a file, so that thousands can be joined without holding them open."""

    path: Path
    timed: bool
    start_ns: int
    end_ns: int
    sensors: Sequence[str]
    readings: Callable[[], Iterator[Reading]]
    notes: Sequence[str]


def streams(
    paths: Sequence[str | Path], structure: Structure, options: ReadOptions = DEFAULTS
) -> list[Stream]:
    """One stream for all the recordings with timestamps, then one for each without."""
    load = lru_cache(_FILES_KEPT_OPEN)(partial(_open_for, structure, options))

    def part(path: Path) -> _Part:
        opened = load(path)
        report(path, opened.notes)
        return replace(opened, readings=lambda: load(path).readings())

    parts = [part(Path(path)) for path in paths]
    alone = [Stream(part.path.name, False, part.readings, _spans([part])) for part in parts if not part.timed]
    timed = sorted((part for part in parts if part.timed), key=lambda part: part.start_ns)
    if not timed:
        return alone
    _refuse_repeats(timed)

    def readings() -> Iterator[Reading]:
        return heapq.merge(*map(_in_turn, _lanes(timed)), key=attrgetter("time_ns"))

    source = timed[0].path.name + (f" to {timed[-1].path.name}" if len(timed) > 1 else "")
    return [Stream(source, True, readings, _spans(timed)), *alone]


def _spans(parts: Sequence[_Part]) -> list[tuple[Path, int, int]]:
    return [(part.path.resolve(), part.start_ns, part.end_ns) for part in parts]


def _open_for(structure: Structure, options: ReadOptions, path: Path) -> _Part:
    """A file's readings, each under its sensor's name."""
    with blaming(path):
        found = join_runs(read_channels(path, options))
        refuse_garbled(found)
        owned = matched(
            list(dict.fromkeys([*structure.accelerometer_ids, *(s.id for s in structure.sensors)])), found
        )
        slow = slow_channels(structure, found, owned)
        shaken = {sensor: owned[sensor] for sensor in structure.accelerometer_ids if sensor in owned}
        rest = [c for c in found if not (c.unusable or is_time(c) or any(c is each.channel for each in slow))]
        if slow and not shaken and (not rest or any(each.quantity != "temperature" for each in slow)):
            return _slow_part(
                path, {each: timing_alone(found, each.channel, options.time_column) for each in slow}
            )
        recording = _accelerations(structure, options, path, found, shaken)
        timings = {each: timing_beside(recording, each.channel) for each in slow}
        for each in slow:
            if not timings[each] and each.sensor in owned:
                raise InputError(
                    f"{each.channel.name} has neither the rows of the accelerations nor a rate of its own"
                )
    sensors = list(shaken) or structure.accelerometer_ids

    def readings() -> Iterator[Reading]:
        scalars = (each.readings(timing) for each, timing in timings.items() if timing)
        return heapq.merge(
            *scalars, _blocks(recording, sensors, structure.sample_rate_hz), key=attrgetter("time_ns")
        )

    span = recording.time_ns(0), recording.time_ns(recording.length)
    return _Part(path, recording.start_ns is not None, *span, sensors, readings, recording.notes)


def _accelerations(
    structure: Structure,
    options: ReadOptions,
    path: Path,
    found: Sequence[Channel],
    owned: dict[str, Channel],
) -> Recording:
    ids, rate = structure.accelerometer_ids, structure.sample_rate_hz
    for sensor, channel in owned.items():
        if labels.measures_something_else(channel.unit):
            raise InputError(f"{sensor} is in {channel.unit}, which is not a unit of acceleration")
    recording = assemble(path, found, [channel.name for channel in owned.values()], rate, options.time_column)
    if not owned and (recording.names or len(recording.labels) != len(ids)):
        has = ", ".join(recording.names) if recording.names else f"{len(recording.labels)} without names"
        raise InputError(
            f"its channels ({has}) do not match the {len(ids)} sensors of {structure.name} "
            f"({', '.join(ids)}). Name the channels as the sensors, or give one unnamed channel for each"
        )
    if abs(recording.fs / rate - 1) > RATE_TOLERANCE:
        raise InputError(
            f"its rate is {recording.fs:g} Hz, but {structure.name} has sample_rate_hz = {rate:g}. "
            "Resample the file, or correct the config"
        )
    if recording.date_doubt:
        raise InputError(recording.date_doubt)
    return recording


def _slow_part(path: Path, timings: dict[SlowChannel, Timing]) -> _Part:
    ends_ns = np.array([timing(np.array([0, each.channel.length - 1])) for each, timing in timings.items()])
    notes = dict.fromkeys(note for each in timings for note in each.channel.notes)

    def readings() -> Iterator[Reading]:
        return heapq.merge(
            *(each.readings(timing) for each, timing in timings.items()), key=attrgetter("time_ns")
        )

    sensors = [each.sensor for each in timings if each.quantity != "temperature"]
    return _Part(path, True, int(ends_ns.min()), int(ends_ns.max()), sensors, readings, list(notes))


def _lanes(parts: Sequence[_Part]) -> list[list[_Part]]:
    """Parts that follow one another share a lane, so that one long file does not hold all others open."""
    lanes: list[list[_Part]] = []
    for part in parts:
        lane = next((lane for lane in lanes if part.start_ns >= lane[-1].end_ns - _OVERLAP_NS), None)
        if lane is None:
            lanes.append(lane := [])
        lane.append(part)
    return lanes


def _in_turn(parts: Sequence[_Part]) -> Iterator[Reading]:
    return (reading for part in parts for reading in part.readings())


def _refuse_repeats(parts: Sequence[_Part]) -> None:
    """The parts are in order of their start."""
    latest: dict[str, _Part] = {}  # by sensor, the one that ends last so far
    for second, sensor in ((part, sensor) for part in parts for sensor in part.sensors):
        first = latest.setdefault(sensor, second)
        latest[sensor] = max(first, second, key=attrgetter("end_ns"))
        if (
            first is not second
            and (overlap_ns := min(first.end_ns, second.end_ns) - second.start_ns) > _OVERLAP_NS
        ):
            raise InputError(
                f"{first.path} and {second.path} both hold the same {overlap_ns / NS:.0f} s of {sensor}. "
                "Give them to separate commands"
            )


def _blocks(recording: Recording, sensors: Sequence[str], fs: float) -> Iterator[Reading]:
    """Blocks at the nominal rate, stamped by the file's own clock as a logger's messages would be."""
    done, size = 0, max(int(_BLOCK_S * fs), 1)
    for chunk in recording.chunks():
        starts = np.arange(0, len(chunk), size)
        is_empty = np.logical_and.reduceat(np.isnan(chunk), starts)  # blocks × sensors
        for block, column in np.argwhere(~is_empty).tolist():
            start = block * size
            values = chunk[start : start + size, column]
            yield Block(sensors[column], recording.time_ns(done + start), fs, values)
        done += len(chunk)
