"""National Instruments' TDMS."""

from collections import Counter
from functools import partial
from pathlib import Path

from nptdms import TdmsChannel, TdmsFile

from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import Channel, as_numbers
from spanwatch.formats.recordings.metadata import stated_in
from spanwatch.samples import NS, Array


def read_channels(path: Path) -> list[Channel]:
    file = TdmsFile.open(path)
    found = [(group, channel) for group in file.groups() for channel in group.channels()]
    uses = Counter(channel.name for _, channel in found)
    channels = []
    for group, channel in found:
        own = dict(channel.properties)
        if own.get("wf_increment") == 1:  # LabVIEW's default where no interval was set
            del own["wf_increment"]
        stated = stated_in({**file.properties, **group.properties, **own})
        name, unit = labels.split_label(channel.name)
        dates = channel.dtype.kind == "M"
        channels.append(
            Channel(
                name if uses[channel.name] == 1 else f"{group.name}/{name}",
                len(channel),
                partial(_read, channel),
                unit="s" if dates else next(iter(stated.units), "") or unit,
                fs=stated.fs,
                start_ns=stated.start_ns and stated.start_ns + round(own.get("wf_start_offset", 0) * NS),
                dates=dates,
                unusable="" if channel.dtype.kind in "fiuM" else "it holds no real numbers",
            )
        )
    return channels


def _read(channel: TdmsChannel, start: int, stop: int) -> Array:
    return as_numbers(channel.read_data(start, stop - start))
