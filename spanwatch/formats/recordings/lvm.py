"""LabVIEW's measurement files, which are text in segments that may each have a header."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from lvm_read import read_str

from spanwatch.errors import InputError
from spanwatch.formats.recordings.channel import Channel, array_reader, noted, round_rate
from spanwatch.formats.recordings.metadata import stated_in
from spanwatch.formats.recordings.options import ReadOptions

Segment = dict[str, Any]

_TIME = "X_Value"
_STEP_ERROR_S = 5e-7  # LabVIEW writes Delta_X with six decimals


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    with options.open(path) as file:
        text, _, cut = file.read().rpartition("\n")
    lvm = read_str(text + "\n")  # the library's `read` would load and leave a pickle beside the file
    has_times = lvm.get("X_Columns") != "No"
    segments = [lvm[number] for number in range(lvm["Segments"])]
    if has_times:  # the times say how the segments follow one another
        segments = [_merged([*alike]) for _, alike in groupby(segments, lambda s: s["Channel names"])]
    channels = []
    for number, segment in enumerate(segments, 1):
        part = f"segment {number}" if len(segments) > 1 else ""
        for channel in _channels(segment, has_times):
            channels.append(replace(channel, name=f"{part}/{channel.name}", part=part) if part else channel)
    return noted(channels, "its last line is cut off and is left out") if cut.strip() else channels


def _merged(segments: Sequence[Segment]) -> Segment:
    width = min(segment["data"].shape[1] for segment in segments)
    return segments[0] | {"data": np.concatenate([segment["data"][:, :width] for segment in segments])}


def _channels(segment: Segment, has_times: bool) -> Iterator[Channel]:
    names = [name for name in segment["Channel names"] if name != "Comment"]
    if sum(name != _TIME for name in names) != segment["Channels"]:
        raise InputError(f"its header states {segment['Channels']} channels, but names {', '.join(names)}")
    one_rate = len({step for step in segment.get("Delta_X", ()) if step > 0}) <= 1
    for column, name in enumerate(names):
        values = segment["data"][:, column]
        channel = Channel(name, len(values), array_reader(values))
        if name != _TIME:
            yield _described(channel, segment, column - has_times)
        elif one_rate:  # or else these times are not those of every channel
            yield replace(channel, unit="s")


def _described(channel: Channel, segment: Segment, position: int) -> Channel:
    def entry(key: str) -> Any:
        return next(iter(segment.get(key, ())[position:]), "")

    step = entry("Delta_X") or 0
    timed = step > 0 and step != 1  # LabVIEW writes 1 for a signal without timing
    start = f"{entry('Date').replace('/', '-')} {entry('Time')}"
    return replace(
        channel,
        unit=entry("Y_Unit_Label"),
        fs=round_rate(1 / step, _STEP_ERROR_S / step) if timed else None,
        start_ns=stated_in({"start": start}).start_ns if timed else None,
        unusable="" if entry("X_Dimension") in ("Time", "") else "it is a spectrum, not a time history",
    )
