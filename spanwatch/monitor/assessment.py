"""What the monitor says about a structure."""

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


class Finding(Struct, frozen=True):
    """Something that a person should be told. It is repeated in each assessment for as long as it holds."""

    kind: Literal["damage", "stiffness", "event", "sensor", "silence"]
    subject: str  # a zone, a support or a sensor; empty for the structure as a whole
    level: Level
    summary: str  # one sentence: what changed, where and by how much
    loss: float | None = None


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
    reason: str | None = None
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
