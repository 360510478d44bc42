"""The formats of seismic and strong-motion recorders that ObsPy reads, which is an extra."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.errors import InputError
from spanwatch.formats.recordings.channel import Channel, array_reader, round_rate
from spanwatch.formats.recordings.clock import unix_ns
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.formats.recordings.seed import with_quantities

_BY_SUFFIX = {
    **{".sac": "SAC", ".gcf": "GCF", ".evt": "KINEMETRICS_EVT"},
    **{".seg2": "SEG2", ".sg2": "SEG2", ".gse": "GSE2", ".gse2": "GSE2"},
}


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    try:
        import obspy
    except ImportError:
        raise InputError("its format needs ObsPy: pip install 'spanwatch[seismic]'") from None
    with path.open("rb") as file:
        # ObsPy is always told the format, because one of those that it would try is a pickle.
        kind = _BY_SUFFIX.get(path.suffix.lower()) or _text_format(file.readline())
        file.seek(0)
        traces = obspy.read(file, format=kind)
    names = [trace.id if trace.stats.channel else "" for trace in traces]
    uses: Counter[str] = Counter()
    channels = []
    for number, (trace, name) in enumerate(zip(traces, names, strict=True), 1):
        uses[name] += 1
        part = f"segment {uses[name]}" if name and names.count(name) > 1 else ""
        channels.append(_channel(trace, f"{part}/{name}" if part else name or str(number), bool(name), part))
    return with_quantities(channels)


def _text_format(first_line: bytes) -> str:
    return "KNET" if first_line.startswith(b"Origin") else "TSPAIR" if b"TSPAIR" in first_line else "SLIST"


def _channel(trace: Any, name: str, named: bool, part: str) -> Channel:
    """Of these formats only K-NET's is sure to give accelerations in a known unit."""
    calibrated = "knet" in trace.stats
    values = np.asarray(trace.data, float) * (trace.stats.calib if calibrated else 1)
    return Channel(
        name,
        len(values),
        array_reader(values),
        named,
        "m/s^2" if calibrated else "",
        round_rate(trace.stats.sampling_rate),
        unix_ns(trace.stats.starttime.timestamp),
        part=part,
    )
