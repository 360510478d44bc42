"""Rebuilds a damaged database from whatever can still be read of it."""

import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from spanwatch.store import schema
from spanwatch.store.database import FILE_NAME, Database, corruption, daemon_lock, is_corruption
from spanwatch.store.disk import is_write_failure
from spanwatch.store.store import Store

FLAG = "spanwatch.db.needs-repair"  # whoever finds damage leaves this file, and the daemon acts on it
BATCH = 1000
# The most valuable first, in case the disk fills.
TABLES = (
    *("identity", "alerts", "history", "routes", "outbox", "notes", "periods", "latest", "checkpoints"),
    *("hourly_results", "excerpts", "results", "journal"),
)


def mark_damaged(state_dir: str | Path) -> None:
    with suppress(OSError):
        Path(state_dir, FLAG).touch()


def is_marked_damaged(state_dir: str | Path) -> bool:
    return Path(state_dir, FLAG).exists()


def verified_bytes(state_dir: str | Path) -> int:
    """The size of the data, once every page has been read. That takes as long as copying the file."""
    try:
        with Store(state_dir) as store:
            if (first := store.db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise corruption(" ".join(first.split()))
            with store.transaction():
                return store.space.used_bytes()
    except sqlite3.DatabaseError as error:
        if not is_corruption(error):
            raise
        mark_damaged(state_dir)
        raise OSError(f"the database is damaged ({error}); the daemon will save what it can") from error


def salvage(state_dir: Path) -> None:
    """The damaged file stays, under another name. It is refused while a daemon runs."""
    with daemon_lock(state_dir):
        outcome = _rebuild(state_dir)
    with Store(state_dir) as store:
        store.recover_alerts(outcome, surely=True)
    (state_dir / FLAG).unlink(missing_ok=True)


def _rebuild(state_dir: Path) -> str:
    path, new_path = state_dir / FILE_NAME, state_dir / f"{FILE_NAME}.new"
    damaged = path.with_name(f"damaged-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.db")
    for leftover in state_dir.glob(f"{new_path.name}*"):
        leftover.unlink()
    with closing(Database(new_path)) as new, closing(sqlite3.connect(path)) as old:
        old.execute("PRAGMA writable_schema = ON")  # SQLite then reads a file that is shorter than it says
        _create_alike(old, new)
        present = {name for [name] in new.execute("SELECT name FROM sqlite_schema")}
        incomplete = [table for table in TABLES if table in present and not _copy(old, new, table)]
        _continue_numbering(new)
    damaged.hardlink_to(path)
    for suffix in ("-wal", "-shm"):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{damaged}{suffix}")
    new_path.replace(path)
    lost = f"rows of {', '.join(incomplete)} are lost" if incomplete else "no row is lost"
    return f"was damaged and is rebuilt; {lost}. The old file is {damaged.name}"


def _create_alike(old: sqlite3.Connection, new: Database) -> None:
    """An older format is kept, to be migrated afterwards like any other."""
    schema.prepare(new)
    with suppress(sqlite3.DatabaseError):
        [version] = old.execute("PRAGMA user_version").fetchone()
        query = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite%'"
        statements = [sql for [sql] in old.execute(query)]
        if 0 < version < schema.FORMAT:
            drops = [f"DROP TABLE {table}" for table in TABLES]
            with new.transaction():
                new.executescript(";".join([*drops, *statements, f"PRAGMA user_version = {version}"]))


def _copy(old: sqlite3.Connection, new: Database, table: str) -> bool:
    """Returns whether all of it was read. Past a bad page, it looks ever further for a row that can be."""
    after, stride, whole = 0, 1, True
    while after < 2**62:
        rows, ended = _readable(old, table, after)
        if rows:
            try:
                _insert(new, table, rows)
            except sqlite3.OperationalError as error:
                if not is_write_failure(error):
                    raise
                return False
            after, stride = rows[-1][0], 1
        elif ended:
            return whole
        else:
            after, stride, whole = after + stride, 2 * stride, False
    return False


def _readable(old: sqlite3.Connection, table: str, after: int) -> tuple[list[tuple[Any, ...]], bool]:
    """Rows beyond a number, up to the first that cannot be read; and whether nothing failed."""
    for limit in (BATCH, BATCH // 30, 1):
        try:
            query = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {limit}"
            return old.execute(query, (after,)).fetchall(), True
        except sqlite3.DatabaseError as error:
            if (
                not is_corruption(error) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR
            ):  # the table is gone
                raise
    return [], False


def _insert(new: Database, table: str, rows: list[tuple[Any, ...]]) -> None:
    with new.transaction():
        if table == "identity":
            new.execute("DELETE FROM identity")
        places = ", ".join("?" * (len(rows[0]) - 1))
        new.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({places})", [row[1:] for row in rows])


def _continue_numbering(new: Database) -> None:
    """The analysis would skip new readings that took the numbers of lost ones."""
    query = """SELECT max(id) FROM (SELECT max(id) AS id FROM journal UNION SELECT max(id) FROM excerpts
               UNION SELECT max(journal_id) FROM latest UNION SELECT 0)"""
    with new.transaction():
        new.execute("DELETE FROM sqlite_sequence WHERE name = 'journal'")
        new.execute(f"INSERT INTO sqlite_sequence VALUES ('journal', ({query}))")
