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


def connect(state_dir: str | Path, durable: bool) -> sqlite3.Connection:
    path = Path(state_dir) / FILE_NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
    db.execute("PRAGMA secure_delete = OFF")  # it would write everything once more
    db.execute("PRAGMA wal_autocheckpoint = 4000")
    [version] = db.execute("PRAGMA user_version").fetchone()
    if version == 0:
        db.execute("PRAGMA page_size = 1024")  # each commit writes whole pages, and most commits are small
        db.execute("PRAGMA journal_mode = WAL")
        schema = files(__package__).joinpath("schema.sql").read_text("utf-8")
        db.executescript(f"BEGIN IMMEDIATE; {schema} COMMIT;")
    elif version != FORMAT:
        db.close()
        raise InputError(f"{path} has format {version}, and this Spanwatch reads {FORMAT}; upgrade Spanwatch")
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """All or nothing, with the write lock held throughout so that what is read stays true. It may nest."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield
