"""`spanwatch simulate`"""

import argparse
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from spanwatch.cli.common import parse_time, print_json, require_simulated, selected, until_stopped
from spanwatch.cli.progress import with_progress
from spanwatch.errors import InputError
from spanwatch.formats.recordings import write_recording
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.publisher import publish
from spanwatch.simulator.schedule import FORMS, parse_event
from spanwatch.simulator.traffic import VEHICLES_PER_MINUTE
from spanwatch.simulator.weather import YEAR_S, Weather


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="a .csv, .npy or .mat; default: publish to MQTT"
    )
    parser.add_argument("--seconds", type=float, help="default: two windows to a file, until stopped to MQTT")
    parser.add_argument("--speed", type=float, default=1.0, help="times real time, to MQTT (default 1)")
    parser.add_argument("--start", metavar="TIME", help="of the first sample; default: now")
    parser.add_argument("--seed", type=int, help="of the traffic and the noise; default: a new one each time")
    parser.add_argument("--traffic", choices=VEHICLES_PER_MINUTE, default="sparse")
    parser.add_argument(
        "--noise", type=float, default=0.03, help="of each sensor's usual response (default 0.03)"
    )
    parser.add_argument(
        "--scatter", type=float, default=0.0, help="of each element's stiffness, such as 0.05"
    )
    parser.add_argument("--weather", action="store_true", help="days, seasons and frost, with a thermometer")
    parser.add_argument(
        "--burst", type=float, default=60.0, metavar="SECONDS", help="awake every report_every_s (default 60)"
    )
    for kind, (form, example) in FORMS.items():
        parser.add_argument(f"--{kind}", action="append", default=[], metavar=form, help=f"such as {example}")
    parser.epilog = "An event happens SECONDS after the start, or at once. Each option may be repeated."


def run(args: argparse.Namespace) -> None:
    config, structure = selected(args)
    seconds = (
        args.seconds if args.seconds is not None else 2 * structure.renewal_s if args.out else 100 * YEAR_S
    )
    seed = time.time_ns() % 2**32 if args.seed is None else args.seed
    if not (
        1 <= seconds <= 100 * YEAR_S
        and args.burst >= 1
        and args.speed > 0
        and 0 <= args.noise < 100
        and 0 <= args.scatter < 1
        and seed >= 0
    ):
        raise InputError(
            "--seconds and --burst must be at least 1, --speed above 0, --scatter below 1, "
            "and nothing negative"
        )
    events = [parse_event(kind, text, structure) for kind in FORMS for text in getattr(args, kind)]
    bridge = Bridge(
        structure,
        args.traffic,
        args.noise,
        args.scatter,
        weather=Weather(0) if args.weather else None,
        events=events,
        burst_s=args.burst,
    )
    start_ns = parse_time(args.start) if args.start else structure.hop_edge_ns(time.time_ns())
    stream = bridge.stream(seconds, start_ns=start_ns, seed=seed)
    with threadpool_limits(1):
        if args.out:
            write_recording(args.out, structure, with_progress(stream))
        else:
            require_simulated(structure)
            with until_stopped():
                publish(config.mqtt.url, structure, stream.readings(), args.speed)
    if args.json:
        print_json({"structure": structure.name, "seed": seed, "out": args.out and str(args.out)})
    else:
        print(f"Simulated {structure.name} with seed {seed}" + (f" to {args.out}." if args.out else "."))
