"""National Instruments' TDMS."""

import weakref
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from nptdms import TdmsFile

from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import Channel, as_numbers, noted
from spanwatch.formats.recordings.metadata import stated_in
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.samples import NS, Array


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    with ExitStack() as opened:
        file = TdmsFile.open(opened.enter_context(path.open("rb")))
        weakref.finalize(file, opened.pop_all().close)
    found = [(group, channel) for group in file.groups() for channel in group.channels()]
    uses = Counter(channel.name for _, channel in found)
    steps_s = [_step_s(channel.properties) for _, channel in found]
    untimed = all(step_s in (1, None) for step_s in steps_s)  # a step of 1 is LabVIEW's default
    channels = []
    for (group, channel), step_s in zip(found, steps_s, strict=True):
        own = {key: value for key, value in channel.properties.items() if key != "wf_increment"}
        stated = stated_in(file.properties, group.properties, own, {} if untimed else {"dt": step_s})
        offset_s = own.get("wf_start_offset", 0) * _tick_s(own)
        name, unit = labels.split_label(channel.name)
        part = group.name if uses[channel.name] > 1 else ""
        dates = channel.dtype.kind == "M"
        channels.append(
            Channel(
                f"{part}/{name}" if part else name,
                len(channel),
                partial(_read, file, group.name, channel.name),
                unit="s" if dates else next(iter(stated.units), "") or unit,
                fs=stated.fs,
                start_ns=stated.start_ns and stated.start_ns + round(offset_s * NS),
                dates=dates,
                unusable=_unusable(channel.dtype.kind, own.get("wf_xunit_string", "")),
                part=part,
                notes=stated.notes,
            )
        )
    if file.file_status.incomplete_final_segment:
        return noted(channels, "its last segment is cut off, and only the whole samples in it are read")
    return channels


def _tick_s(properties: Mapping[str, Any]) -> float:
    return labels.seconds_per_tick("", properties.get("wf_xunit_string", "")) or 1.0


def _step_s(properties: Mapping[str, Any]) -> float | None:
    return float(properties["wf_increment"]) * _tick_s(properties) if "wf_increment" in properties else None


def _unusable(kind: str, x_unit: str) -> str:
    if kind not in "fiuM":
        return "it holds no real numbers"
    if labels.measures_something_else(x_unit) and not labels.seconds_per_tick("", x_unit):
        return f"it runs over {x_unit}, not over time"
    return ""


def _read(file: TdmsFile, group: str, channel: str, start: int, stop: int) -> Array:
    return as_numbers(file[group][channel].read_data(start, stop - start))
