"""Universal files: dataset 58, as text or binary."""

from collections import Counter
from pathlib import Path
from typing import Any

from pyuff import UFF

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import Channel, round_rate
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.samples import Array

Dataset = dict[str, Any]

_DIRECTIONS = ("", "X", "Y", "Z", "RX", "RY", "RZ")
_TIME_RESPONSE, _TIME = 1, 17  # codes of the function type and of the abscissa
_QUANTITIES = {
    **{2: "stress", 3: "strain", 5: "temperature", 8: "displacement", 9: "force", 11: "velocity"},
    **{13: "force", 15: "pressure", 19: "rpm", 21: "sound pressure"},
}


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    file = UFF(str(path))
    datasets = [file.read_sets(i) for i, kind in enumerate(file.get_set_types()) if kind == 58]
    if not datasets:
        raise InputError(
            "it has no complete dataset 58, which is where a universal file keeps time histories"
        )
    names = [_name(dataset) for dataset in datasets]
    uses = Counter(names)
    channels = []
    for number, (dataset, name) in enumerate(zip(datasets, names, strict=True), 1):
        unique = name if name and uses[name] == 1 else f"{name}:{number}".lstrip(":")
        channels.append(_channel(dataset, unique, named=bool(name)))
    uneven = next((d for d in datasets if not d["abscissa_spacing"] and _is_history(d)), None)
    if uneven:
        unit = _field(uneven, "abscissa_axis_units_lab") or "s"
        channels.append(
            Channel("time", len(uneven["x"]), lambda start, stop: uneven["x"][start:stop], unit=unit)
        )
    return channels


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


def _channel(dataset: Dataset, name: str, named: bool) -> Channel:
    values: Array = dataset["data"][: dataset["num_pts"]]
    if len(values) < dataset["num_pts"]:
        raise InputError(f"{name} is cut short: it has {len(values)} of its {dataset['num_pts']} samples")
    unit = _field(dataset, "ordinate_axis_units_lab").strip("[]()")
    unusable = "" if _is_history(dataset) else "it is a spectrum or another function, not a time history"
    quantity = _QUANTITIES.get(dataset["ordinate_spec_data_type"], "")
    interval = dataset["abscissa_inc"] * (
        labels.seconds_per_tick("", dataset["abscissa_axis_units_lab"]) or 1
    )
    fs = round_rate(1 / interval) if dataset["abscissa_spacing"] and interval > 0 else None
    return Channel(
        name,
        len(values),
        lambda start, stop: values[start:stop],
        named,
        unit,
        fs,
        quantity=quantity,
        unusable=unusable,
    )
