"""What the monitor says about a structure."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from spanwatch.modal.results import Fault, Mode

State = Literal["learning", "healthy", "damaged", "inconclusive"]
Level = Literal["warning", "critical"]


class Loss(Struct, frozen=True):
    """The fraction of a zone's stiffness that is lost, with its 95 % interval."""

    loss: float
    low: float
    high: float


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


# Users see causes in six families. Those that are not listed are trouble with the monitoring: `silence`.
Kind = Literal["damage", "stiffness", "change", "event", "sensor", "silence"]
KINDS: dict[Cause, Kind] = {
    Cause.DAMAGE: "damage",
    Cause.SUPPORT_DAMAGE: "damage",
    Cause.UNIFORM_LOSS: "stiffness",
    Cause.ADDED_MASS: "stiffness",
    Cause.STIFFENING: "change",
    Cause.UNEXPLAINED: "change",
    Cause.STRONG_MOTION: "event",
    Cause.AFTER_MOTION: "event",
    Cause.SENSOR_FAULT: "sensor",
    Cause.SENSOR_DEAD: "sensor",
    Cause.SENSOR_RENAMED: "sensor",
    Cause.SENSORS_CHANGED: "sensor",
}
LOSSES = Cause.DAMAGE, Cause.SUPPORT_DAMAGE, Cause.UNIFORM_LOSS
CHANGES = Cause.ADDED_MASS, Cause.STIFFENING, Cause.UNEXPLAINED  # that are not known to be damage


class Reason(StrEnum):
    """Why a verdict is neither `healthy` nor `damaged`. The value is what users read."""

    TOO_LITTLE_DATA = "too little data since the last gap, fault or sudden change"
    UNUSABLE_SAMPLES = "the samples that arrive cannot be used"
    NO_MODES = "no modes are found"
    FEW_MODES = "most of the modes are not found"
    FEW_SENSORS = "no more than half of the sensors work"
    WEAK_TEST = "a critical loss could go unseen: too little data, or too few modes or sensors"
    UNCONFIRMED = "the modes have just changed, and more data is awaited"
    UNTESTABLE = "too few sensors or modes to tell local damage from the weather"
    UNSEEN_WEATHER = (
        "unseen weather: no damage shows, but the structure is stiffer than it has been, as in frost"
    )
    ANALYSIS_FAILED = "the analysis failed"
    BASELINE_UNUSABLE = "the baseline cannot be used, so damage cannot be detected"


class Finding(Struct, frozen=True):
    """Something that a person should be told. It is repeated in each assessment for as long as it holds."""

    cause: Cause
    subject: str  # a zone, a support or a sensor; empty for the structure as a whole
    level: Level
    summary: str  # one sentence: what changed, where and by how much
    loss: float | None = None
    event_ns: int | None = None  # tells one event from the next, where the cause and subject are the same
    size: float | None = None  # of strong motion, in multiples of the usual peak

    @property
    def kind(self) -> Kind:
        return KINDS.get(self.cause, "silence")


class Advice(Struct, frozen=True):
    """The classifier's opinion, which raises no alert."""

    condition: str  # "undamaged", "light" or "severe"
    uncertain: bool
    probabilities: dict[str, float]


class Assessment(Struct, frozen=True):
    """The verdict on the window that ends at `time_ns`. Every number in it is finite."""

    structure: str
    time_ns: int
    state: State
    reason: str | None = None  # a `Reason`, or the summary of the finding that decided the state
    zones: dict[str, Loss] = {}  # empty without a network, and where the zones do not explain the change
    location_m: float | None = None
    change_index: float | None = None  # 1 is the alert threshold
    uniform_loss: float | None = None  # stiffness lost everywhere alike, after any temperature correction
    temperature_c: float | None = None
    indicator: dict[str, float] = {}  # the published Fre-GraRMSC1, by component
    modes: dict[int, Mode] = {}  # by identity, counted from 1; a mode that was missed is absent
    faults: tuple[Fault, ...] = ()
    findings: tuple[Finding, ...] = ()
    advice: Advice | None = None
    baseline: str | None = None  # the fingerprint of the one that it was judged against
    revised: bool = False  # whether it is of a time that had passed when its samples came
    sized_by: Literal["network", "scan"] | None = None  # what gave `zones`
    window_s: float = 0.0  # how much data the modes rest on
    thermometers_c: dict[str, float] = {}  # `temperature_c` is their mean

    @property
    def is_silent(self) -> bool:
        """Whether no sensor sends."""
        return any(finding.cause == Cause.NO_DATA for finding in self.findings)
