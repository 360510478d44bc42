"""What all tables of the config share."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

Positive = Annotated[float, Meta(gt=0)]
Fraction = Annotated[float, Meta(gt=0, lt=1)]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table that refuses keys it does not know."""


def name_problems(key: str, names: Sequence[str]) -> Iterator[str]:
    """Names become parts of topics, folders and InfluxDB's tags."""
    for index, name in enumerate(names):
        if not (name.isprintable() and re.fullmatch(r"(?![. ])[^/\\+#]{1,64}(?<! )", name)):
            yield (
                f"{key.format(index)}: {name!r} cannot be a name; use 1 to 64 characters without / \\ + #, "
                "a leading dot or spaces at the ends"
            )
        elif name in names[:index]:
            yield f"{key.format(index)}: {name!r} is used twice; give each its own name"
