"""Universal files: dataset 58, as text or binary, in the units of dataset 164."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pyuff import UFF

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import Channel, array_reader, noted, round_rate, shortfall
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.samples import Array

Dataset = dict[str, Any]

_DIRECTIONS = ("", "X", "Y", "Z", "RX", "RY", "RZ")
_TIME_RESPONSE, _TIME = 1, 17  # codes of the function type and of the abscissa
_ACCELERATION = 12  # the code of the ordinate
_DELIMITER = b"    -1"
_CUT = "its last dataset is cut off and is left out"
_OPENING = re.compile(rb"    -1\s*\n +(\d+(b| *\r?\n| *\Z)|\Z)")
_HEADER_58 = re.compile(rb"    -1\s*\n    58.*\n(.*\n){11}")
_QUANTITIES = {
    **{2: "stress", 3: "strain", 5: "temperature", 8: "displacement", 9: "force", 11: "velocity"},
    **{13: "force", 15: "pressure", 19: "rpm", 21: "sound pressure"},
}


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    content, notes = _mended(path.read_bytes(), options)
    with TemporaryDirectory() as folder:  # the library reads only from a file
        (copy := Path(folder, path.name)).write_bytes(content)
        datasets = list(_functions(UFF(str(copy))))
    if not datasets:
        raise InputError(
            "it has no complete dataset 58, which is where a universal file keeps time histories"
        )
    names = [_name(dataset) for dataset in datasets]
    uses = Counter(names)
    channels = []
    for number, (dataset, name, part) in enumerate(zip(datasets, names, _runs(datasets), strict=True), 1):
        unique = name if name and uses[name] == 1 else f"{name}:{number}".lstrip(":")
        channels.append(_channel(dataset, unique, bool(name), part))
    uneven = next((d for d in datasets if not d["abscissa_spacing"] and _is_history(d)), None)
    if uneven:
        unit = _field(uneven, "abscissa_axis_units_lab") or "s"
        channels.append(Channel("time", len(uneven["x"]), array_reader(uneven["x"]), unit=unit))
    return noted(channels, *notes)


def _mended(content: bytes, options: ReadOptions) -> tuple[bytes, tuple[str, ...]]:
    """The file as the library needs it, with headers in UTF-8 and its last dataset closed, and a note."""
    content = _HEADER_58.sub(lambda header: header[0].decode(options.encoding, "replace").encode(), content)
    ending = content.rstrip(b" \r\n\0\x1a")
    if ending.endswith(_DELIMITER):
        opens_another = ending.removesuffix(_DELIMITER).rstrip().endswith(_DELIMITER)
        return content, (_CUT,) if opens_another else ()
    last = max((found.start() for found in _OPENING.finditer(content)), default=0)
    header = _HEADER_58.match(content, last)
    if not header or not content[header.end() :].strip():
        return content[:last], (_CUT,)
    if not re.match(rb"    -1\s+58b", header[0]):
        content = content[: content.rindex(b"\n") + 1]
    return content + _DELIMITER + b"\n", ()


def _functions(file: UFF) -> Iterator[Dataset]:
    """Each dataset 58, with the lengths in a metre that the last dataset 164 before it states, if any."""
    per_metre = None
    for index, kind in enumerate(file.get_dataset_types()):
        if kind == 164:
            per_metre = file.read_datasets(index)["length"]
        elif kind == 58:
            yield file.read_datasets(index) | {"per_metre": per_metre}


def _runs(datasets: Sequence[Dataset]) -> Iterator[str]:
    """The run of each dataset: a new one begins where a node is measured again in the same direction."""
    run = 1
    seen: set[object] = set()
    for dataset in datasets:
        point = _name(dataset), dataset["rsp_node"], dataset["rsp_dir"], dataset["ordinate_spec_data_type"]
        if dataset["rsp_node"] and _is_history(dataset):
            if point in seen:
                run, seen = run + 1, set()
            seen.add(point)
        yield f"run {run}"


def _field(dataset: Dataset, key: str) -> str:
    text: str = dataset[key].strip()
    return "" if text.upper() == "NONE" else text


def _name(dataset: Dataset) -> str:
    """The response's name, else its node and direction as in `12+Z`, else the label of its axis."""
    direction = dataset["rsp_dir"]
    axis = f"{'-' if direction < 0 else '+'}{_DIRECTIONS[abs(direction)]}" if direction else ""
    node = f"{dataset['rsp_node']}{axis}" if dataset["rsp_node"] else ""
    return _field(dataset, "rsp_ent_name") or node or _field(dataset, "ordinate_axis_lab")


def _is_history(dataset: Dataset) -> bool:
    general = dataset["func_type"] == 0 and dataset["abscissa_spec_data_type"] in (0, _TIME)
    return (dataset["func_type"] == _TIME_RESPONSE or general) and dataset["data"].dtype.kind == "f"


def _channel(dataset: Dataset, name: str, named: bool, part: str) -> Channel:
    values: Array = dataset["data"][: dataset["num_pts"]]
    unit = _field(dataset, "ordinate_axis_units_lab").strip("[]()")
    if (
        dataset["per_metre"]
        and dataset["ordinate_spec_data_type"] == _ACCELERATION
        and not labels.may_be_unit(unit)
    ):
        values, unit = values / dataset["per_metre"], "m/s^2"
    unusable = "" if _is_history(dataset) else "it is a spectrum or another function, not a time history"
    quantity = _QUANTITIES.get(dataset["ordinate_spec_data_type"], "")
    interval = dataset["abscissa_inc"] * (
        labels.seconds_per_tick("", dataset["abscissa_axis_units_lab"]) or 1
    )
    fs = round_rate(1 / interval) if dataset["abscissa_spacing"] and interval > 0 else None
    return Channel(
        name,
        len(values),
        array_reader(values),
        named,
        unit,
        fs,
        quantity=quantity,
        unusable=unusable,
        part=part,
        notes=shortfall(name, len(values), dataset["num_pts"]),
    )
