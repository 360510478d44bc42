"""`spanwatch run`"""

import argparse
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from spanwatch.cli.common import chosen, until_stopped
from spanwatch.config import Structure
from spanwatch.daemon.service import serve
from spanwatch.errors import InputError
from spanwatch.files import replacing

SHARDS = "shards.json"


class Division(msgspec.Struct, frozen=True):
    """Each daemon keeps its own copy. The copies agree, since all are made from the same config."""

    count: int
    shards: dict[str, int]  # by structure, from 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shard", default="1/1", metavar="K/N", help="watch the Kth of N shares of the structures"
    )
    parser.add_argument(
        "--exit-when-stalled", action="store_true", help="for a supervisor that has no watchdog"
    )
    parser.epilog = "It watches every structure unless told otherwise, until Ctrl-C or SIGTERM."


def run(args: argparse.Namespace) -> None:
    config, structures = chosen(args)
    with until_stopped():
        serve(config, _shard(structures, args.shard, Path(config.state_dir) / SHARDS), args.exit_when_stalled)


def _shard(structures: tuple[Structure, ...], text: str, path: Path) -> tuple[Structure, ...]:
    parts = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]) <= len(structures):
        raise InputError(f"--shard must be K/N with K from 1 to N, and N at most {len(structures)}")
    own, count = int(parts[1]), int(parts[2])
    if count == 1:
        return structures
    shards = _divided(structures, count, path).shards
    if not (share := tuple(each for each in structures if shards[each.name] == own)):
        raise InputError(f"no structure of shard {text} is left in the config; stop this daemon")
    return share


def _divided(structures: tuple[Structure, ...], count: int, path: Path) -> Division:
    """A new structure is dealt by its place in the config. It then stays where its baseline and past are."""
    earlier = _read(path)
    dealt = {each.name: place % count + 1 for place, each in enumerate(structures)}
    division = Division(count, dealt | (earlier.shards if earlier and earlier.count == count else {}))
    if division != earlier:
        with suppress(OSError, InputError):  # the daemon itself tells people of a disk that takes no writes
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(msgspec.json.encode(division))
    return division


def _read(path: Path) -> Division | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Division)
    except FileNotFoundError, NotADirectoryError:
        return None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{path} is damaged ({error}); copy it from another shard's state_dir") from None
