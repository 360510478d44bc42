"""Every reading as it arrived. The intake writes it, and the analysis follows at its own pace."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from spanwatch.samples import LONGEST_BLOCK_S, NS, Block, Reading, Scalar, SlowQuantity
from spanwatch.store.database import Database

SAMPLE = "<f4"
BATCH = 500
LAST = 2**63 - 1  # of all ids and times
COLUMNS = "id, received_s, structure, sensor, start_ns, fs, samples, quantity"


class Entry(NamedTuple):
    id: int
    received_s: float
    structure: str
    reading: Reading


class Journal:
    def __init__(self, db: Database, clock: Callable[[], float]) -> None:
        self._db, self._clock = db, clock

    def append(self, readings: Iterable[tuple[str, Reading]], notes: Mapping[str, bytes] = {}) -> None:
        """Put readings, each with its structure's name, on disk, and with them the decoders' new notes."""
        now = self._clock()
        rows = [(now, structure, *_row(reading)) for structure, reading in readings]
        with self._db.transaction():
            self._db.executemany("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)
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

    def between(self, structure: str, from_ns: int, to_ns: int, last_id: int = LAST) -> Iterator[Reading]:
        """A structure's readings in time order, cut to the period, as they stood at the entry `last_id`."""
        return self._ordered(("journal",), structure, from_ns, to_ns, last_id)

    def with_excerpts(self, structure: str, from_ns: int, to_ns: int) -> Iterator[Reading]:
        """The same, with the older readings that are kept around alerts."""
        return self._ordered(("excerpts", "journal"), structure, from_ns, to_ns, LAST)

    def end_ns(self, structure: str) -> int | None:
        """Where a structure's newest accelerations end."""
        query = f"""SELECT {COLUMNS} FROM journal WHERE structure = ? AND quantity = 'acceleration'
                    ORDER BY start_ns DESC LIMIT 1"""
        row = self._db.execute(query, (structure,)).fetchone()
        return _entry(*row).reading.end_ns if row else None

    def _ordered(
        self, tables: Sequence[str], structure: str, from_ns: int, to_ns: int, last_id: int
    ) -> Iterator[Reading]:
        """In batches, since a cursor left open would keep the log from being recycled."""
        wanted = """WHERE structure = :structure AND start_ns >= :start AND start_ns < :to
                    AND (start_ns > :start OR +id > :id) AND +id <= :last"""
        query = " UNION ALL ".join(f"SELECT {COLUMNS} FROM {table} {wanted}" for table in tables)
        limits = {"structure": structure, "to": to_ns, "last": last_id}
        place = {"start": from_ns - LONGEST_BLOCK_S * NS, "id": 0}
        while rows := self._db.execute(
            f"{query} ORDER BY start_ns, id LIMIT {BATCH}", limits | place
        ).fetchall():
            entries = [_entry(*row) for row in rows]
            yield from filter(None, (entry.reading.within(from_ns, to_ns) for entry in entries))
            place = {"start": entries[-1].reading.time_ns, "id": entries[-1].id}


def _row(reading: Reading) -> tuple[str, int, float | None, bytes, str]:
    fs, values = (reading.fs, reading.values) if reading.quantity == "acceleration" else (None, reading.value)
    return reading.sensor, reading.time_ns, fs, np.asarray(values, SAMPLE).tobytes(), reading.quantity


def _entry(
    id: int,
    received_s: float,
    structure: str,
    sensor: str,
    start_ns: int,
    fs: float,
    samples: bytes,
    quantity: Literal["acceleration"] | SlowQuantity,
) -> Entry:
    values = np.frombuffer(samples, SAMPLE)
    if quantity == "acceleration":
        return Entry(id, received_s, structure, Block(sensor, start_ns, fs, values))
    return Entry(id, received_s, structure, Scalar(sensor, quantity, start_ns, round(float(values[0]), 4)))
