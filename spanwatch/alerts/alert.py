"""An alert, the steps of its history, and the notices that people get of it."""

from typing import Literal

from msgspec import Struct

from spanwatch.finding import CHANGES, Cause, Finding
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import DAY_S

# Degrees of one trouble, the mildest first. They share an alert, and a step beyond what was told is news.
MOVEMENT_DEGREES = Cause.MOVEMENT, Cause.SEIZED
SENSOR_DEGREES = Cause.SENSOR_FAULT, Cause.SENSOR_DEAD
FILE_DEGREES = Cause.SPARE_IN_USE, Cause.ONLY_IN_MEMORY, Cause.MODEL_UNUSABLE, Cause.BASELINE_UNUSABLE

# An alert of any other cause stays open until a person closes it.
SELF_CLEARING = {
    *SENSOR_DEGREES,
    *FILE_DEGREES,
    *CHANGES,
    Cause.NO_DATA,
    Cause.MODES_LOST,
    Cause.NO_VERDICT,
    Cause.CABLE_UNMEASURED,
    Cause.ANALYSIS_FAILED,
    Cause.DISK_FULL,
    Cause.RETENTION_SHORT,
    Cause.NOT_ANALYSED,
    Cause.RECIPIENT_FAILING,
    Cause.INFLUXDB_FAILING,
}
LONGEST_SILENCE_S = 30 * DAY_S
DAEMON_LABEL = "#daemon"  # shown in place of a structure's name; no structure can have it

News = Literal["opened", "located", "worsened", "returned", "unacknowledged"]
Action = Literal["opened", "located", "worsened", "returned", "acknowledged", "silenced", "closed"]


class Alert(Struct, frozen=True):
    """Its times are those of the samples, except where a person acts or the daemon itself is concerned."""

    id: int | None  # None until it is stored
    structure: str | None  # None where it concerns the daemon itself
    finding: Finding  # the latest, at the highest level so far
    opened_ns: int
    seen_ns: int
    told: Finding | None = None  # what the last notification said
    told_ns: int = 0
    closed_ns: int | None = None
    close_reason: str | None = None
    acknowledged_ns: int | None = None
    silenced_until_ns: int | None = None  # the daemon clears it when the time has come
    note: str | None = None  # of whoever acknowledged or silenced it
    eased: bool = False  # whether the latest finding was below the alert's level
    absent_ns: int | None = None  # since when verdicts that could have shown the finding have not
    handled_by: str | None = None  # who last acknowledged or silenced it

    @property
    def kind(self) -> str:
        return self.finding.kind

    @property
    def label(self) -> str:
        return self.structure or DAEMON_LABEL

    @property
    def is_open(self) -> bool:
        return self.closed_ns is None

    @property
    def clears_itself(self) -> bool:
        return self.finding.cause in SELF_CLEARING


class Step(Struct, frozen=True):
    """One change in an alert's history."""

    time_ns: int
    action: Action
    alert: Alert  # as it stood afterwards
    by: str | None = None  # None where Spanwatch itself acted
    reason: str | None = None


class Notice(Struct, frozen=True):
    """An alert that people should now hear of."""

    alert: Alert
    news: News
    assessment: Assessment | None = None  # the evidence
