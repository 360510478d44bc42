"""Results as CSV: a row for each verdict."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from operator import attrgetter
from typing import IO, Any

import numpy as np
from tqdm import tqdm

from spanwatch.formats.numbers import number_lines
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import Array
from spanwatch.store.results import BATCH, Outline, Results
from spanwatch.wording import iso_time

TEXTS = ("time", "state", "reason", "faults")
NUMBERS = ("change_index", "location_m", "uniform_loss", "temperature_c")
COLUMNS = {  # of each zone, mode, sensor and cable
    "zones": ("loss", "low", "high"),
    "modes": ("frequency_hz", "frequency_sd_hz", "damping_ratio"),
    "levels": ("rms_m_s2", "peak_m_s2"),
    "cables": ("force_kn", "low", "high"),
    "slow": ("value", "expected"),
}
DIGITS = 6
SAMPLED = 500  # results, which nearly always show all the columns of a period

Keys = dict[str, dict[Any, object]]  # for each part of `COLUMNS`, its zones, modes or sensors in their order


def write_results(file: IO[str], results: Results) -> None:
    """The columns are those of every zone, mode and sensor in the period, whatever the config is now."""
    if not _write(file, results, _keys(results.spread(SAMPLED))):
        file.seek(0)
        file.truncate()
        _write(file, results, _keys(_counted(results.outlines(), "Reading")))


def _keys(results: Iterable[Assessment | Outline]) -> Keys:
    keys: Keys = {part: {} for part in COLUMNS}
    for each in results:
        for part, known in keys.items():
            known |= getattr(each, part)
    return keys | {"modes": dict.fromkeys(sorted(keys["modes"]))}


def _write(file: IO[str], results: Results, keys: Keys) -> bool:
    """Returns False as soon as a result needs a column that is not there."""
    named = (f"{name} {key}" for part, names in COLUMNS.items() for key in keys[part] for name in names)
    csv.writer(file, lineterminator="\n").writerow([*TEXTS, *NUMBERS, *named])
    texts = csv.writer(file, lineterminator="")
    for batch in batched(_counted(results, "Writing"), BATCH, strict=False):
        if any(needed.keys() - keys[part] for part, needed in _keys(batch).items()):
            return False
        for each, numbers in zip(batch, number_lines(_numbers(batch, keys), DIGITS), strict=True):
            texts.writerow(_texts(each))
            file.write(f",{numbers}\n")
    return True


def _counted[T](results: Iterable[T], doing: str) -> Iterator[T]:
    yield from tqdm(results, doing, unit=" results", delay=2, leave=False)


def _numbers(batch: Sequence[Assessment], keys: Keys) -> Array:
    """Results × columns, with NaN for what a result lacks."""
    parts = [(part, keys[part], attrgetter(*names), [None] * len(names)) for part, names in COLUMNS.items()]
    of_all, values = attrgetter(*NUMBERS), list[float | None]()
    for each in batch:
        values += of_all(each)
        for part, known, of_one, blank in parts:
            present = getattr(each, part)
            for key in known:
                values += of_one(present[key]) if key in present else blank
    return np.array(values, float).reshape(len(batch), -1)


def _texts(assessment: Assessment) -> list[str]:
    faults = " | ".join(f"{fault.sensor}: {fault.kind}" for fault in assessment.faults)
    return [iso_time(assessment.time_ns), assessment.state, _cell(assessment.reason or ""), _cell(faults)]


def _cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from taking a name for a formula."""
    return "'" * text.startswith(("=", "+", "-", "@")) + " ".join(text.splitlines())
