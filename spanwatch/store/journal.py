"""Every reading as it arrived. The intake writes it, and the analysis follows at its own pace."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from heapq import heappop, heappush
from itertools import starmap
from operator import attrgetter

from spanwatch.samples import LONGEST_BLOCK_S, NS, Block, Reading
from spanwatch.store.database import Database
from spanwatch.store.pieces import SPAN_NS, Entry, Row, pieces

BATCH = 50  # rows; a cursor that was left open would keep the log from being recycled
LOOK_BACK_NS = 3600 * NS  # from a structure's newest samples, for those of a sensor that has stopped
COLUMNS = ", ".join(Row._fields)
INSERT = f"INSERT INTO journal ({COLUMNS}) VALUES ({', '.join('?' * len(Row._fields))})"
# The rows that may have readings of a structure from a time on.
REACHING = f"structure = :name AND start_ns >= :from - {SPAN_NS} AND coalesce(last_ns, start_ns) >= :from"


class Journal:
    def __init__(self, db: Database, clock: Callable[[], float]) -> None:
        self._db, self._clock = db, clock
        self._fresh: dict[int, list[Entry]] = {}  # by row, what `after` last gave; it is usually wanted again

    def append(self, readings: Iterable[tuple[str, Reading]], notes: Mapping[str, bytes] = {}) -> None:
        """Put readings, each with its structure's name, on disk, and with them the decoders' new notes."""
        by_structure: dict[str, list[Reading]] = defaultdict(list)
        for structure, reading in readings:
            by_structure[structure].append(reading)
        now, rows = self._clock(), []
        with self._db.transaction():
            query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'journal'"
            [id] = self._db.execute(query).fetchone()
            for structure, own in by_structure.items():
                for piece in pieces(own):
                    rows.append(Row.of(id := id + len(piece), now, structure, piece))
            self._db.executemany(INSERT, rows)
            self._db.executemany("REPLACE INTO notes VALUES (?, ?)", notes.items())

    def notes(self) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT key, value FROM notes"))

    def last_id(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(id), 0) FROM journal").fetchone()[0])

    def has_readings(self, structure: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM journal WHERE structure = ?", (structure,)).fetchone())

    def after(self, journal_id: int, rows: int) -> list[Entry]:
        """The entries of the next few rows."""
        found = self._rows("id > ? ORDER BY id LIMIT ?", (journal_id, rows))
        self._fresh = {row.id: row.entries() for row in found}
        return [entry for entries in self._fresh.values() for entry in entries if entry.id > journal_id]

    def arrived(self, structure: str, from_ns: int, after_id: int, last_id: int) -> Iterator[Entry]:
        """A structure's entries up to `last_id` that start from a time on, or else came after `after_id`."""
        query = f"""SELECT id FROM journal INDEXED BY journal_by_time WHERE {REACHING}
                    UNION SELECT id FROM journal NOT INDEXED WHERE id > :after AND structure = :name
                    ORDER BY id"""
        ids = self._db.execute(query, {"name": structure, "from": from_ns, "after": after_id})
        for id in array("q", (id for [id] in ids)):
            for entry in (entry for row in self._rows("id = ?", (id,)) for entry in row.entries()):
                if entry.id > last_id:
                    return
                if entry.id > after_id or entry.reading.time_ns >= from_ns:
                    yield entry

    def starting(self, structure: str, from_ns: int, to_ns: int, last_id: int, limit: int) -> list[Reading]:
        """The first readings that start in a period, in time order, as they stood at the entry `last_id`.

        Beyond `limit` it gives only those that start at the same time as the last.
        """
        readings: list[Reading] = []
        for id, _, _, reading in self._in_time_order(("journal",), structure, from_ns, to_ns):
            if len(readings) >= limit and reading.time_ns > readings[-1].time_ns:
                break
            if id <= last_id:
                readings.append(reading)
        return readings

    def set_aside(self, structure: str, from_ns: int, before_id: int) -> None:
        """Move readings that a wrong clock has stamped to the excerpts, out of the way of the right ones."""
        values = {"name": structure, "from": from_ns, "before": before_id}
        wrong = "FROM journal WHERE structure = :name AND start_ns >= :from AND id < :before"
        self._fresh = {}
        with self._db.transaction():
            # A piece that may be only partly wrong is first taken apart.
            for row in self._rows(f"{REACHING} AND (start_ns < :from OR +id >= :before)", values):
                self._db.execute("DELETE FROM journal WHERE id = ?", (row.id,))
                singles = [Row.of(*entry[:3], [entry.reading]) for entry in row.entries()]
                self._db.executemany(INSERT, singles)
            self._db.execute(f"INSERT OR IGNORE INTO excerpts SELECT * {wrong}", values)
            self._db.execute(f"DELETE {wrong}", values)

    def between(self, structure: str, from_ns: int, to_ns: int) -> Iterator[Reading]:
        """A structure's readings in time order, cut to the period."""
        return self._cut(("journal",), structure, from_ns, to_ns)

    def with_excerpts(self, structure: str, from_ns: int, to_ns: int) -> Iterator[Reading]:
        """The same, with the older readings that are kept around alerts."""
        return self._cut(("excerpts", "journal"), structure, from_ns, to_ns)

    def sensors(self, structure: str, from_ns: int, to_ns: int) -> set[str]:
        """The names under which the accelerations of a period are stored."""
        wanted = f"WHERE {REACHING} AND start_ns <= :to AND quantity = 'acceleration'"
        query = f"SELECT sensor FROM journal {wanted} UNION SELECT sensor FROM excerpts {wanted}"
        rows = self._db.execute(query, {"name": structure, "from": from_ns, "to": to_ns})
        return {sensor for [names] in rows for sensor in names.split("/")}

    def end_ns(self, structure: str) -> int | None:
        """Where a structure's newest accelerations end."""
        if (start_ns := self._newest_row_ns(structure)) is None:
            return None
        entries = self._in_time_order(("journal",), structure, start_ns, start_ns + SPAN_NS + 1)
        return [entry.reading for entry in entries if entry.reading.quantity == "acceleration"][-1].end_ns

    def newest(self, structure: str, sensors: Sequence[str], seconds: float) -> dict[str, list[Block]]:
        """Each accelerometer's last few seconds, in time order, unless it stopped long before the others."""
        query = """SELECT id, sensor, start_ns FROM journal INDEXED BY journal_by_time
                   WHERE structure = ? AND start_ns >= ? AND quantity = 'acceleration'
                   ORDER BY start_ns DESC"""
        from_ns, reach_ns = (self._newest_row_ns(structure) or 0) - LOOK_BACK_NS, round(seconds * NS)
        first_ns: dict[str, int] = {}  # the earliest time at which a row may hold what is wanted of each
        ids = []
        with closing(self._db.execute(query, (structure, from_ns))) as rows:
            for id, names, start_ns in rows:
                if len(first_ns) == len(sensors) and start_ns < min(first_ns.values(), default=start_ns + 1):
                    break
                own = set(names.split("/")).intersection(sensors)
                firsts_ns = [first_ns.setdefault(name, start_ns - reach_ns - SPAN_NS) for name in own]
                ids += [id] * any(start_ns >= each for each in firsts_ns)
        blocks: dict[str, list[Block]] = defaultdict(list)
        found = self._rows("id IN (SELECT value FROM json_each(?))", [str(ids)])
        readings = (entry.reading for row in found for entry in row.entries())
        for block in sorted(readings, key=attrgetter("time_ns"), reverse=True):
            if isinstance(block, Block) and block.sensor in first_ns:
                own_blocks = blocks[block.sensor]
                if not own_blocks or own_blocks[-1].start_ns - own_blocks[0].start_ns < reach_ns:
                    own_blocks.insert(0, block)
        return blocks

    def _rows(self, condition: str, values: Sequence[object] | Mapping[str, object]) -> list[Row]:
        return list(
            starmap(Row, self._db.execute(f"SELECT {COLUMNS} FROM journal WHERE {condition}", values))
        )

    def _newest_row_ns(self, structure: str) -> int | None:
        query = """SELECT start_ns FROM journal WHERE structure = ? AND quantity = 'acceleration'
                   ORDER BY start_ns DESC LIMIT 1"""
        row = self._db.execute(query, (structure,)).fetchone()
        return row[0] if row else None

    def _cut(self, tables: Sequence[str], structure: str, from_ns: int, to_ns: int) -> Iterator[Reading]:
        entries = self._in_time_order(tables, structure, from_ns - LONGEST_BLOCK_S * NS, to_ns)
        return filter(None, (entry.reading.within(from_ns, to_ns) for entry in entries))

    def _in_time_order(
        self, tables: Sequence[str], structure: str, from_ns: int, to_ns: int
    ) -> Iterator[Entry]:
        """The entries that start in a period. Pieces may overlap, so they are merged."""
        wanted = """WHERE structure = :name AND start_ns >= :start AND start_ns < :to
                    AND (start_ns > :start OR +id > :id) AND coalesce(last_ns, start_ns) >= :from"""
        selects = " UNION ALL ".join(f"SELECT {COLUMNS} FROM {table} {wanted}" for table in tables)
        query = f"{selects} ORDER BY start_ns, id LIMIT {BATCH}"
        values = {"name": structure, "from": from_ns, "to": to_ns, "start": from_ns - SPAN_NS, "id": 0}
        waiting: list[tuple[int, int, Entry]] = []
        while True:
            rows = list(starmap(Row, self._db.execute(query, values)))
            for row in rows:
                while waiting and waiting[0][0] < row.start_ns:
                    yield heappop(waiting)[2]
                for entry in self._fresh.get(row.id) or row.entries():
                    if from_ns <= (time_ns := entry.reading.time_ns) < to_ns:
                        heappush(waiting, (time_ns, entry.id, entry))
            if len(rows) < BATCH:
                break
            values |= {"start": rows[-1].start_ns, "id": rows[-1].id}
        waiting.sort()
        yield from (entry for _, _, entry in waiting)
