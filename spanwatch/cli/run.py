"""`spanwatch run`"""

import argparse
import re

from spanwatch.cli.common import chosen, until_stopped
from spanwatch.config import Structure
from spanwatch.daemon.service import serve
from spanwatch.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shard", default="1/1", metavar="K/N", help="watch every Nth structure, from the Kth"
    )
    parser.add_argument(
        "--exit-when-stalled", action="store_true", help="for a supervisor that has no watchdog"
    )
    parser.epilog = "It watches every structure unless told otherwise, until Ctrl-C or SIGTERM."


def run(args: argparse.Namespace) -> None:
    config, structures = chosen(args)
    with until_stopped():
        serve(config, _shard(structures, args.shard), args.exit_when_stalled)


def _shard(structures: tuple[Structure, ...], text: str) -> tuple[Structure, ...]:
    parts = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]) <= len(structures):
        raise InputError(f"--shard must be K/N with K from 1 to N, and N at most {len(structures)}")
    return structures[int(parts[1]) - 1 :: int(parts[2])]
