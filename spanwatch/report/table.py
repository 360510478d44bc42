"""Results as CSV: a row for each verdict."""

import csv
from math import nan
from operator import attrgetter
from typing import IO

from tqdm import tqdm

from spanwatch.monitor.assessment import Assessment
from spanwatch.store.results import Results
from spanwatch.wording import iso_time

TEXTS = ("time", "state", "reason", "faults")
NUMBERS = ("change_index", "location_m", "uniform_loss", "temperature_c")
OF_ZONE = ("loss", "low", "high")
OF_MODE = ("frequency_hz", "frequency_sd_hz", "damping_ratio")


def write_results(file: IO[str], results: Results) -> None:
    """The columns are those of every zone and mode that the period has, whatever the config is now."""
    zones: dict[str, object] = {}
    modes: set[int] = set()
    count = 0
    for outline in tqdm(results.outlines(), "Reading", unit=" results", delay=2, leave=False):
        zones |= outline.zones
        modes |= outline.modes.keys()
        count += 1
    numbers = sorted(modes)
    header = [*NUMBERS, *(f"{name} {zone}" for zone in zones for name in OF_ZONE)]
    header += [f"{name} {number}" for number in numbers for name in OF_MODE]
    csv.writer(file, lineterminator="\n").writerow([*TEXTS, *header])
    of_all, of_zone, of_mode = (attrgetter(*names) for names in (NUMBERS, OF_ZONE, OF_MODE))
    texts, form = csv.writer(file, lineterminator=""), ",%.6g" * len(header) + "\n"
    for each in tqdm(results, "Writing", count, unit=" results", delay=2, leave=False):
        values = [nan if value is None else value for value in of_all(each)]
        for zone in zones:
            values += of_zone(each.zones[zone]) if zone in each.zones else [nan] * len(OF_ZONE)
        for number in numbers:
            values += of_mode(each.modes[number]) if number in each.modes else [nan] * len(OF_MODE)
        texts.writerow(_texts(each))
        file.write((form % tuple(values)).replace("nan", ""))  # far quicker than a cell at a time


def _texts(assessment: Assessment) -> list[str]:
    """A leading apostrophe keeps a spreadsheet from taking a name for a formula."""
    faults = " | ".join(f"{fault.sensor}: {fault.kind}" for fault in assessment.faults)
    texts = iso_time(assessment.time_ns), assessment.state, assessment.reason or "", faults
    return ["'" * text.startswith(("=", "+", "-", "@")) + " ".join(text.splitlines()) for text in texts]
