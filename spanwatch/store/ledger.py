"""The alerts and their history. Each change is queued for delivery in the transaction that makes it."""

import logging
import time
from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from spanwatch.alerts.alert import Alert, Notice, Step
from spanwatch.alerts.policy import Observation, Update, key_of, review
from spanwatch.alerts.reminders import Reminders
from spanwatch.errors import InputError
from spanwatch.finding import Finding
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import NS
from spanwatch.store import spare
from spanwatch.store.database import Database, pack, unpack
from spanwatch.store.outbox import Outbox
from spanwatch.store.results import Results

log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, db: Database, outbox: Outbox) -> None:
        self._db, self._outbox = db, outbox

    def of(self, structure: str | None) -> list[Alert]:
        """A structure's alerts, or with None the daemon's own: open and closed, oldest first."""
        return self._where("structure IS ?", structure)

    def open(self, structure: str | None) -> list[Alert]:
        return self._where("structure IS ? AND closed_ns IS NULL", structure)

    def last_closed(self, structure: str, count: int) -> list[Alert]:
        """The last to have opened of those that are closed, oldest first."""
        closed = "SELECT id FROM alerts WHERE structure = ? AND closed_ns IS NOT NULL"
        return self._where(f"id IN ({closed} ORDER BY id DESC LIMIT ?)", structure, count)

    def closed_count(self, structure: str) -> int:
        query = "SELECT count(closed_ns) FROM alerts WHERE structure = ?"
        return int(self._db.execute(query, (structure,)).fetchone()[0])

    def all_open(self) -> list[Alert]:
        """Those of structures that have left the config too."""
        return self._where("closed_ns IS NULL")

    def get(self, alert_id: int | None) -> Alert | None:
        found = self._where("id = ?", alert_id) if alert_id and 0 < alert_id < 2**63 else []
        return found[0] if found else None

    def history(self, alert: Alert) -> list[Step]:
        rows = self._db.execute("SELECT step FROM history WHERE alert_id = ? ORDER BY id", (alert.id,))
        steps = [unpack(step, Step) for [step] in rows]
        return [replace(step, alert=replace(step.alert, id=alert.id)) for step in steps]

    def as_at(self, structure: str | None, time_ns: int) -> list[Alert]:
        """The alerts as they stood at a past moment."""
        stood = []
        for alert in self.of(structure):
            steps = self.history(alert)
            earlier = [step.alert for step in steps if step.time_ns <= time_ns]
            if len(earlier) == len(steps) and alert.seen_ns <= time_ns:
                stood.append(alert)
            else:
                stood += earlier[-1:]
        return stood

    def evidence(self, alert: Alert) -> Assessment | None:
        """The last verdict that bore the alert out."""
        return Results(self._db, alert.label, alert.seen_ns, alert.seen_ns).first()

    def review(self, seen: Observation, evidence: Assessment | None = None) -> list[Update]:
        """Bring the alerts up to date with what is seen."""
        lately = "structure IS ? AND (closed_ns IS NULL OR seen_ns > ?)"
        with self._db.transaction():
            recent = self._where(lately, seen.structure, seen.time_ns - seen.window_ns)
            return [self._apply(update, seen.time_ns, evidence) for update in review(recent, seen)]

    def raise_once(self, structure: str | None, finding: Finding, time_ns: int) -> None:
        """Open an alert for something that has happened, unless it has had one."""
        with self._db.transaction():
            if all(key_of(alert.finding) != key_of(finding) for alert in self.of(structure)):
                alert = Alert(None, structure, finding, time_ns, time_ns, finding, time_ns)
                alert = self._apply(Update(alert, "opened", "opened"), time_ns, None).alert
                self._db.after_commit.add(
                    partial(log.warning, "alert %d: %s: %s", alert.id, alert.label, finding.summary)
                )

    def remind(self, reminders: Reminders, now_ns: int, steady_s: float) -> None:
        """End the silences whose time has come, and queue the reminders that are due."""
        with self._db.transaction():
            for alert in self.all_open():
                if alert.silenced_until_ns is not None and alert.silenced_until_ns <= now_ns:
                    self._record(Step(now_ns, "silenced", replace(alert, silenced_until_ns=None)))
            for alert in reminders.due(self.all_open(), steady_s):
                self._outbox.put(Notice(alert, "unacknowledged", self.evidence(alert)))

    def close(self, alert_id: int, reason: str, by: str | None = None) -> Alert:
        with self._db.transaction():
            alert, now_ns = self._open_alert(alert_id)
            alert = self._record(
                Step(now_ns, "closed", replace(alert, closed_ns=now_ns, close_reason=reason), by, reason)
            )
            self._outbox.put(alert)
        return alert

    def acknowledge(self, alert_id: int, reason: str | None, by: str | None = None) -> Alert:
        with self._db.transaction():
            alert, now_ns = self._open_alert(alert_id)
            alert = replace(alert, acknowledged_ns=now_ns, note=reason or alert.note, handled_by=by)
            return self._record(Step(now_ns, "acknowledged", alert, by, reason))

    def silence(self, alert_id: int, seconds: float, reason: str | None, by: str | None = None) -> Alert:
        """For no time at all, it ends a silence."""
        with self._db.transaction():
            alert, now_ns = self._open_alert(alert_id)
            until_ns = time.time_ns() + round(seconds * NS) if seconds else None
            alert = replace(alert, silenced_until_ns=until_ns, note=reason or alert.note, handled_by=by)
            return self._record(Step(now_ns, "silenced", alert, by, reason))

    def retell(self, alerts: Iterable[Alert]) -> None:
        """Queue notices of alerts that the recipients may never have heard of."""
        for alert in alerts:
            self._outbox.put(Notice(alert, "opened", self.evidence(alert)))

    def restore(self, histories: Sequence[Sequence[Step]]) -> None:
        """Put back the alerts that the database has lost, or whose histories it has."""
        with self._db.transaction():
            for steps in histories:
                alert = self.get(steps[-1].alert.id)
                if not alert or (alert.is_open and len(self.history(alert)) < len(steps)):
                    self._db.execute("DELETE FROM history WHERE alert_id = ?", (steps[-1].alert.id,))
                    for step in steps:
                        self._record(step)

    def keep_spare(self) -> None:
        spare.write(self._db, [steps for alert in self.all_open() if (steps := self.history(alert))])

    def _apply(self, update: Update, time_ns: int, evidence: Assessment | None) -> Update:
        alert, action, news = update
        if action:
            alert = self._record(Step(time_ns, action, alert, reason=alert.close_reason))
        else:
            alert = self._save(alert)
        if news:
            self._outbox.put(Notice(alert, news, evidence))
        if news or action == "closed":
            self._outbox.put(alert)
        return Update(alert, action, news)

    def _record(self, step: Step) -> Alert:
        alert = self._save(step.alert)
        self._db.execute("INSERT INTO history VALUES (NULL, ?, ?)", (alert.id, pack(step)))
        self._db.after_commit.add(self.keep_spare)
        return alert

    def _save(self, alert: Alert) -> Alert:
        row = (alert.id, alert.structure, alert.seen_ns, alert.closed_ns, pack(alert))
        return replace(
            alert, id=self._db.execute("REPLACE INTO alerts VALUES (?, ?, ?, ?, ?)", row).lastrowid
        )

    def _where(self, condition: str, *values: object) -> list[Alert]:
        rows = self._db.execute(f"SELECT id, alert FROM alerts WHERE {condition} ORDER BY id", values)
        return [replace(unpack(alert, Alert), id=id) for id, alert in rows]

    def _open_alert(self, alert_id: int) -> tuple[Alert, int]:
        """The alert, and the time of a person's action on it, which cannot come before its evidence."""
        alert = self.get(alert_id)
        if alert is None or not alert.is_open:
            raise InputError(f"there is no open alert {alert_id}; `spanwatch alerts` lists them")
        return alert, max(time.time_ns(), alert.seen_ns)
