"""The source of truth: journal, results, alerts and outbox, in one SQLite database."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import msgpack
from msgspec.structs import replace

from spanwatch.alerts.policy import DAEMON, SELF_CLEARING, Alert, Notice, review
from spanwatch.config import Structure
from spanwatch.errors import InputError
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import NS, Stream
from spanwatch.store.database import connect, pack, transaction
from spanwatch.store.journal import Journal
from spanwatch.store.outbox import Outbox
from spanwatch.store.results import Results
from spanwatch.store.retention import Space

UPKEEP_EXCERPT_S = 120  # on each side of an alert about the sensors; the others keep a window


@dataclass(frozen=True)
class Latest:
    """A structure's last verdict, and where the daemon then stood."""

    journal_id: int
    stream_ns: int | None
    recorded_s: float
    assessment: Assessment


class Checkpoint(NamedTuple):
    journal_id: int
    state: bytes


class Period(NamedTuple):
    """A time whose samples are kept for long."""

    from_ns: int
    to_ns: int
    alert_id: int | None  # None for strong motion


class Store:
    """One connection, for one thread at a time. Any number may be open, from any process.

    Unless it is `durable`, a power cut may undo its last commits: fit for what the journal can give again.
    """

    def __init__(self, state_dir: str | Path, durable: bool = True) -> None:
        self._db = connect(state_dir, durable)
        self.space = Space(self._db)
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

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self._db)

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
                row = (structure.name, assessment.time_ns, assessment.state, now, pack(assessment))
                self._db.execute("REPLACE INTO results VALUES (?, ?, ?, ?, ?)", row)
                self.outbox.put(assessment)
                notices += self.review(structure, assessment)
                if any(finding.kind == "event" for finding in assessment.findings):
                    self._keep_samples(structure.name, assessment.time_ns, structure.window_s, None)
            latest = (structure.name, journal_id, stream_ns, now, pack(assessments[-1]))
            self._db.execute("REPLACE INTO latest VALUES (?, ?, ?, ?, ?)", latest)
        return notices

    def latest(self, structure_name: str) -> Latest | None:
        query = "SELECT journal_id, stream_ns, recorded_s, assessment FROM latest WHERE structure = ?"
        row = self._db.execute(query, (structure_name,)).fetchone()
        return Latest(row[0], row[1], row[2], msgpack.decode(row[3], type=Assessment)) if row else None

    def results(self, structure_name: str, from_ns: int, to_ns: int) -> Results:
        return Results(self._db, structure_name, from_ns, to_ns)

    def alerts(self, structure_name: str) -> list[Alert]:
        """Open and closed, oldest first."""
        return self._alerts("structure = ?", structure_name)

    def open_alerts(self, structure_name: str) -> list[Alert]:
        return self._alerts("structure = ? AND closed_ns IS NULL", structure_name)

    def evidence(self, alert: Alert) -> Assessment | None:
        """The last verdict that bore the alert out."""
        return self.results(alert.structure, alert.seen_ns, alert.seen_ns).first()

    def close_alert(self, alert_id: int, reason: str) -> Alert:
        with transaction(self._db):
            alert = self._open_alert(alert_id)
            closed_ns = max(time.time_ns(), alert.seen_ns)
            alert = self.save_alert(replace(alert, closed_ns=closed_ns, close_reason=reason))
            self.outbox.put(alert)
        return alert

    def acknowledge_alert(self, alert_id: int, note: str | None) -> Alert:
        with transaction(self._db):
            alert = self._open_alert(alert_id)
            return self.save_alert(replace(alert, acknowledged_ns=time.time_ns(), note=note or alert.note))

    def silence_alert(self, alert_id: int, seconds: float, note: str | None) -> Alert:
        """For no time at all, it ends a silence."""
        with transaction(self._db):
            alert = self._open_alert(alert_id)
            until_ns = time.time_ns() + round(seconds * NS) if seconds else None
            return self.save_alert(replace(alert, silenced_until_ns=until_ns, note=note or alert.note))

    def save_alert(self, alert: Alert) -> Alert:
        row = (alert.id, alert.structure, alert.seen_ns, alert.closed_ns, pack(alert))
        return replace(
            alert, id=self._db.execute("REPLACE INTO alerts VALUES (?, ?, ?, ?, ?)", row).lastrowid
        )

    def periods(self, structure_name: str) -> list[Period]:
        query = "SELECT from_ns, to_ns, alert_id FROM periods WHERE structure = ? ORDER BY from_ns"
        return [Period(*row) for row in self._db.execute(query, (structure_name,))]

    def checkpoint(self, structure_name: str, signature: str) -> Checkpoint | None:
        query = "SELECT journal_id, state FROM checkpoints WHERE structure = ? AND signature = ?"
        row = self._db.execute(query, (structure_name, signature)).fetchone()
        return Checkpoint(*row) if row else None

    def save_checkpoint(self, structure_name: str, signature: str, journal_id: int, state: bytes) -> None:
        row = (structure_name, signature, journal_id, state)
        self._db.execute("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", row)

    def review(self, structure: Structure, assessment: Assessment) -> list[Notice]:
        """Bring the alerts up to date with the findings, and queue what has changed."""
        since_ns = assessment.time_ns - round(structure.window_s * NS)
        notices = []
        with transaction(self._db):
            recent = self._alerts(
                "structure = ? AND (closed_ns IS NULL OR seen_ns > ?)", structure.name, since_ns
            )
            for change, news in review(structure, recent, assessment):
                alert = self.save_alert(change)
                if news:
                    notices.append(Notice(alert, news, assessment))
                    self.outbox.put(notices[-1])
                if news or alert.closed_ns == assessment.time_ns:
                    self.outbox.put(alert)
                if (news or change.id is None) and structure is not DAEMON:
                    around_s = UPKEEP_EXCERPT_S if alert.kind in SELF_CLEARING else structure.window_s
                    self._keep_samples(structure.name, assessment.time_ns, around_s, alert.id)
        return notices

    def _keep_samples(self, structure_name: str, time_ns: int, around_s: float, alert_id: int | None) -> None:
        row = (structure_name, time_ns - round(around_s * NS), time_ns + round(around_s * NS), alert_id)
        self._db.execute("INSERT OR IGNORE INTO periods VALUES (?, ?, ?, ?)", row)

    def _alerts(self, condition: str, *values: object) -> list[Alert]:
        rows = self._db.execute(f"SELECT id, alert FROM alerts WHERE {condition} ORDER BY id", values)
        return [replace(msgpack.decode(alert, type=Alert), id=id) for id, alert in rows]

    def _open_alert(self, alert_id: int) -> Alert:
        if 0 < alert_id < 2**63 and (found := self._alerts("id = ? AND closed_ns IS NULL", alert_id)):
            return found[0]
        raise InputError(f"there is no open alert {alert_id}; `spanwatch alerts` lists them")
