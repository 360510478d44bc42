"""Results as CSV: a row for each verdict."""

import csv
from typing import TextIO

from tqdm import tqdm

from spanwatch.monitor.assessment import Assessment
from spanwatch.report.wording import iso_time
from spanwatch.store.results import Results

TEXTS = ("time", "state", "reason", "faults")
NUMBERS = ("change_index", "location_m", "uniform_loss", "temperature_c")
OF_ZONE = ("loss", "low", "high")
OF_MODE = ("frequency_hz", "frequency_sd_hz", "damping_ratio")


def write_results(file: TextIO, results: Results) -> None:
    """The columns are those of every zone and mode that the period has, whatever the config is now."""
    zones: dict[str, object] = {}
    modes: set[int] = set()
    count = 0
    for assessment in tqdm(results, "Reading", unit=" results", delay=2, leave=False):
        zones |= assessment.zones
        modes |= assessment.modes.keys()
        count += 1
    writer, numbers = csv.writer(file), sorted(modes)
    header = [*TEXTS, *NUMBERS, *(f"{name} {zone}" for zone in zones for name in OF_ZONE)]
    writer.writerow(header + [f"{name} {number}" for number in numbers for name in OF_MODE])
    for each in tqdm(results, "Writing", count, unit=" results", delay=2, leave=False):
        values = [getattr(each, name) for name in NUMBERS]
        values += [getattr(each.zones.get(zone), name, None) for zone in zones for name in OF_ZONE]
        values += [getattr(each.modes.get(number), name, None) for number in numbers for name in OF_MODE]
        writer.writerow(_texts(each) + ["" if value is None else f"{value:.6g}" for value in values])


def _texts(assessment: Assessment) -> list[str]:
    """A leading apostrophe keeps a spreadsheet from taking a name for a formula."""
    faults = " | ".join(f"{fault.sensor}: {fault.kind}" for fault in assessment.faults)
    texts = iso_time(assessment.time_ns), assessment.state, assessment.reason or "", faults
    return [f"'{text}" if text.startswith(("=", "+", "-", "@")) else text for text in texts]
