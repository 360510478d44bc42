"""Keeps the database within its time and its room, and raises the alarm when the disk is full."""

import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from threading import Event

from spanwatch.alerts.policy import DAEMON, DISK, Alert, Notice
from spanwatch.config import Config
from spanwatch.monitor.assessment import Assessment, Finding
from spanwatch.outputs.delivery import Undelivered
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.notify import Recipient
from spanwatch.store.disk import Disk, is_write_failure
from spanwatch.store.store import Store

log = logging.getLogger(__name__)

ROUND_S = 30.0
REPEAT_S = 6 * 3600
FILL = 0.9  # of the room; the rest is for what arrives between rounds
UNWRITABLE = "the disk takes no more writes: samples wait at the broker, and there are no verdicts"
SHORT = "the disk is full, so the oldest samples and results are deleted before their time"
OVER_BUDGET = (
    "retention.disk_gb_per_structure is used up, so the oldest results are deleted before their time"
)


class Housekeeping:
    def __init__(
        self, config: Config, store: Store, metrics: Metrics, disk: Disk, recipients: Sequence[Recipient]
    ) -> None:
        self._retention, self._store, self._metrics, self._disk = config.retention, store, metrics, disk
        self._budget_bytes = config.retention.disk_gb_per_structure * 1e9 * len(config.structures)
        self._recipients = recipients
        self._told: dict[str, float] = {}  # when each recipient last heard that nothing can be written

    def run(self, stop: Event) -> None:
        due = 0.0
        while not stop.is_set():
            if self._disk.failed.is_set() or time.monotonic() >= due:
                self._disk.failed.clear()
                due = time.monotonic() + ROUND_S
                self.round(stop)
            stop.wait(1)

    def round(self, stop: Event) -> None:
        self._disk.trim()
        try:
            self._record(self._make_room(stop))
        except sqlite3.OperationalError as error:
            if not is_write_failure(error):
                raise
        if self._disk.blocked:
            self._tell_directly()

    def _make_room(self, stop: Event) -> str | None:
        """Returns the trouble, if there is any. To give up old samples for the budget's sake is none."""
        space, free_bytes = self._store.space, self._disk.free_bytes()
        room_bytes = min(self._budget_bytes, space.file_bytes() + free_bytes)
        shed: Counter[str] = Counter()
        while not stop.is_set() and (expired := space.expire(self._retention, time.time())):
            self._count(expired, "age", stop)
        while not stop.is_set() and (deleted := space.shed(FILL * room_bytes)):
            self._count(deleted, "room", stop)
            shed += deleted
        self._metrics.store_bytes.set(space.used_bytes())
        if self._disk.blocked:
            return UNWRITABLE
        if not free_bytes or (shed and room_bytes < self._budget_bytes):
            return SHORT
        return OVER_BUDGET if set(shed) - {"journal"} else None

    def _count(self, rows: Counter[str], cause: str, stop: Event) -> None:
        for table, count in rows.items():
            self._metrics.deleted.labels(table, cause).inc(count)
        stop.wait(0.01)  # lets the intake have the write lock

    def _record(self, trouble: str | None) -> None:
        findings = (_finding(trouble),) if trouble else ()
        state = Assessment(DAEMON.name, time.time_ns(), "inconclusive", findings=findings)
        for notice in self._store.review(DAEMON, state):
            log.warning("alert %d: %s", notice.alert.id, trouble)

    def _tell_directly(self) -> None:
        """The outbox is on the disk too."""
        now_ns = time.time_ns()
        notice = Notice(Alert(None, DAEMON.name, _finding(UNWRITABLE), now_ns, now_ns), "opened")
        for recipient in self._recipients:
            if time.monotonic() - self._told.get(recipient.name, -REPEAT_S) >= REPEAT_S:
                with suppress(Undelivered):
                    recipient.send([notice])
                    self._told[recipient.name] = time.monotonic()


def _finding(trouble: str) -> Finding:
    return Finding("silence", DISK, "critical" if trouble == UNWRITABLE else "warning", trouble)
