"""The source of truth: journal, results, alerts and outbox, in one SQLite database."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from spanwatch.alerts.alert import Notice
from spanwatch.alerts.policy import Observation
from spanwatch.alerts.wording import alert_numbers
from spanwatch.config import Structure
from spanwatch.finding import CHANGES, Cause, Finding
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import LONGEST_BLOCK_S, NS, Stream
from spanwatch.store import schema, spare
from spanwatch.store.database import FILE_NAME, Database, corruption, is_daemon_running, squeeze, unpack
from spanwatch.store.journal import Journal
from spanwatch.store.ledger import Ledger
from spanwatch.store.outbox import Address, Outbox
from spanwatch.store.peaks import Peaks
from spanwatch.store.results import Results
from spanwatch.store.retention import Space
from spanwatch.store.windows import Windows
from spanwatch.wording import clock_time

log = logging.getLogger(__name__)

UPKEEP_EXCERPT_S = 120  # on each side of an alert about the sensors; the others keep a window
LONGEST_EXCERPT_S = 6 * 3600  # of one episode of vibration


@dataclass(frozen=True)
class Latest:
    """A structure's last verdict, and where the daemon then stood."""

    journal_id: int
    stream_ns: int | None
    recorded_s: float
    assessment: Assessment


class Period(NamedTuple):
    """A time whose samples are kept for long."""

    from_ns: int
    to_ns: int
    alert_id: int | None  # None for strong motion


class Store:
    """One connection, for one thread at a time. Any number may be open, from any process.

    Unless it is `durable`, a power cut may undo its last commits: fit for what the journal can give again.
    `clock` stamps the rows that age. A missing database is made anew if it may `create` one, though never
    under a running daemon, which still has the old one open.
    """

    def __init__(
        self,
        state_dir: str | Path,
        durable: bool = True,
        clock: Callable[[], float] = time.time,
        create: bool = True,
    ) -> None:
        path = Path(state_dir, FILE_NAME)
        if not path.exists() and is_daemon_running(path.parent):
            raise OSError(f"{path} is missing, and the daemon is putting it back; try again shortly")
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        self.db, self.clock = Database(path, durable, create), clock
        self.space = Space(self.db)
        self.wall_clock: Callable[[], float] = time.time  # which goes on while no daemon runs
        self.journal = Journal(self.db, clock)
        self.windows, self.peaks = Windows(self.db), Peaks(self.db)
        self.outbox = Outbox(self.db, clock)
        self.alerts = Ledger(self.db, self.outbox)
        self._last_packed: tuple[Assessment | None, bytes] = None, b""
        try:
            if not create and not self.db.pragma("user_version"):
                raise corruption("the database is empty")
            if schema.prepare(self.db):
                self.recover_alerts("was missing or empty, and its samples and results are lost")
        except BaseException:
            self.db.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @property
    def client_id(self) -> str:
        """The name under which the broker keeps messages while the daemon is away."""
        return str(self.db.execute("SELECT client_id FROM identity").fetchone()[0])

    def transaction(self) -> AbstractContextManager[None]:
        return self.db.transaction()

    def route(self, addresses: Sequence[Address]) -> None:
        """Say which destinations there are.

        The first recipients hear of all open alerts, and notices that are left without theirs raise an alert.
        """
        with self.transaction():
            self.db.after_commit.add(self.alerts.keep_spare)
            unheard = [] if self.outbox.has_recipients() else self.alerts.all_open()
            stranded = self.outbox.route(addresses)
            self.alerts.retell(unheard)
            if stranded:
                numbers, now_ns = alert_numbers(notice.alert for notice in stranded), time.time_ns()
                summary = f"a recipient was taken out of the config before it had been told of {numbers}"
                finding = Finding(Cause.RECIPIENT_REMOVED, "recipient", "warning", summary, event_ns=now_ns)
                self.alerts.raise_once(None, finding, now_ns)

    def recover_alerts(self, what_happened: str, surely: bool = False) -> None:
        """Take the open alerts from their spare copy and tell of the loss, unless the store is just new."""
        with self.transaction():
            kept = spare.read(self.db.path.parent)
            self.db.after_commit.add(self.alerts.keep_spare)
            if not surely and (kept is None or kept.client_id == self.client_id):
                return
            if kept:
                self.db.execute("UPDATE identity SET client_id = ?", (kept.client_id,))
                self.db.execute("DELETE FROM sqlite_sequence WHERE name = 'alerts'")
                self.db.execute("INSERT INTO sqlite_sequence VALUES ('alerts', ?)", (kept.last_alert_id,))
                self.alerts.restore(kept.open_alerts)
            count, now_ns = len(self.alerts.all_open()), time.time_ns()
            summary = f"the file {FILE_NAME} {what_happened}. {count} open alert(s) are kept"
            finding = Finding(Cause.STORE_DAMAGED, "database", "critical", summary, event_ns=now_ns)
            self.alerts.raise_once(None, finding, now_ns)

    def recover_latest(self) -> None:
        """Where a structure's place in the journal is lost, go on from its newest result."""
        query = """SELECT structure, max(time_ns), assessment FROM results
                   WHERE structure NOT IN (SELECT structure FROM latest) GROUP BY structure"""
        with self.transaction():
            for name, time_ns, packed in self.db.execute(query).fetchall():
                stream_ns = min(time_ns, self.journal.end_ns(name) or time_ns)  # it may tell of a silence
                row = name, self.journal.last_id(), stream_ns, min(time_ns / NS, time.time()), packed
                self.db.execute("INSERT INTO latest VALUES (?, ?, ?, ?, ?)", row)

    def record(
        self, structure: Structure, assessments: Sequence[Assessment], journal_id: int, stream_ns: int | None
    ) -> list[Notice]:
        """Keep the verdicts, bring the alerts up to date and queue both for delivery, all or nothing."""
        notices = []
        with self.transaction():
            for assessment in assessments:
                self.peaks.keep(structure, assessment)
                self.outbox.put(assessment, self._packed(assessment))
                # An early assessment is no verdict, and its lack of a finding must clear no alert.
                if assessment.findings or not assessment.is_early:
                    notices += self._record_verdict(structure, assessment)
                elif assessment.revised:
                    query = "DELETE FROM results WHERE structure = ? AND time_ns = ?"
                    self.db.execute(query, (structure.name, assessment.time_ns))
            last, recorded_s = assessments[-1], self.wall_clock()
            if (
                last.revised
                and (before := self.latest(structure.name))
                and before.assessment.time_ns > last.time_ns
            ):
                last, recorded_s = before.assessment, before.recorded_s
            latest = (structure.name, journal_id, stream_ns, recorded_s, self._packed(last))
            query = """INSERT INTO latest VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
                       SET journal_id = ?2, stream_ns = ?3, recorded_s = ?4, assessment = ?5"""
            self.db.execute(query, latest)  # in place, so that fewer pages are written
        return notices

    def forget_verdicts(self, structure_name: str, after_ns: int) -> None:
        """They were stamped by clocks that ran ahead, and would hide the verdicts to come."""
        for table in ("results", "windows", "peaks"):
            self.db.execute(
                f"DELETE FROM {table} WHERE structure = ? AND time_ns > ?", (structure_name, after_ns)
            )

    def latest(self, structure_name: str) -> Latest | None:
        query = "SELECT journal_id, stream_ns, recorded_s, assessment FROM latest WHERE structure = ?"
        row = self.db.execute(query, (structure_name,)).fetchone()
        return Latest(row[0], row[1], row[2], unpack(row[3], Assessment)) if row else None

    def versions(self) -> dict[str, object]:
        """For each structure, something that changes with its verdict and with its alerts."""
        query = """SELECT json_group_object(structure, json_array(recorded_s, journal_id, (
                       SELECT sum(history.id) FROM alerts JOIN history ON alert_id = alerts.id
                       WHERE alerts.structure = latest.structure AND closed_ns IS NULL))) FROM latest"""
        return unpack(self.db.execute(query).fetchone()[0], dict, msgspec.json.decode)

    def structure_names(self) -> set[str]:
        """Of all that have had a verdict."""
        return {name for [name] in self.db.execute("SELECT structure FROM latest")}

    def results(self, structure_name: str, from_ns: int, to_ns: int) -> Results:
        return Results(self.db, structure_name, from_ns, to_ns)

    def judged_ns(self, structure_name: str, to_ns: int) -> int | None:
        """The time of the last verdict up to then that was not `inconclusive`, or else of the first."""
        rows = "SELECT time_ns FROM results WHERE structure = :name AND time_ns <= :to"
        query = f"""SELECT coalesce(({rows} AND state != 'inconclusive' ORDER BY time_ns DESC LIMIT 1),
                                    ({rows} ORDER BY time_ns LIMIT 1))"""
        judged_ns: int | None = self.db.execute(query, {"name": structure_name, "to": to_ns}).fetchone()[0]
        return judged_ns

    def stream(self, structure_name: str, from_ns: int, to_ns: int) -> Stream:
        """The journal's readings of a period. Older ones that are kept around alerts are left out."""
        first = next(self.journal.between(structure_name, 0, to_ns), None)
        if first and first.time_ns > from_ns + LONGEST_BLOCK_S * NS:
            log.warning(
                "the stored samples of %s begin only at %s", structure_name, clock_time(first.time_ns)
            )
        return Stream("the journal", True, lambda: self.journal.between(structure_name, from_ns, to_ns))

    def excerpt(self, structure_name: str, from_ns: int, to_ns: int) -> Stream:
        """All stored readings of a period, with the older ones that are kept around alerts."""
        return Stream("the journal", True, lambda: self.journal.with_excerpts(structure_name, from_ns, to_ns))

    def former_sensors(self, structure: Structure, from_ns: int, to_ns: int) -> list[str]:
        """Those that have samples stored for a period, under a name that the config no longer has."""
        return sorted(self.journal.sensors(structure.name, from_ns, to_ns) - set(structure.accelerometer_ids))

    def periods(self, structure_name: str) -> list[Period]:
        query = "SELECT from_ns, to_ns, alert_id FROM periods WHERE structure = ? ORDER BY from_ns"
        return [Period(*row) for row in self.db.execute(query, (structure_name,))]

    def _record_verdict(self, structure: Structure, verdict: Assessment) -> list[Notice]:
        name, time_ns, notices = structure.name, verdict.time_ns, []
        row = name, time_ns, verdict.state, self.clock(), self._packed(verdict)
        self.db.execute("REPLACE INTO results VALUES (?, ?, ?, ?, ?)", row)
        self.windows.keep(structure, verdict)
        for alert, action, news in self.alerts.review(Observation.of(structure, verdict), verdict):
            notices += [Notice(alert, news, verdict)] if news else []
            if news or action == "opened":
                of_modes = not alert.clears_itself or alert.finding.cause in (*CHANGES, Cause.MODES_LOST)
                self._keep_samples(
                    name, time_ns, structure.window_s if of_modes else UPKEEP_EXCERPT_S, alert.id
                )
            elif alert.kind == "vibration" and alert.seen_ns == time_ns:  # the episode goes on
                query = """UPDATE OR IGNORE periods SET to_ns = :to
                           WHERE alert_id = :id AND :to BETWEEN to_ns AND from_ns + :longest"""
                self.db.execute(
                    query,
                    {
                        "to": time_ns + UPKEEP_EXCERPT_S * NS,
                        "id": alert.id,
                        "longest": LONGEST_EXCERPT_S * NS,
                    },
                )
        if any(finding.kind == "event" for finding in verdict.findings):
            self._keep_samples(name, time_ns, structure.window_s, None)
        return notices

    def _packed(self, assessment: Assessment) -> bytes:
        """A verdict goes to three tables in turn, and is packed only for the first."""
        if self._last_packed[0] is not assessment:
            self._last_packed = assessment, squeeze(assessment)
        return self._last_packed[1]

    def _keep_samples(self, structure_name: str, time_ns: int, around_s: float, alert_id: int | None) -> None:
        row = (structure_name, time_ns - round(around_s * NS), time_ns + round(around_s * NS), alert_id)
        self.db.execute("INSERT OR IGNORE INTO periods VALUES (?, ?, ?, ?)", row)
