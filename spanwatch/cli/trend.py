"""`spanwatch trend`"""

import argparse
from itertools import groupby
from pathlib import Path

from spanwatch.cli.common import print_json
from spanwatch.cli.recording import add_read_arguments, read_options
from spanwatch.detection.trend import trend
from spanwatch.errors import InputError
from spanwatch.formats.table import read_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table", type=Path, metavar="TABLE", help="columns of frequencies, `temp…` and `time`"
    )
    parser.add_argument("--learn", type=int, required=True, metavar="N", help="the first N rows are healthy")
    parser.add_argument("--no-temperatures", action="store_true", help="leave the temperature columns out")
    parser.add_argument("--false-alarms-per-year", type=float, default=0.02, metavar="RATE")
    add_read_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not args.false_alarms_per_year > 0:
        raise InputError("--false-alarms-per-year must be above 0")
    table = read_table(args.table, read_options(args))
    temperatures = table.temperatures[:, :0] if args.no_temperatures else table.temperatures
    rows = list(trend(table.frequencies, temperatures, table.time_ns, args.learn, args.false_alarms_per_year))
    if args.json:
        for row in rows:
            print_json(row)
        return
    using = ", ".join(table.temperature_names) if temperatures.size else "no temperatures"
    print(f"Learned {', '.join(table.frequency_names)} from {args.learn} rows, with {using}.")
    for alert, group in groupby(rows, lambda row: row.alert):
        run = list(group)
        peak = max(row.score for row in run)
        print(
            f"rows {run[0].row} to {run[-1].row}: {'ALERT' if alert else 'no alert'}, score up to {peak:.2f}"
        )
