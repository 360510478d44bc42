"""Keeps the database within its time and its room, and raises the alerts about the daemon itself."""

import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from threading import Event

from spanwatch.alerts.policy import Observation
from spanwatch.config import Config
from spanwatch.finding import Cause, Finding
from spanwatch.outputs.health import Health
from spanwatch.outputs.influx import Influx
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.outage import Outage
from spanwatch.samples import DAY_S
from spanwatch.store.database import corruption
from spanwatch.store.disk import is_write_failure
from spanwatch.store.salvage import is_marked_damaged
from spanwatch.store.store import Store
from spanwatch.wording import duration, listed

log = logging.getLogger(__name__)

ROUND_S = 30.0
FILL = 0.9  # of the room; the rest is for what arrives between rounds
LOG_S = 3600.0  # between reports of what has been deleted
SHORT_SHARE = 0.5  # of retention.samples_days, below which people are told
BEHIND_S = 600.0  # for which a point may wait for InfluxDB, which outlasts a restart of the server

UNWRITABLE = Finding(
    Cause.DISK_FULL,
    "disk",
    "critical",
    "the disk takes no more writes: samples wait at the broker, and there are no verdicts",
)
FULL = Finding(
    Cause.DISK_FULL,
    "disk",
    "warning",
    "the disk is full, so the oldest samples and results are deleted early",
)
OVER_BUDGET = Finding(
    Cause.DISK_FULL,
    "disk",
    "warning",
    "retention.disk_gb_per_structure is used up, so results are deleted early",
)


class Housekeeping:
    def __init__(
        self,
        config: Config,
        store: Store,
        metrics: Metrics,
        health: Health,
        outage: Outage,
        news: Sequence[Finding] = (),
    ) -> None:
        """`config` holds every structure that is recorded. `news` is to be raised once the disk takes it."""
        self._retention, self._store, self._metrics = config.retention, store, metrics
        self._health, self._disk, self._outage, self._news = health, health.disk, outage, list(news)
        self._budget_bytes = config.retention.disk_gb_per_structure * 1e9 * len(config.structures)
        self._state_dir = config.state_dir
        self._unanalysed = [each.name for each in config.structures if each.name not in health.overdue_at]
        self._deleted: Counter[tuple[str, str]] = Counter()  # since the last report, by table and cause
        self._log_due = 0.0
        self._is_shedding_samples = False
        self._has_influxdb = config.influxdb is not None
        self._expired_results = 0  # that were waiting for InfluxDB
        self._told_lost: Finding | None = None

    def run(self, stop: Event) -> None:
        due = 0.0
        while not stop.is_set():
            if is_marked_damaged(self._state_dir):
                raise corruption("another reader has found damage")
            if self._disk.failed.is_set() or self._outage.is_on or time.monotonic() >= due:
                self._disk.failed.clear()
                due = time.monotonic() + ROUND_S
                self.round(stop)
            stop.wait(1)

    def round(self, stop: Event) -> None:
        self._disk.trim()
        try:
            troubles = [self._make_room(stop), self._short_retention(), self._not_analysed()]
            lost = self._lost_points()
            self._report([*troubles, self._influxdb_behind(), lost if lost != self._told_lost else None])
            self._told_lost = lost
            if not self._disk.is_awaited:
                self._outage.end(self._store.alerts)
            while self._news:
                self._store.alerts.raise_once(None, self._news[0], time.time_ns())
                del self._news[0]
        except sqlite3.OperationalError as error:
            if not is_write_failure(error):
                raise
        if self._disk.blocked:
            self._outage.tell(UNWRITABLE)

    def _make_room(self, stop: Event) -> Finding | None:
        """Returns the trouble, if there is any. To give up old samples for the budget's sake is none."""
        space, free_bytes = self._store.space, self._disk.free_bytes()
        room_bytes = min(self._budget_bytes, space.file_bytes() + free_bytes, space.most_bytes())
        shed: Counter[str] = Counter()
        while not stop.is_set() and (expired := space.expire(self._retention, self._store.clock())):
            self._count(expired, "age", stop)
        while not stop.is_set() and (deleted := space.shed(FILL * room_bytes)):
            self._count(deleted, "room", stop)
            shed += deleted
        self._is_shedding_samples |= "journal" in shed and room_bytes == self._budget_bytes
        self._metrics.store_bytes.set(space.used_bytes())
        self._log_deletions()
        if not free_bytes or (shed and room_bytes < self._budget_bytes):
            return FULL
        return OVER_BUDGET if set(shed) - {"journal"} else None

    def _short_retention(self) -> Finding | None:
        now_s, wanted_s = self._store.clock(), self._retention.samples_days * DAY_S
        kept_s = now_s - (self._store.space.oldest_sample_s() or now_s)
        if not self._is_shedding_samples or kept_s >= SHORT_SHARE * wanted_s:
            return None
        summary = (
            f"the disk budget holds {duration(kept_s)} of samples, and {duration(wanted_s)} are asked for"
        )
        return Finding(Cause.RETENTION_SHORT, "retention", "warning", summary)

    def _not_analysed(self) -> Finding | None:
        summary = (
            f"the samples of {listed(self._unanalysed)} are recorded, but this run does not analyse them"
        )
        return Finding(Cause.NOT_ANALYSED, "structures", "warning", summary) if self._unanalysed else None

    def _influxdb_behind(self) -> Finding | None:
        if (
            not self._has_influxdb
            or (waited_s := self._store.outbox.waited_s(Influx.address.key, self._store.clock())) < BEHIND_S
        ):
            return None
        summary = (
            f"results have waited {duration(waited_s)} for InfluxDB, so the dashboards are out of date; "
            f"they are kept for up to {duration(self._retention.results_days * DAY_S)}"
        )
        return Finding(Cause.INFLUXDB_FAILING, "influxdb", "warning", summary)

    def _lost_points(self) -> Finding | None:
        [rejected] = self._metrics.rejected_points.collect()
        counts = {
            "result(s) expired before InfluxDB took them": self._expired_results,
            "point(s) were refused by InfluxDB": round(rejected.samples[0].value),
        }
        lost = " and ".join(f"{count} {what}" for what, count in counts.items() if count)
        summary = f"since the daemon started, {lost}"
        return Finding(Cause.POINTS_LOST, "influxdb", "warning", summary) if lost else None

    def _count(self, rows: Counter[str], cause: str, stop: Event) -> None:
        self._expired_results += rows["outbox"] * self._has_influxdb
        for table, count in rows.items():
            self._metrics.deleted.labels(table, cause).inc(count)
            self._deleted[table, cause] += count
        stop.wait(0.01)  # lets the intake have the write lock

    def _log_deletions(self) -> None:
        if self._deleted and time.monotonic() >= self._log_due:
            parts = (f"{count} of {table} for {cause}" for (table, cause), count in self._deleted.items())
            log.info("deleted rows: %s", ", ".join(parts))
            self._deleted, self._log_due = Counter(), time.monotonic() + LOG_S

    def _report(self, troubles: Sequence[Finding | None]) -> None:
        findings = [*filter(None, troubles), *self._health.failing_recipients()]
        for alert, _, news in self._store.alerts.review(Observation(None, time.time_ns(), findings)):
            if news:
                log.warning("alert %d: %s", alert.id, alert.finding.summary)
