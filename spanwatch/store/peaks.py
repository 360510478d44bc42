"""Each accelerometer's peak in every minute, which is never deleted."""

import struct
from collections import defaultdict

import numpy as np

from spanwatch.config import Structure
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import NS, Array
from spanwatch.store.database import Database, pack, unpack

MINUTES = 60  # in one row
MINUTE_NS = 60 * NS
PEAK = "<f4"
NO_PEAKS = np.full(MINUTES, np.nan, PEAK).tobytes()
Row = dict[str, bytes]  # by sensor, with NaN for a minute without samples


class Peaks:
    def __init__(self, db: Database) -> None:
        self._db = db

    def keep(self, structure: Structure, assessment: Assessment) -> None:
        """A minute keeps the largest that it has been given, so an assessment may come again."""
        if not assessment.levels:
            return
        hour, minute = divmod((assessment.time_ns - 1) // MINUTE_NS, MINUTES)
        first = max(minute + 1 - max(round(structure.hop_s / 60), 1), 0)
        key = structure.name, hour * MINUTES * MINUTE_NS
        stored = self._db.execute(
            "SELECT peaks FROM peaks WHERE structure = ? AND time_ns = ?", key
        ).fetchone()
        row, has_grown = unpack(stored[0], Row) if stored else {}, False
        for sensor, level in assessment.levels.items():
            packed = row.get(sensor, NO_PEAKS)
            if not struct.unpack_from("<f", packed, 4 * minute)[0] >= level.peak_m_s2:
                peaks, has_grown = np.frombuffer(packed, PEAK).copy(), True
                covered = peaks[first : minute + 1]
                np.fmax(covered, level.peak_m_s2, out=covered)
                row[sensor] = peaks.tobytes()
        if has_grown:
            query = "INSERT INTO peaks VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET peaks = excluded.peaks"
            self._db.execute(query, (*key, pack(row)))

    def between(self, structure_name: str, from_ns: int, to_ns: int) -> dict[str, tuple[Array, Array]]:
        """By sensor, the start of each minute that has samples, and its peak."""
        query = "SELECT time_ns, peaks FROM peaks WHERE structure = ? AND time_ns BETWEEN ? AND ? ORDER BY 1"
        hours: dict[str, dict[int, bytes]] = defaultdict(dict)
        for hour_ns, packed in self._db.execute(
            query, (structure_name, from_ns - MINUTES * MINUTE_NS, to_ns)
        ):
            for sensor, values in unpack(packed, Row).items():
                hours[sensor][hour_ns] = values
        found = {}
        for sensor, rows in hours.items():
            time_ns = np.add.outer(list(rows), MINUTE_NS * np.arange(MINUTES)).ravel()
            peaks = np.frombuffer(b"".join(rows.values()), PEAK)
            if (kept := np.isfinite(peaks) & (time_ns + MINUTE_NS > from_ns) & (time_ns < to_ns)).any():
                found[sensor] = time_ns[kept], peaks[kept]
        return found
