"""The `spanwatch` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import gc
import logging
import os
import sqlite3
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from spanwatch.errors import InputError

COMMANDS = {
    "demo": "run the whole system on this machine, with nothing to set up",
    "init": "write a commented config",
    "check": "test the config, broker, database, sensors and notifications",
    "model": "show the structural model's modes, beside the measured ones",
    "identify": "find the modes in any recording",
    "baseline": "learn the healthy state, from recordings or a stored period",
    "train": "train the network for a structure",
    "run": "run the daemon",
    "assess": "give the daemon's verdicts on recordings",
    "trend": "detect change in a table of frequencies",
    "simulate": "make synthetic data, to MQTT or to a file",
    "replay": "publish recordings to MQTT",
    "status": "show the present state",
    "alerts": "list, acknowledge, silence and close alerts",
    "report": "write a report for an engineer, or the results as CSV",
    "export": "write stored samples, such as those around an alert, to a file",
}


def main(argv: Sequence[str] | None = None) -> int:
    load = _import_for_good if argv is None else import_module
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="spanwatch", description="Watch bridges for loss of stiffness.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in argv[:1]:  # importing the others would cost seconds
            module = load(f"spanwatch.cli.{name}")
            command.add_argument(
                "-c",
                "--config",
                type=Path,
                default="config.toml",
                metavar="FILE",
                help="default: %(default)s",
            )
            command.add_argument("--structure", metavar="NAME", help="where the config holds several")
            command.add_argument("--json", action="store_true", help="print JSON alone on standard output")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("spanwatch").setLevel(logging.INFO)
    try:
        status: int | None = args.run(args)
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        print(f"spanwatch: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except sqlite3.Error as error:
        print(f"spanwatch: the database in state_dir failed: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 1
    return status or 0


def _import_for_good(name: str) -> ModuleType:
    """Modules last as long as the process, and searching them for garbage slows its start by a fifth."""
    gc.disable()
    module = import_module(name)
    gc.freeze()
    gc.enable()
    return module
