"""Gives a database the present format: a new one from the start, and an older one by migration."""

from importlib.resources import files
from typing import Any

from msgspec.structs import replace

from spanwatch.alerts.alert import DAEMON_LABEL, Action, Alert, Step
from spanwatch.errors import InputError
from spanwatch.finding import Cause
from spanwatch.store.database import Database, daemon_lock, pack, unpack

FORMAT = 5
# Format 1 told these causes from others of their kind by the subject.
CAUSES_IN_1 = {
    ("event", "strong motion"): Cause.STRONG_MOTION,
    ("event", "before and after"): Cause.AFTER_MOTION,
    ("silence", ""): Cause.NO_DATA,
    ("silence", "modes"): Cause.MODES_LOST,
    ("silence", "baseline"): Cause.BASELINE_UNUSABLE,
    ("silence", "analysis"): Cause.ANALYSIS_FAILED,
    ("silence", "disk"): Cause.DISK_FULL,
}
DEAD_IN_1 = "it has no signal", "it no longer moves"  # and a dead sensor from a faulty one by the words


def prepare(db: Database) -> bool:
    """Returns whether the database was empty."""
    version = db.pragma("user_version")
    if version > FORMAT:
        raise InputError(
            f"{db.path} has format {version}, and this Spanwatch reads {FORMAT}; upgrade Spanwatch"
        )
    if version == 0:
        db.execute("PRAGMA page_size = 512")  # each commit writes whole pages, and most commits are small
        db.execute("PRAGMA journal_mode = WAL")
        with db.transaction():
            _create(db)
    elif version < FORMAT:
        with db.transaction():
            if db.pragma("user_version") == version:  # another process may have come first
                with daemon_lock(db.path.parent):  # an older daemon could not go on
                    if version < 3:
                        db.execute("DROP TABLE IF EXISTS checkpoints")
                    (_from_format_1 if version == 1 else _create)(db)  # it adds the missing tables
                    for table in ("journal", "excerpts"):  # single readings stay valid rows
                        db.execute(f"ALTER TABLE {table} ADD COLUMN last_ns INTEGER")
    return version == 0


def _create(db: Database) -> None:
    db.executescript(files(__package__).joinpath("schema.sql").read_text("utf-8"))


def _from_format_1(db: Database) -> None:
    db.executescript("""
        DROP INDEX alerts_by_structure;
        ALTER TABLE alerts RENAME TO alerts_1;
        ALTER TABLE outbox ADD COLUMN served TEXT NOT NULL DEFAULT '[]';
        ALTER TABLE routes ADD COLUMN name TEXT NOT NULL DEFAULT '';
        UPDATE routes SET name = destination;
    """)
    _upgrade(db, "outbox", "item")
    _upgrade(db, "alerts_1", "alert")
    for table in ("journal", "excerpts"):
        db.execute(f"ALTER TABLE {table} ADD COLUMN quantity TEXT NOT NULL DEFAULT 'acceleration'")
        db.execute(f"UPDATE {table} SET quantity = 'temperature' WHERE fs IS NULL")
    for table in ("results", "hourly_results", "latest"):
        _upgrade(db, table, "assessment")
    _create(db)
    for number, packed in db.execute("SELECT id, alert FROM alerts_1").fetchall():
        alert = unpack(packed, Alert)
        row = number, alert.structure, alert.seen_ns, alert.closed_ns, packed
        db.execute("INSERT INTO alerts VALUES (?, ?, ?, ?, ?)", row)
        db.executemany("INSERT INTO history VALUES (NULL, ?, ?)", [(number, pack(s)) for s in _steps(alert)])
    db.execute("DROP TABLE alerts_1")


def _upgrade(db: Database, table: str, column: str) -> None:
    """Only findings have changed, and few verdicts have any."""
    query = f"SELECT rowid FROM {table} WHERE instr({column}, ?)"
    for [rowid] in db.execute(query, [b"summary"]).fetchall():
        [packed] = db.execute(f"SELECT {column} FROM {table} WHERE rowid = ?", (rowid,)).fetchone()
        upgraded = pack(_with_causes(unpack(packed, dict)))
        db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (upgraded, rowid))


def _with_causes(value: Any) -> Any:
    """A verdict, alert or notice of format 1, as plain data of format 2."""
    if isinstance(value, list):
        return [_with_causes(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _with_causes(item) for key, item in value.items()}
    if isinstance(fields.get("summary"), str):
        kind, subject = fields.pop("kind"), fields["subject"]
        at_support = kind == "damage" and bool(subject) and fields["loss"] is None  # a zone always has a loss
        fields["cause"] = Cause.SUPPORT_DAMAGE if at_support else CAUSES_IN_1.get((kind, subject), kind)
        if kind == "sensor" and any(words in fields["summary"] for words in DEAD_IN_1):
            fields["cause"] = Cause.SENSOR_DEAD
    if fields.get("structure") == DAEMON_LABEL and "finding" in fields:
        fields["structure"] = None
    return fields


def _steps(alert: Alert) -> list[Step]:
    """As much of its history as format 1 kept. Of its findings that is only the last."""
    unhandled = replace(alert, acknowledged_ns=None, silenced_until_ns=None, note=None)
    known: list[tuple[int | None, Action, Alert, str | None]] = [
        (alert.opened_ns, "opened", replace(unhandled, closed_ns=None, close_reason=None), None),
        (
            alert.acknowledged_ns,
            "acknowledged",
            replace(alert, closed_ns=None, close_reason=None),
            alert.note,
        ),
        (alert.closed_ns, "closed", alert, alert.close_reason),
    ]
    return [Step(at_ns, action, then, None, why) for at_ns, action, then, why in known if at_ns is not None]
