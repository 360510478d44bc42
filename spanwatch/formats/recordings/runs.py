"""Files that hold several runs, which must never be taken for more sensors."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import MOST_MISSING, Channel
from spanwatch.samples import NS, Array


def join_runs(channels: Sequence[Channel]) -> list[Channel]:
    """Make one channel of those that have the same name in different parts and follow one another in time."""
    namesakes = defaultdict(list)
    for channel in channels:
        name = channel.name.removeprefix(f"{channel.part}/")
        namesakes[name, channel.unit, channel.fs, channel.unusable].append(channel)
    replaced: dict[Channel, Channel | None] = {}
    for (name, _, fs, unusable), pieces in namesakes.items():
        if fs and not unusable and len(pieces) > 1 and all(piece.start_ns for piece in pieces):
            in_order = sorted(pieces, key=_span_ns)
            if all(_is_before(*pair) for pair in pairwise(in_order)):
                replaced |= dict.fromkeys(pieces) | {pieces[0]: _joined(name, fs, in_order)}
    return [kept for channel in channels if (kept := replaced.get(channel, channel))]


def places(name: str, fs: float, starts_ns: Array, counts: Array) -> Array:
    """The first row of each piece. Each is placed after the one before, so a drifting clock opens no gaps."""
    steps = np.rint(np.diff(starts_ns) * fs / NS).astype(int)
    if steps.sum() > MOST_MISSING * counts.sum():
        before, after = starts_ns[steps.argmax() :][:2].astype("datetime64[ns]").astype("datetime64[s]")
        raise InputError(f"the time of {name} jumps from {before} to {after}. Cut the file there")
    return np.cumsum(np.r_[0, steps])


def _joined(name: str, fs: float, pieces: Sequence[Channel]) -> Channel:
    counts = np.array([piece.length for piece in pieces])
    starts = places(name, fs, np.array([piece.start_ns for piece in pieces]), counts)
    stops = starts + counts

    def read(start: int, stop: int) -> Array:
        values = np.full(stop - start, np.nan)
        for i in np.flatnonzero((starts < stop) & (stops > start)).tolist():
            first, last = max(start, int(starts[i])), min(stop, int(stops[i]))
            values[first - start : last - start] = pieces[i].read(first - starts[i], last - starts[i])
        return values

    return replace(pieces[0], name=name, length=int(stops.max()), read=read, part="")


def _span_ns(channel: Channel) -> tuple[int, int]:
    start_ns = channel.start_ns or 0
    return start_ns, start_ns + round(channel.length * NS / (channel.fs or 1))


def _is_before(first: Channel, second: Channel) -> bool:
    """Whether they share under a tenth of their time, which allows for stamps that are a little late."""
    (start_ns, end_ns), (next_ns, _) = _span_ns(first), _span_ns(second)
    return end_ns - next_ns < (end_ns - start_ns) / 10


def refuse_separate_runs(channels: Sequence[Channel]) -> None:
    timed = [channel for channel in channels if channel.start_ns and channel.fs]
    if timed:
        first, last = min(timed, key=lambda c: _span_ns(c)[1]), max(timed, key=_span_ns)
        if _is_before(first, last):
            raise InputError(
                f"it holds separate runs: {first.name} ends before {last.name} begins. "
                "Choose channels that were recorded together, with --channels"
            )
    parts = defaultdict(list)
    for channel in channels:
        if channel.part:
            parts[channel.part].append(channel)
    if len(parts) > 1 and any(_may_be_run(part, members) for part, members in parts.items()):
        one = next(iter(parts.values()))
        names = dict.fromkeys(repr(c.name if c.named else re.sub(r":\d+$", ":*", c.name)) for c in one)
        raise InputError(
            f"its parts ({', '.join(parts)}) may be separate runs, which are not simultaneous. Choose one, "
            f"as in --channels {' '.join(names)}, or give --channels '*' if all were recorded together"
        )


def _may_be_run(part: str, members: Sequence[Channel]) -> bool:
    """A part is not a run if it is one sensor, or if it has a start, which is then that of the others."""
    if labels.run_in(part):
        return True
    is_sensor = len(members) == 1 or labels.names_sensor(re.sub(r".*/|\d+$", "", part))
    return not (is_sensor or members[0].start_ns)
