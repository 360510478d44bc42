"""Files of plain arrays and JSON, versioned and written atomically. Nothing in them is ever executed."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from spanwatch.errors import InputError
from spanwatch.files import replacing

FORMAT = 3
# A baseline's key, and a model's.
RENAMED_IN_2 = {"doubt": "bias_variance", "roughness": "approximation_error"}


def encode(value: object) -> bytes:
    """Nested dataclasses as an `.npz`: `content` holds the JSON, in which each array stands as its name."""
    arrays: dict[str, Any] = {}

    def set_aside(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        arrays[name := f"array{len(arrays)}"] = item
        return name

    content = np.frombuffer(msgspec.json.encode(value, enc_hook=set_aside), np.uint8)
    np.savez(file := io.BytesIO(), allow_pickle=False, format=FORMAT, content=content, **arrays)
    return file.getvalue()


def decode[T](data: bytes, kind: type[T], source: object) -> T:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as file:
            if (found := int(file["format"])) > FORMAT:
                raise InputError(
                    f"{source} has format {found}, and this release reads {FORMAT}: upgrade Spanwatch"
                )
            content, arrays = msgspec.json.decode(file["content"].tobytes(), type=dict), dict(file)
            content = _upgraded(content, arrays, found)
            return msgspec.convert(content, kind, str_keys=True, dec_hook=lambda _, name: arrays[name])
    except InputError:
        raise
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise InputError(f"{source} is damaged, or is no {kind.__name__.lower()}: {error}") from error


def _upgraded(content: dict[str, Any], arrays: dict[str, Any], version: int) -> dict[str, Any]:
    """The content of an older file, as the present format has it. The file itself is left as it is."""
    if version < 2:
        content = {RENAMED_IN_2.get(key, key): value for key, value in content.items()}
    if version < 3 and "history" in content:
        # A baseline knew only the mean of its thermometers, and had tails for two looks at all entries.
        history, normal = content["history"], content["normal"]
        curve, lag = normal["environment"]["by_temperature"], normal["environment"]["lag"]
        normal["environment"]["gauges"] = [{"thermometers": [0], "lag": lag, "curve": curve}] if curve else []
        history["thermometers"] = ["the thermometer"] if curve else []
        arrays[history["temperatures"]] = arrays[history["temperatures"]][:, None][:, : bool(curve)]
        arrays[normal["tails"]] = np.tile(arrays[normal["tails"]], (2, 1))[..., None]
    return content


def save(value: object, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(encode(value))


def load[T](path: Path, kind: type[T]) -> T:
    return decode(path.read_bytes(), kind, path)


def require_same(
    made_for: object, configured: object, keys: tuple[str, ...], path: Path, remedy: str
) -> None:
    if changed := [key for key in keys if getattr(made_for, key) != getattr(configured, key)]:
        what = " and ".join(changed).replace("_", " ")
        raise InputError(f"{path} was made for other {what} than the config has: {remedy}")
