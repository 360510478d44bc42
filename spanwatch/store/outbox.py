"""What is yet to leave the machine. An item is queued in the transaction that makes it, so none is lost."""

import sqlite3
import time
from collections.abc import Iterable, Mapping

from msgspec import msgpack

from spanwatch.alerts.policy import Alert, Notice
from spanwatch.monitor.assessment import Assessment
from spanwatch.store.database import pack, transaction

Item = Assessment | Alert | Notice
KINDS: dict[str, type[Item]] = {"Assessment": Assessment, "Alert": Alert, "Notice": Notice}


class Outbox:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def route(self, destinations: Mapping[str, Iterable[type[Item]]]) -> None:
        """Say which kinds of item each destination takes from now on."""
        routes = [(kind.__name__, name) for name, kinds in destinations.items() for kind in kinds]
        if set(routes) == set(self._db.execute("SELECT * FROM routes")):
            return  # without a write, so that the daemon can start on a full disk
        with transaction(self._db):
            self._db.execute("DELETE FROM routes")
            self._db.executemany("INSERT INTO routes VALUES (?, ?)", routes)

    def put(self, item: Item) -> None:
        query = "INSERT INTO outbox SELECT NULL, ?, destination, kind, ? FROM routes WHERE kind = ?"
        self._db.execute(query, (time.time(), pack(item), type(item).__name__))

    def peek(self, destination: str, limit: int) -> dict[int, Item]:
        """The oldest items, by id."""
        query = "SELECT id, kind, item FROM outbox WHERE destination = ? ORDER BY id LIMIT ?"
        rows = self._db.execute(query, (destination, limit))
        return {id: msgpack.decode(item, type=KINDS[kind]) for id, kind, item in rows}

    def remove(self, ids: Iterable[int]) -> None:
        with transaction(self._db):
            self._db.executemany("DELETE FROM outbox WHERE id = ?", [(id,) for id in ids])

    def backlog(self) -> dict[str, int]:
        """How many items wait, for each present destination."""
        query = """SELECT destination, count(id) FROM (SELECT DISTINCT destination FROM routes)
                   LEFT JOIN outbox USING (destination) GROUP BY destination"""
        return dict(self._db.execute(query))
