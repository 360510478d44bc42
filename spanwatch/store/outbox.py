"""What is yet to leave the machine. An item is queued in the transaction that makes it, so none is lost."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from spanwatch.alerts.alert import Alert, Notice
from spanwatch.monitor.assessment import Assessment
from spanwatch.store.database import Database, pack, unpack

Item = Assessment | Alert | Notice
KINDS: dict[str, type[Item]] = {"Assessment": Assessment, "Alert": Alert, "Notice": Notice}


class Address(NamedTuple):
    """A destination, and the kinds of item that it takes."""

    key: str  # stays the same wherever the destination stands in the config
    name: str  # for people
    kinds: Sequence[type[Item]]
    wants: Callable[[Notice], bool] = lambda _: True


class Outbox:
    def __init__(self, db: Database, clock: Callable[[], float]) -> None:
        self._db, self._clock = db, clock

    def route(self, addresses: Sequence[Address]) -> list[Notice]:
        """Say which destinations there are from now on.

        A notice that waits for a recipient who is gone goes to the new recipients who want it, since a
        mistyped URL may have been mended. If only others are left, it is taken out and returned.
        """
        routes = {(kind.__name__, each.key, each.name) for each in addresses for kind in each.kinds}
        before = set(self._db.execute("SELECT * FROM routes"))
        if routes == before:
            return []  # without a write, so that the daemon can start on a full disk
        people, known = [each for each in addresses if Notice in each.kinds], {key for _, key, _ in before}
        with self._db.transaction():
            self._db.execute("DELETE FROM routes")
            self._db.executemany("INSERT INTO routes VALUES (?, ?, ?)", routes)
            renamed = [(each.key, each.name) for each in people]  # format 1 knew them by their names
            self._db.executemany("UPDATE outbox SET destination = ? WHERE destination = ?", renamed)
            newcomers = [each for each in people if not known & {each.key, each.name}]
            return self._bequeath(newcomers) if people else []

    def _bequeath(self, newcomers: Sequence[Address]) -> list[Notice]:
        """Returns the notices that find no heir."""
        orphans = "FROM outbox WHERE kind = 'Notice' AND destination NOT IN (SELECT destination FROM routes)"
        items = dict.fromkeys(item for [item] in self._db.execute(f"SELECT item {orphans} ORDER BY id"))
        self._db.execute(f"DELETE {orphans}")
        stranded = []
        for item in items:
            notice = unpack(item, Notice)
            rows = [(self._clock(), each.key, item) for each in newcomers if each.wants(notice)]
            self._db.executemany("INSERT INTO outbox VALUES (NULL, ?, ?, 'Notice', ?, '[]')", rows)
            if not rows:
                stranded.append(notice)
        return stranded

    def has_recipients(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM routes WHERE kind = 'Notice'").fetchone())

    def put(self, item: Item, packed: bytes | None = None) -> None:
        query = "INSERT INTO outbox SELECT NULL, ?, destination, kind, ?, '[]' FROM routes WHERE kind = ?"
        with self._db.transaction():
            self._db.execute(query, (self._clock(), packed or pack(item), type(item).__name__))

    def peek(self, destination: str, limit: int, after_id: int = 0) -> dict[int, Item]:
        """The oldest items, by id."""
        query = "SELECT id, kind, item FROM outbox WHERE destination = ? AND id > ? ORDER BY id LIMIT ?"
        rows = self._db.execute(query, (destination, after_id, limit)).fetchall()
        return {id: unpack(item, KINDS[kind]) for id, kind, item in rows}

    def served(self, item_id: int) -> set[str]:
        """Those of its destination's targets that already have an item."""
        [text] = self._db.execute("SELECT served FROM outbox WHERE id = ?", (item_id,)).fetchone()
        return unpack(text, set[str], msgspec.json.decode)

    def mark_served(self, item_id: int, targets: Iterable[str]) -> None:
        with self._db.transaction():
            self._db.execute(
                "UPDATE outbox SET served = ? WHERE id = ?", (json.dumps(sorted(targets)), item_id)
            )

    def remove(self, ids: Iterable[int]) -> None:
        with self._db.transaction():
            self._db.executemany("DELETE FROM outbox WHERE id = ?", [(id,) for id in ids])

    def waited_s(self, destination: str, now_s: float) -> float:
        """For how long its oldest item has."""
        query = "SELECT queued_s FROM outbox WHERE destination = ? ORDER BY id LIMIT 1"
        return max((now_s - each for [each] in self._db.execute(query, (destination,))), default=0.0)

    def backlog(self) -> dict[str, int]:
        """How many items wait for each present destination, by its name."""
        query = """SELECT name, count(id) FROM (SELECT DISTINCT destination, name FROM routes)
                   LEFT JOIN outbox USING (destination) GROUP BY name"""
        return dict(self._db.execute(query))
