"""Simulated structures that owe nothing to this project. They lie in `standins`, beside the public data."""

import importlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType

import numpy as np

from spanwatch.samples import NS, Block, Reading, Scalar, Stream

PACKET_S = 160


def standin(name: str) -> ModuleType | None:
    """The module of that name, or None where the folder is absent."""
    data = os.environ.get("SPANWATCH_DATA")
    if not data or not (folder := Path(data).resolve().parent / "standins").is_dir():
        return None
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return importlib.import_module(name)


def stream_of(pieces: Callable[[], Iterable[tuple[int, dict[str, np.ndarray]]]], fs: float) -> Stream:
    """Each piece has its start and its channels by name. Those that are named temp… are thermometers."""

    def readings() -> Iterator[Reading]:
        size = round(PACKET_S * fs)
        for start_ns, channels in pieces():
            for first in range(0, len(next(iter(channels.values()))), size):
                time_ns = start_ns + round(first / fs * NS)
                for name, values in channels.items():
                    if not name.startswith("temp"):
                        yield Block(name, time_ns, fs, np.ascontiguousarray(values[first : first + size]))
                    elif np.isfinite(values[first]):
                        yield Scalar(name, "temperature", time_ns, float(values[first]))

    return Stream("stand-in", True, readings)
