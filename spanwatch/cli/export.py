"""`spanwatch export`"""

import argparse
import logging
import re
from collections.abc import Iterator
from dataclasses import replace as changed
from pathlib import Path

from msgspec.structs import replace

from spanwatch.cli.common import follow_demo, parse_time, print_json, selected
from spanwatch.config import Sensor, Structure
from spanwatch.errors import InputError
from spanwatch.formats.recordings import write_recording
from spanwatch.samples import LONGEST_BLOCK_S, NS, Block, Reading, Stream
from spanwatch.store.store import Period, Store
from spanwatch.wording import clock_time, iso_time, listed

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE", help="a .csv, .npy or .mat")
    parser.add_argument("--alert", type=int, metavar="ID", help="the samples around this alert's opening")
    parser.add_argument("--from", dest="start", metavar="TIME", help="or those of a period")
    parser.add_argument("--to", dest="end", metavar="TIME")
    parser.epilog = "Without --out it lists the periods that are kept around alerts and strong events."


def run(args: argparse.Namespace) -> None:
    follow_demo(args)
    config, structure = selected(args)
    with Store(config.state_dir) as store:
        periods = store.periods(structure.name)
        if args.out:
            periods = [_wanted(args, periods)]
            from_ns, to_ns, _ = periods[0]
            if former := store.former_sensors(structure, from_ns - LONGEST_BLOCK_S * NS, to_ns):
                log.warning(
                    "the config has no sensor %s; those stored samples come last, by that name",
                    listed(former),
                )
            structure = replace(structure, sensors=(*structure.sensors, *(Sensor(id, 0) for id in former)))
            _write(args.out, structure, store.excerpt(structure.name, from_ns, to_ns))
    for from_ns, to_ns, alert_id in periods:
        if args.json:
            print_json({"from": iso_time(from_ns), "to": iso_time(to_ns), "alert": alert_id})
        else:
            reason = f"alert {alert_id}" if alert_id else "strong motion"
            print(f"{clock_time(from_ns)} to {clock_time(to_ns)}: {f'in {args.out}' if args.out else reason}")
    if not periods and not args.json:
        print("No periods are kept.")


def _wanted(args: argparse.Namespace, periods: list[Period]) -> Period:
    if args.alert is None and args.start and args.end:
        return Period(parse_time(args.start), parse_time(args.end), None)
    if args.alert is None or args.start or args.end:
        raise InputError("give either --alert, or --from and --to")
    if own := [period for period in periods if period.alert_id == args.alert]:
        return own[0]
    raise InputError(f"this structure has no alert {args.alert}; `spanwatch alerts --all` lists them")


def _write(path: Path, structure: Structure, stream: Stream) -> None:
    if all(reading.quantity == "temperature" for reading in stream.readings()):
        raise InputError("no samples of that period are stored; without --out, the kept periods are listed")
    sensors = tuple(replace(sensor, id=_column(sensor.id)) for sensor in structure.accelerometers)

    def readings() -> Iterator[Reading]:
        return (changed(reading, sensor=_column(reading.sensor)) for reading in _on_grid(structure, stream))

    write_recording(path, replace(structure, sensors=sensors, cables=()), changed(stream, readings=readings))


def _on_grid(structure: Structure, stream: Stream) -> Iterator[Reading]:
    """The slow readings come last, so that the file starts with its first sample."""
    from spanwatch.streams.align import aligned  # it imports SciPy, which listing the periods does not need

    slow, fs = [], structure.sample_rate_hz
    for item in aligned(structure, stream, as_stamped=True):
        if item.quantity == "acceleration":
            for sensor, values in zip(structure.accelerometer_ids, item.values.T, strict=True):
                yield Block(sensor, item.end_ns - round(len(values) * NS / fs), fs, values)
        else:
            slow.append(item)
    yield from slow


def _column(name: str) -> str:
    """Neither a formula nor more than one cell, in a spreadsheet. The readers undo the encoding."""
    return re.sub(r'^[=+@-]|[,;"]|%(?=[0-9A-Fa-f]{2})', lambda mark: f"%{ord(mark[0]):02X}", name)
