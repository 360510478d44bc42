"""What goes from the database, and when: for its age, or for lack of room."""

from collections import Counter
from math import inf
from typing import NamedTuple

from spanwatch.config import Retention
from spanwatch.samples import DAY_S, LONGEST_BLOCK_S, NS
from spanwatch.store.database import Database

MOST_PAGES = 2**32 - 2  # of any SQLite database
ROWS = 1000  # numbers, of rows or of readings, at a time: few enough not to hold up the intake
SAMPLES_SHARE = 0.25  # of the room, which the journal keeps while there is anything else to give up


class Rows(NamedTuple):
    table: str
    age_column: str
    condition: str = "TRUE"
    keeping: str | None = None  # copies what outlasts the rows up to :last


JOURNAL = Rows(
    "journal",
    "received_s",
    keeping=f"""INSERT INTO excerpts SELECT * FROM journal WHERE id <= :last AND EXISTS (
                    SELECT * FROM periods WHERE structure = journal.structure AND to_ns > start_ns
                    AND from_ns <= coalesce(last_ns, start_ns) + {LONGEST_BLOCK_S * NS})""",
)
RESULTS = Rows(
    "results",
    "recorded_s",
    keeping=f"""INSERT OR IGNORE INTO hourly_results
                SELECT structure, time_ns / {3600 * NS}, state, time_ns, assessment
                FROM results WHERE rowid <= :last ORDER BY rowid""",
)
UNDELIVERED = Rows("outbox", "queued_s", "kind = 'Assessment'")
EXCERPTS = Rows("excerpts", "received_s")


class Space:
    """Alerts, notifications, hourly results, peaks and the windows' modes are never given up."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def file_bytes(self) -> int:
        return self._db.pragma("page_count") * self._db.pragma("page_size")

    def most_bytes(self) -> int:
        return MOST_PAGES * self._db.pragma("page_size")

    def used_bytes(self) -> int:
        return self.file_bytes() - self._db.pragma("freelist_count") * self._db.pragma("page_size")

    def last_stamp_s(self) -> float | None:
        """When the newest of the rows that age was stored."""
        newest = (
            f"SELECT {age} FROM {table} ORDER BY rowid DESC LIMIT 1"
            for table, age, *_ in (JOURNAL, RESULTS, EXCERPTS)
        )
        return max((stamp for query in newest for [stamp] in self._db.execute(query)), default=None)

    def oldest_sample_s(self) -> float | None:
        """When the oldest reading of the journal was stored."""
        row = self._db.execute("SELECT received_s FROM journal ORDER BY id LIMIT 1").fetchone()
        return row[0] if row else None

    def confine(self, growth_bytes: int) -> None:
        """Let this connection's writes fail rather than make the file grow by more."""
        pages = self._db.pragma("page_count") + growth_bytes // self._db.pragma("page_size")
        self._db.pragma(f"max_page_count = {min(pages, MOST_PAGES)}")

    def expire(self, retention: Retention, now_s: float) -> Counter[str]:
        """Delete some of what is past its time. Returns the number of rows by table."""
        days = {
            JOURNAL: retention.samples_days,
            RESULTS: retention.results_days,
            UNDELIVERED: retention.results_days,
            EXCERPTS: retention.excerpts_days,
        }
        return +Counter({rows.table: self._delete(rows, now_s - age * DAY_S) for rows, age in days.items()})

    def shed(self, room_bytes: float) -> Counter[str]:
        """If the data takes more room than there is, delete some of the least valuable."""
        if self.used_bytes() > room_bytes:
            first = [JOURNAL] if self._journal_bytes() > SAMPLES_SHARE * room_bytes else []
            for rows in (*first, RESULTS, UNDELIVERED, EXCERPTS, JOURNAL):
                if count := self._delete(rows, inf):
                    return Counter({rows.table: count})
        return Counter()

    def _delete(self, rows: Rows, before_s: float) -> int:
        table, age, condition, keeping = rows
        first = f"SELECT rowid FROM {table} WHERE {condition} ORDER BY rowid LIMIT 1"
        oldest = f"SELECT rowid AS n, {age} FROM {table} WHERE {condition} AND rowid < ({first}) + {ROWS}"
        [last] = self._db.execute(f"SELECT max(n) FROM ({oldest}) WHERE {age} < ?", (before_s,)).fetchone()
        if last is None:
            return 0
        with self._db.transaction():
            if keeping:
                self._db.execute(keeping, {"last": last})
            return self._db.execute(f"DELETE FROM {table} WHERE rowid <= ? AND {condition}", (last,)).rowcount

    def _journal_bytes(self) -> float:
        """An estimate from the oldest rows, since a true count would read them all."""
        query = f"""SELECT total(bytes) / (max(id) - min(id) + 1)
                           * ((SELECT max(id) FROM journal) - min(id) + 1)
                    FROM (SELECT id, length(samples) + 90 AS bytes FROM journal ORDER BY id LIMIT {ROWS})"""
        return self._db.execute(query).fetchone()[0] or 0
