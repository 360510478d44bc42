"""Dates and times of day in text, as Unix seconds. Those without an offset are UTC."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.samples import Array

_YEAR_LAST = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)\b"
_AFTER_THIRD_COLON = r":\d\d?:\d\d?:(\d+)$"


@dataclass(frozen=True)
class DateStyle:
    day_first: bool
    doubt: str  # why the order of day and month is a guess, if it is
    unpadded_ms: bool  # as in 22:59:0:20, which is 20 ms after the minute

    @classmethod
    def of(cls, cells: Sequence[str]) -> DateStyle:
        fractions = {len(found[1]) for cell in cells if (found := re.search(_AFTER_THIRD_COLON, cell))}
        return cls(*_day_first(cells), unpadded_ms=len(fractions) > 1 and max(fractions) == 3)

    def seconds(self, cells: pd.Series) -> Array:
        """NaN for a cell that is empty or no date. A time of day counts from midnight."""
        if self.unpadded_ms or not re.match(r"\d{4}-.*[^,]{10}$", str(cells.iloc[0])):
            cells = self._as_iso(cells)
        stamps = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
        seconds = _unix_seconds(stamps)
        unread = np.isnan(seconds) & cells.notna().to_numpy()
        if unread.any():  # AM and PM, or months by name: many times slower
            rest = self._as_iso(cells[unread])
            dated = rest.where(rest.str.match(r"\w+\W+\w+\W+\d+"))
            seconds[unread] = _unix_seconds(pd.to_datetime(dated, format="mixed", utc=True, errors="coerce"))
        return seconds

    def _as_iso(self, cells: pd.Series) -> pd.Series:
        def year_first(date: re.Match[str]) -> str:
            day, month = (date[1], date[3]) if self.day_first else (date[3], date[1])
            century = "" if len(date[4]) == 4 else "19" if date[4] >= "70" else "20"
            return f"{century}{date[4]}-{month}-{day}"

        cells = cells.str.strip().str.replace(_YEAR_LAST, year_first, regex=True)
        cells = cells.str.replace(r"^(?=\d\d?:)", "1970-01-01 ", regex=True).str.replace("_", " ")
        digits = 3 if self.unpadded_ms else 0
        fraction = r"(:\d\d?:\d\d?)[,:](\d+)"
        return cells.str.replace(fraction, lambda time: f"{time[1]}.{time[2].zfill(digits)}", regex=True)


def _day_first(cells: Sequence[str]) -> tuple[bool, str]:
    """Whether the day comes before the month, and the doubt if no date tells."""
    dates = [date for cell in cells if (date := re.match(_YEAR_LAST, cell))]
    if any(int(date[3]) > 12 for date in dates):
        return False, ""
    if any(int(date[1]) > 12 or date[2] == "." for date in dates) or all(d[1] == d[3] for d in dates):
        return True, ""
    return True, f"the date {dates[0][0]} may have the day or the month first: write it as YYYY-MM-DD"


def _unix_seconds(stamps: pd.Series) -> Array:
    return np.array((stamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1), float)
