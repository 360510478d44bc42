"""Opening the SQLite database, and writing to it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from msgspec import msgpack

from spanwatch.errors import InputError

FORMAT = 1
FILE_NAME = "spanwatch.db"

pack = msgpack.Encoder(enc_hook=lambda number: number.item()).encode  # the hook takes NumPy's numbers


def connect(state_dir: str | Path) -> sqlite3.Connection:
    path = Path(state_dir) / FILE_NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA synchronous = FULL")  # a commit must outlive a power cut, since it is acknowledged
    [version] = db.execute("PRAGMA user_version").fetchone()
    if version == 0:
        db.execute("PRAGMA journal_mode = WAL")
        schema = files(__package__).joinpath("schema.sql").read_text("utf-8")
        db.executescript(f"BEGIN IMMEDIATE; {schema} COMMIT;")
    elif version != FORMAT:
        db.close()
        raise InputError(f"{path} has format {version}, and this Spanwatch reads {FORMAT}; upgrade Spanwatch")
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """All or nothing, with the write lock held from the start so that what is read stays true."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def expire(db: sqlite3.Connection, table: str, column: str, before_s: float) -> int:
    """Delete some of a table's oldest rows, few enough not to hold up the intake. Returns how many."""
    oldest = f"SELECT rowid FROM {table} ORDER BY rowid LIMIT 2000"
    return db.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest}) AND {column} < ?", (before_s,)).rowcount
