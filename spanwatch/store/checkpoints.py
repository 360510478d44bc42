"""Each monitor's state at the end of some recent windows."""

import logging

from spanwatch import archive
from spanwatch.errors import InputError
from spanwatch.monitor.state import MonitorState
from spanwatch.store.database import Database

log = logging.getLogger(__name__)

FEWEST = 10  # enough to go back as far as the detector remembers
BUDGET_BYTES = 32_000_000  # for one structure, which is a week's for five sensors


class Checkpoints:
    def __init__(self, db: Database, structure_name: str) -> None:
        self._db, self._name = db, structure_name

    def save(self, state: MonitorState) -> None:
        """Those of later times go, since they come from a course that the monitor has left."""
        own = "FROM checkpoints WHERE structure = :name"
        values = {"name": self._name, "time": state.time_ns, "state": (packed := archive.encode(state))}
        with self._db.transaction():
            self._db.execute(f"DELETE {own} AND time_ns >= :time", values)
            self._db.execute("INSERT INTO checkpoints VALUES (:name, :time, :state)", values)
            count = max(FEWEST, BUDGET_BYTES // len(packed))
            oldest_kept = f"SELECT time_ns {own} ORDER BY time_ns DESC LIMIT 1 OFFSET {count - 1}"
            self._db.execute(f"DELETE {own} AND time_ns < ({oldest_kept})", values)

    def at(self, time_ns: int) -> MonitorState | None:
        """The last that is no later, and can be read."""
        query = "SELECT time_ns FROM checkpoints WHERE structure = ? AND time_ns <= ? ORDER BY time_ns DESC"
        for [at_ns] in self._db.execute(query, (self._name, time_ns)).fetchall():
            query = "SELECT state FROM checkpoints WHERE structure = ? AND time_ns = ?"
            [packed] = self._db.execute(query, (self._name, at_ns)).fetchone()
            try:
                return archive.decode(packed, MonitorState, f"a checkpoint of {self._name}")
            except InputError as error:
                log.warning("%s", error)
        return None
