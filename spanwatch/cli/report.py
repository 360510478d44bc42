"""`spanwatch report`"""

import argparse
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from spanwatch.cli.common import parse_time, print_json, selected
from spanwatch.errors import InputError
from spanwatch.files import replacing
from spanwatch.report.period import period_report
from spanwatch.report.table import write_results
from spanwatch.samples import DAY_S, NS
from spanwatch.store.store import Store
from spanwatch.wording import clock_time, iso_time

USUAL_NS = 30 * DAY_S * NS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="an .html, or a .csv for the results as a table",
    )
    parser.add_argument(
        "--from", dest="start", metavar="TIME", help="default: 30 days before the last result"
    )
    parser.add_argument("--to", dest="end", metavar="TIME", help="default: now")


def run(args: argparse.Namespace) -> None:
    config, structure = selected(args)
    if (suffix := args.out.suffix.lower()) not in (".html", ".htm", ".csv"):
        raise InputError(f"{args.out}: a report is written as .html, and its results as .csv")
    with Store(config.state_dir) as store:
        from_ns, to_ns = _period(args, store, structure.name)
        with replacing(args.out, text=True) as file, threadpool_limits(1):
            if suffix == ".csv":
                write_results(file, store.results(structure.name, from_ns, to_ns))
            else:
                file.write(period_report(config, structure, store, from_ns, to_ns))
    if args.json:
        print_json({"out": str(args.out), "from": iso_time(from_ns), "to": iso_time(to_ns)})
    else:
        print(f"{clock_time(from_ns)} to {clock_time(to_ns)}: in {args.out}")


def _period(args: argparse.Namespace, store: Store, name: str) -> tuple[int, int]:
    """By default it ends now and not at the last result, so that a daemon which has stopped shows."""
    last = store.results(name, 0, parse_time(args.end) if args.end else 2**63 - 1).last()
    to_ns = parse_time(args.end) if args.end else max(time.time_ns(), last.time_ns if last else 0)
    first = last and store.results(name, last.time_ns - USUAL_NS, to_ns).first()
    from_ns = parse_time(args.start) if args.start else first.time_ns if first else to_ns - USUAL_NS
    if from_ns > to_ns:
        raise InputError("--from must come before --to")
    return from_ns, to_ns
