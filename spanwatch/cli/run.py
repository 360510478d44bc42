"""`spanwatch run`"""

import argparse

from msgspec.structs import replace

from spanwatch.cli.common import chosen, until_stopped
from spanwatch.daemon.service import Daemon


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It watches every structure unless --structure names one, until Ctrl-C or SIGTERM."


def run(args: argparse.Namespace) -> None:
    config, structures = chosen(args)
    with until_stopped(), Daemon(replace(config, structures=structures)) as daemon:
        daemon.stopping.wait()
