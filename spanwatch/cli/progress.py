"""Progress through a long stream, on standard error."""

from collections.abc import Iterator
from dataclasses import replace

from tqdm import tqdm

from spanwatch.samples import NS, Reading, Stream


def with_progress(stream: Stream) -> Stream:
    """The same stream, which counts its hours once reading it has taken a few seconds."""

    def readings() -> Iterator[Reading]:
        first_ns = None
        with tqdm(desc=stream.source, bar_format="{desc}: {n:.1f} h of data", delay=2, leave=False) as bar:
            for reading in stream.readings():
                if reading.quantity == "acceleration":
                    first_ns = reading.start_ns if first_ns is None else first_ns
                    bar.update(max((reading.start_ns - first_ns) / NS / 3600 - bar.n, 0))
                yield reading

    return replace(stream, readings=readings)
