"""National Instruments' TDMS."""

import weakref
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from nptdms import TdmsFile

from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import Channel, as_numbers
from spanwatch.formats.recordings.metadata import stated_in
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.samples import NS, Array


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    with ExitStack() as opened:
        file = TdmsFile.open(opened.enter_context(path.open("rb")))
        weakref.finalize(file, opened.pop_all().close)
    found = [(group, channel) for group in file.groups() for channel in group.channels()]
    uses = Counter(channel.name for _, channel in found)
    untimed = all(channel.properties.get("wf_increment", 1) == 1 for _, channel in found)  # LabVIEW's default
    channels = []
    for group, channel in found:
        own = dict(channel.properties)
        if untimed:
            own.pop("wf_increment", None)
        stated = stated_in({**file.properties, **group.properties, **own})
        name, unit = labels.split_label(channel.name)
        dates = channel.dtype.kind == "M"
        channels.append(
            Channel(
                name if uses[channel.name] == 1 else f"{group.name}/{name}",
                len(channel),
                partial(_read, file, group.name, channel.name),
                unit="s" if dates else next(iter(stated.units), "") or unit,
                fs=stated.fs,
                start_ns=stated.start_ns and stated.start_ns + round(own.get("wf_start_offset", 0) * NS),
                dates=dates,
                unusable="" if channel.dtype.kind in "fiuM" else "it holds no real numbers",
            )
        )
    return channels


def _read(file: TdmsFile, group: str, channel: str, start: int, stop: int) -> Array:
    return as_numbers(file[group][channel].read_data(start, stop - start))
