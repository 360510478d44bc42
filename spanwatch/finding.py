"""What a person should be told, and what it is about."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

Level = Literal["warning", "critical"]
Sizer = Literal["network", "scan"]  # what has sized a loss


class Cause(StrEnum):
    """What a finding is about. Logic goes by this, and never by a finding's words."""

    DAMAGE = "damage"  # in the deck or a member, or in no known place
    SUPPORT_DAMAGE = "support damage"
    UNIFORM_LOSS = "stiffness"
    ADDED_MASS = "added mass"  # or a fall of all frequencies that may be no more than that
    STIFFENING = "stiffening"
    UNEXPLAINED = "unexplained change"
    STRONG_MOTION = "strong motion"
    AFTER_MOTION = "after strong motion"
    VIBRATION = "vibration"
    CABLE_FORCE = "cable force"
    CABLE_UNMEASURED = "cable unmeasured"
    MOVEMENT = "movement"
    SEIZED = "seized"  # a slow channel that no longer follows the temperature
    BEYOND_LIMIT = "beyond limit"
    SENSOR_FAULT = "sensor"
    SENSOR_DEAD = "sensor dead"
    NO_DATA = "no data"
    MODES_LOST = "modes lost"
    NO_VERDICT = "no verdict"
    SPARE_IN_USE = "spare in use"
    ONLY_IN_MEMORY = "only in memory"
    MODEL_UNUSABLE = "model unusable"
    BASELINE_UNUSABLE = "baseline unusable"
    ANALYSIS_FAILED = "analysis failed"
    SENSOR_RENAMED = "sensor renamed"
    SENSORS_CHANGED = "sensors changed"
    SAMPLES_LOST = "samples lost"
    DISK_FULL = "disk full"
    RETENTION_SHORT = "retention short"
    STORE_DAMAGED = "store damaged"
    STORE_OUTAGE = "store outage"
    STRUCTURE_REMOVED = "structure removed"
    NOT_ANALYSED = "not analysed"
    RECIPIENT_FAILING = "recipient failing"
    RECIPIENT_REMOVED = "recipient removed"
    INFLUXDB_FAILING = "influxdb failing"
    POINTS_LOST = "points lost"


# Users see causes in a few families. Those that are not listed are trouble with the monitoring: `silence`.
Kind = Literal[
    "damage", "stiffness", "change", "event", "vibration", "cable", "movement", "sensor", "silence"
]
KINDS: dict[Cause, Kind] = {
    Cause.DAMAGE: "damage",
    Cause.SUPPORT_DAMAGE: "damage",
    Cause.UNIFORM_LOSS: "stiffness",
    Cause.ADDED_MASS: "stiffness",
    Cause.STIFFENING: "change",
    Cause.UNEXPLAINED: "change",
    Cause.STRONG_MOTION: "event",
    Cause.AFTER_MOTION: "event",
    Cause.VIBRATION: "vibration",
    Cause.CABLE_FORCE: "cable",
    Cause.MOVEMENT: "movement",
    Cause.SEIZED: "movement",
    Cause.BEYOND_LIMIT: "movement",
    Cause.SENSOR_FAULT: "sensor",
    Cause.SENSOR_DEAD: "sensor",
    Cause.SENSOR_RENAMED: "sensor",
    Cause.SENSORS_CHANGED: "sensor",
}
LOSSES = Cause.DAMAGE, Cause.SUPPORT_DAMAGE, Cause.UNIFORM_LOSS
CHANGES = Cause.ADDED_MASS, Cause.STIFFENING, Cause.UNEXPLAINED  # that are not known to be damage


class Finding(Struct, frozen=True):
    """Something that a person should be told. It is repeated in each assessment for as long as it holds."""

    cause: Cause
    subject: str  # a zone, a support, a cable or a sensor; empty for the structure as a whole
    level: Level
    summary: str  # one sentence: what changed, where and by how much
    loss: float | None = None  # of stiffness, or of a cable's force
    event_ns: int | None = None  # tells one event from the next, where the cause and subject are the same
    size: float | None = None  # of a motion, in any unit that stays the same, so that a worsening shows

    @property
    def kind(self) -> Kind:
        return KINDS.get(self.cause, "silence")
