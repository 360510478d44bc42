"""Reads `config.toml`, and says what is wrong with it in its own terms."""

import difflib
import json
import math
import re
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.inspect import LiteralType, StructType, UnionType, VarTupleType, type_info
from msgspec.structs import replace

from spanwatch.config.service import Config
from spanwatch.config.service_checks import inconsistencies
from spanwatch.config.structure import Structure
from spanwatch.errors import InputError

MOST_IN_STEP = 100  # structures whose hops may all end together; the last verdict then waits half a second
TOML_TYPES = {"`object`": "a table", "`array`": "a list", "`str`": "text in quotes", "`float`": "a number"}
TOML_TYPES |= {"`int`": "a number", "`bool`": "true or false", "`object | null`": "a table"}


def load_config(path: Path) -> Config:
    """The checked config, with `state_dir` resolved against the file's folder."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        problems = list(_non_finite(document))
        if not problems:
            config = msgspec.convert(document, Config)
            problems = list(inconsistencies(config))
    except FileNotFoundError:
        problems = ["no such file; write one with `spanwatch init`, or name another with -c"]
    except OSError as error:
        problems = [f"cannot be read: {error.strerror}"]
    except UnicodeError:
        problems = ["not UTF-8 text; save it as UTF-8"]
    except tomllib.TOMLDecodeError as error:
        problems = [f"not valid TOML: {error}; text needs straight quotes, and decimals a point"]
    except msgspec.ValidationError as error:
        problems = [_explain(error, Config)]
    if problems:
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems))
    if len(config.structures) > MOST_IN_STEP:
        config = replace(config, structures=tuple(map(_out_of_step, config.structures)))
    return replace(config, state_dir=str(path.parent / Path(config.state_dir).expanduser()))


def _out_of_step(structure: Structure) -> Structure:
    """Its name gives it whole seconds of offset, so that a fleet's work is spread evenly in time."""
    if structure.hop_offset_s is not None:
        return structure
    return replace(
        structure, hop_offset_s=zlib.crc32(structure.name.encode()) % math.ceil(structure.window_s)
    )


def _non_finite(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _non_finite(item, f"{key}.{name}".lstrip("."))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _non_finite(item, f"{key}[{index}]")
    elif isinstance(value, float) and not math.isfinite(value):
        yield f"{key}: is {value}; give a finite number"


def _explain(error: msgspec.ValidationError, root: type) -> str:
    """Say msgspec's complaint in the terms of a TOML file."""
    cause, _, path = str(error).partition(" - at `$.")
    key = path.removesuffix("`")
    expected: Any = type_info(root)
    for name in re.findall(r"[a-z]\w*", key):
        expected = next(field.type for field in expected.fields if field.name == name)
        expected = expected.types[0] if isinstance(expected, UnionType) else expected
        expected = expected.item_type if isinstance(expected, VarTupleType) else expected
    if isinstance(expected, LiteralType):
        return f"{key}: must be one of " + ", ".join(json.dumps(value) for value in expected.values)
    if isinstance(expected, StructType) and (about := re.search(r"(unknown|required) field `(.*)`", cause)):
        key = f"{key}.{about[2]}".lstrip(".")
        if about[1] == "required":
            return f"{key}: is missing; add it"
        known = [field.name for field in expected.fields]
        close = difflib.get_close_matches(about[2].lower(), known, n=1)
        remedy = f"did you mean {close[0]}?" if close else f"this table takes {', '.join(known)}"
        return f"{key}: unknown key; {remedy}"
    if key == "structures":
        return f"{key}: must be a list of tables; write [[structures]], with two brackets"
    return f"{key}: " + re.sub(r"`[^`]*`", lambda name: TOML_TYPES.get(name[0], name[0]), cause).lower()
