"""Every reading as it arrived. The intake writes it, and the analysis follows at its own pace."""

import sqlite3
import time
from array import array
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from spanwatch.samples import LONGEST_BLOCK_S, NS, Block, Reading, Scalar
from spanwatch.store.database import transaction

SAMPLE = "<f4"
COLUMNS = "id, received_s, structure, sensor, start_ns, fs, samples"


class Entry(NamedTuple):
    id: int
    received_s: float
    structure: str
    reading: Reading


class Journal:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def append(self, readings: Iterable[tuple[str, Reading]], notes: Mapping[str, bytes] = {}) -> None:
        """Put readings, each with its structure's name, on disk, and with them the decoders' new notes."""
        now = time.time()
        rows = [(now, structure, *_row(reading)) for structure, reading in readings]
        with transaction(self._db):
            self._db.executemany("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
            self._db.executemany("REPLACE INTO notes VALUES (?, ?)", notes.items())

    def notes(self) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT key, value FROM notes"))

    def last_id(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(id), 0) FROM journal").fetchone()[0])

    def has_readings(self, structure: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM journal WHERE structure = ?", (structure,)).fetchone())

    def after(self, journal_id: int, limit: int) -> list[Entry]:
        query = f"SELECT {COLUMNS} FROM journal WHERE id > ? ORDER BY id LIMIT ?"
        return [_entry(*row) for row in self._db.execute(query, (journal_id, limit))]

    def arrived(
        self, structure: str, from_ns: int, to_ns: int, after_id: int, last_id: int
    ) -> Iterator[Entry]:
        """A structure's entries that start in a period and lie in a range of ids, in order of arrival."""
        query = """SELECT id FROM journal INDEXED BY journal_by_time
                   WHERE structure = ? AND start_ns >= ? AND start_ns < ? AND id > ? AND id <= ?
                   ORDER BY +id"""
        ids = array(
            "q", (id for [id] in self._db.execute(query, (structure, from_ns, to_ns, after_id, last_id)))
        )
        for wanted in ids:  # one by one, since a cursor left open would keep the log from being recycled
            for row in self._db.execute(f"SELECT {COLUMNS} FROM journal WHERE id = ?", (wanted,)).fetchall():
                yield _entry(*row)

    def between(self, structure: str, from_ns: int, to_ns: int) -> Iterator[Reading]:
        """A structure's readings in time order, excerpts included, cut to the period."""
        period = "WHERE structure = :structure AND start_ns >= :from AND start_ns < :to"
        query = f"""SELECT {COLUMNS} FROM excerpts {period}
                    UNION ALL SELECT {COLUMNS} FROM journal {period} ORDER BY start_ns"""
        limits = {"structure": structure, "from": from_ns - LONGEST_BLOCK_S * NS, "to": to_ns}
        for row in self._db.execute(query, limits):
            if reading := _entry(*row).reading.within(from_ns, to_ns):
                yield reading


def _row(reading: Reading) -> tuple[str, int, float | None, bytes]:
    if reading.quantity == "acceleration":
        return reading.sensor, reading.start_ns, reading.fs, np.asarray(reading.values, SAMPLE).tobytes()
    return reading.sensor, reading.time_ns, None, np.asarray(reading.value, SAMPLE).tobytes()


def _entry(
    id: int, received_s: float, structure: str, sensor: str, start_ns: int, fs: float | None, samples: bytes
) -> Entry:
    values = np.frombuffer(samples, SAMPLE)
    if fs is None:
        return Entry(
            id, received_s, structure, Scalar(sensor, "temperature", start_ns, round(float(values[0]), 4))
        )
    return Entry(id, received_s, structure, Block(sensor, start_ns, fs, values))
