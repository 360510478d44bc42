"""The source of truth: journal, results, alerts and outbox, in one SQLite database."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec import msgpack
from msgspec.structs import replace

from spanwatch.config import Retention, Structure
from spanwatch.errors import InputError
from spanwatch.monitor.alerts import Alert, Notice, review
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import NS, Stream
from spanwatch.store.database import connect, expire, pack, transaction
from spanwatch.store.journal import Journal
from spanwatch.store.outbox import Outbox

DAY_S = 86_400


@dataclass(frozen=True)
class Latest:
    """A structure's last verdict, and where the daemon then stood."""

    journal_id: int
    stream_ns: int | None
    recorded_s: float
    assessment: Assessment


class Store:
    """One connection, for one thread at a time. Any number may be open, from any process."""

    def __init__(self, state_dir: str | Path) -> None:
        self._db = connect(state_dir)
        self.journal = Journal(self._db)
        self.outbox = Outbox(self._db)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @property
    def client_id(self) -> str:
        """The name under which the broker keeps messages while the daemon is away."""
        return str(self._db.execute("SELECT client_id FROM identity").fetchone()[0])

    def stream(self, structure_name: str, from_ns: int, to_ns: int) -> Stream:
        return Stream("the journal", True, lambda: self.journal.between(structure_name, from_ns, to_ns))

    def record(
        self, structure: Structure, assessments: Sequence[Assessment], journal_id: int, stream_ns: int | None
    ) -> list[Notice]:
        """Keep the verdicts, bring the alerts up to date and queue both for delivery, all or nothing."""
        notices = []
        now = time.time()
        with transaction(self._db):
            for assessment in assessments:
                row = (structure.name, assessment.time_ns, now, pack(assessment))
                self._db.execute("REPLACE INTO results VALUES (?, ?, ?, ?)", row)
                self.outbox.put(assessment)
                notices += self._review(structure, assessment)
            latest = (structure.name, journal_id, stream_ns, now, pack(assessments[-1]))
            self._db.execute("REPLACE INTO latest VALUES (?, ?, ?, ?, ?)", latest)
        return notices

    def latest(self, structure_name: str) -> Latest | None:
        query = "SELECT journal_id, stream_ns, recorded_s, assessment FROM latest WHERE structure = ?"
        row = self._db.execute(query, (structure_name,)).fetchone()
        return Latest(row[0], row[1], row[2], msgpack.decode(row[3], type=Assessment)) if row else None

    def history(self, structure_name: str, from_ns: int, to_ns: int, points: int) -> list[Assessment]:
        """At most `points` results, spread evenly over the part of the period that has any."""
        query = """SELECT assessment FROM results
                   WHERE structure = ? AND time_ns BETWEEN ? AND ? ORDER BY time_ns LIMIT 1"""
        found: list[Assessment] = []
        while row := self._db.execute(query, (structure_name, from_ns, to_ns)).fetchone():
            found.append(msgpack.decode(row[0], type=Assessment))
            remaining = max(points - len(found), 1)
            from_ns = found[-1].time_ns + max((to_ns - found[-1].time_ns) // remaining, 1)
        return found

    def alerts(self, structure_name: str) -> list[Alert]:
        """Open and closed, oldest first."""
        return self._alerts("structure = ?", structure_name)

    def close_alert(self, alert_id: int, reason: str) -> Alert:
        with transaction(self._db):
            found = self._alerts("id = ?", alert_id)
            if not found or found[0].closed_ns is not None:
                raise InputError(f"there is no open alert {alert_id}; `spanwatch alerts` lists them")
            closed_ns = max(time.time_ns(), found[0].seen_ns)
            alert = self._save(replace(found[0], closed_ns=closed_ns, close_reason=reason))
            self.outbox.put(alert)
        return alert

    def expire(self, retention: Retention, now_s: float) -> dict[str, int]:
        """Delete some of what is past its time. Returns the number of rows by table."""
        samples_s, results_s = now_s - retention.samples_days * DAY_S, now_s - retention.results_days * DAY_S
        return {
            "journal": expire(self._db, "journal", "received_s", samples_s),
            "results": expire(self._db, "results", "recorded_s", results_s),
            "outbox": expire(self._db, "outbox", "queued_s", results_s),
        }

    def _review(self, structure: Structure, assessment: Assessment) -> list[Notice]:
        since_ns = assessment.time_ns - round(structure.window_s * NS)
        recent = self._alerts(
            "structure = ? AND (closed_ns IS NULL OR seen_ns > ?)", structure.name, since_ns
        )
        notices = []
        for change, news in review(structure, recent, assessment):
            alert = self._save(change)
            if news:
                notices.append(Notice(alert, news))
                self.outbox.put(notices[-1])
            if news or alert.closed_ns == assessment.time_ns:
                self.outbox.put(alert)
        return notices

    def _alerts(self, condition: str, *values: object) -> list[Alert]:
        rows = self._db.execute(f"SELECT id, alert FROM alerts WHERE {condition} ORDER BY id", values)
        return [replace(msgpack.decode(alert, type=Alert), id=id) for id, alert in rows]

    def _save(self, alert: Alert) -> Alert:
        row = (alert.id, alert.structure, alert.seen_ns, alert.closed_ns, pack(alert))
        return replace(
            alert, id=self._db.execute("REPLACE INTO alerts VALUES (?, ?, ?, ?, ?)", row).lastrowid
        )
