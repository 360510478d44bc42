"""`spanwatch init`"""

import argparse
from pathlib import Path

from spanwatch.cli.common import print_json
from spanwatch.config import EXAMPLES
from spanwatch.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = sorted(path.stem for path in EXAMPLES.glob("*.toml"))
    parser.add_argument("--example", choices=names, default="three-span", help="default: %(default)s")


def run(args: argparse.Namespace) -> None:
    path: Path = args.config
    if path.exists():
        raise InputError(f"{path} exists already; move it away, or name another file with -c")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((EXAMPLES / f"{args.example}.toml").read_bytes())
    if args.json:
        print_json({"config": str(path)})
    else:
        print(f"Wrote {path}. Describe your bridge in it, then start `spanwatch run`.")
