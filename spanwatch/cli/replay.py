"""`spanwatch replay`"""

import argparse
import time
from pathlib import Path

from spanwatch.cli.common import parse_time, print_json, require_simulated, selected
from spanwatch.cli.recording import add_read_arguments, read_options
from spanwatch.errors import InputError
from spanwatch.formats.recordings import streams
from spanwatch.samples import Stream
from spanwatch.simulator.publisher import publish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--start", metavar="TIME", help="for files without timestamps; default: they end now")
    parser.add_argument("--speed", type=float, help="times real time; default: as fast as is safe")
    add_read_arguments(parser)


def run(args: argparse.Namespace) -> None:
    config, structure = selected(args)
    require_simulated(structure)
    if args.speed is not None and not args.speed > 0:
        raise InputError("--speed must be above 0; 1 is real time")
    recordings = streams(args.files, structure, read_options(args))
    lengths_ns = [0 if stream.timed else _end_ns(stream) for stream in recordings]
    if args.start:
        start_ns = parse_time(args.start)
    else:  # on a hop's edge, so that the daemon sees the windows that `assess` sees
        start_ns = structure.hop_edge_ns(time.time_ns() - sum(lengths_ns))
    for stream, length_ns in zip(recordings, lengths_ns, strict=True):
        readings = (reading.shifted(0 if stream.timed else start_ns) for reading in stream.readings())
        publish(config.mqtt.url, structure, readings, args.speed)
        start_ns += length_ns
        if args.json:
            print_json({"structure": structure.name, "source": stream.source})
        else:
            print(f"Published {stream.source} as {structure.name}.")


def _end_ns(stream: Stream) -> int:
    return max((reading.end_ns for reading in stream.readings()), default=0)
