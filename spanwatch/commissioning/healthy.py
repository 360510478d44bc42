"""Cuts healthy data into windows that do not overlap, and finds the modes in each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from spanwatch.config import Structure
from spanwatch.detection.thermometry import Thermometry
from spanwatch.modal.discovery import new_window
from spanwatch.modal.following import Setup
from spanwatch.modal.window import WindowModes
from spanwatch.samples import Array, Hop, Stream
from spanwatch.streams.align import aligned

SHORTEST_S = 150


@dataclass(frozen=True)
class Row:
    """One healthy window."""

    source: str
    time_ns: int
    timed: bool
    observed: WindowModes
    temperatures: Array
    levels: Array
    peaks: Array


def first_hops(structure: Structure, streams: Iterable[Stream], count: int) -> list[Hop]:
    items = (item for stream in streams for item in aligned(structure, stream))
    return list(islice((item for item in items if item.quantity == "acceleration"), count))


def healthy_rows(structure: Structure, setup: Setup, stream: Stream, row_hops: int) -> Iterator[Row]:
    """A short window, before a gap or at the end, counts if it is not too short."""
    window, thermometry = new_window(structure, setup), Thermometry()
    temperatures: list[Array] = []
    peaks, end_ns = np.zeros(len(setup.scale)), 0

    def close() -> Iterator[Row]:
        enough = window.seconds >= min(row_hops * structure.hop_s / 2, SHORTEST_S)
        if enough and (observed := window.identify()):
            window.follow(observed)
            mean = np.mean(temperatures, axis=0)
            yield Row(stream.source, end_ns, stream.timed, observed, mean, window.levels(), peaks)
        window.drop_before(window.last + 1)
        temperatures.clear()

    for item in aligned(structure, stream):
        if item.quantity == "temperature":
            thermometry.add(item)
            continue
        number = item.number
        if temperatures and number - window.first >= row_hops:
            yield from close()
        peaks, end_ns = np.maximum(peaks, window.push(number, item.values)), item.end_ns
        temperatures.append(thermometry.advance(end_ns))
    yield from close()
