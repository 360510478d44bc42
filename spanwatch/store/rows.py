"""Reads the rows of a database that may be damaged, in its pages or inside its values."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import msgspec

from spanwatch.alerts.alert import Alert, Step
from spanwatch.monitor.assessment import Assessment
from spanwatch.store import pieces
from spanwatch.store.database import is_corruption, unpack
from spanwatch.store.outbox import KINDS
from spanwatch.store.windows import KeptWindow

BATCH, BATCH_BYTES = 1000, 2**18
LAST_ROWID = 2**62

Row = dict[str, Any]  # by column, with its `rowid`


def is_sound(table: str, row: Row, typed: bool = True) -> bool:
    """Whether its values can be read. Those of an older format are not `typed` as they are now.

    A checkpoint always passes, since the analysis can do without one.
    """

    def read(column: str, kind: type) -> None:
        unpack(row[column], kind if typed else dict)

    try:
        match table:
            case "journal" | "excerpts":
                columns: Row = {"quantity": "acceleration"} | row  # format 1 had no quantity
                pieces.Row(**{name: columns.get(name) for name in pieces.Row._fields}).entries()  # type: ignore[arg-type]
            case "results" | "hourly_results" | "latest":
                read("assessment", Assessment)
            case "windows":
                unpack(row["modes"], KeptWindow)
            case "peaks":
                unpack(row["peaks"], dict[str, bytes])
            case "alerts":
                read("alert", Alert)
            case "history":
                read("step", Step)
            case "outbox":
                read("item", KINDS[row["kind"]])
                unpack(row.get("served", "[]"), set[str], msgspec.json.decode)
            case "notes":
                unpack(row["value"], object, msgspec.json.decode)
    except sqlite3.DatabaseError, KeyError:
        return False
    return True


def newest_first(db: sqlite3.Connection, table: str) -> Iterator[list[Row]]:
    """Batches of all the rows that can be reached. An empty one stands for a stretch that cannot."""
    last = LAST_ROWID
    while last > 0 and (rows := _batch(db, table, last)) != []:
        yield rows or []
        last = min(rows[-1]["rowid"], last) - 1 if rows else _below_the_damage(db, table, last)


def _below_the_damage(db: sqlite3.Connection, table: str, bad: int) -> int:
    """Looks ever further down for a number from which rows can be read, and then closes in on the damage."""
    good, stride = bad - 1, 1
    while good > 0 and _batch(db, table, good, 1) is None:
        bad, good, stride = good, max(good - stride, good // 2), 2 * stride
    while (middle := (good + bad) // 2) > good:
        good, bad = (good, middle) if _batch(db, table, middle, 1) is None else (middle, bad)
    return good


def _batch(db: sqlite3.Connection, table: str, last: int, limit: int = BATCH) -> list[Row] | None:
    """Rows from a number down, as far as they can be read. None if not even the first can."""
    query = f"SELECT rowid AS rowid, * FROM {table} WHERE rowid <= ? ORDER BY rowid DESC LIMIT {limit}"
    rows: list[Row] = []
    size = 0
    try:
        with closing(db.execute(query, (last,))) as cursor:
            columns = [name for name, *_ in cursor.description]
            while size < BATCH_BYTES and (values := cursor.fetchone()):
                rows.append(dict(zip(columns, values, strict=True)))
                size += sum(len(value) for value in values if isinstance(value, bytes))
    except sqlite3.DatabaseError as error:
        # A table that is gone gives the plain error, and text that is not UTF-8 gives none of SQLite's.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
        if code != sqlite3.SQLITE_ERROR and not is_corruption(error):
            raise
        return rows or (_batch(db, table, last, 1) if limit > 1 else None)  # a cursor reads one row ahead
    return rows
