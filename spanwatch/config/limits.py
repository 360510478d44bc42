"""The limits that a config can set, and the usual ones by name. docs/vibration.md gives their sources."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import convert
from msgspec.structs import asdict

from spanwatch.config.tables import Positive, Table

StandardName = Literal[
    "setra-maximum", "setra-average", "setra-minimum",
    "hivoss-cl1", "hivoss-cl2", "hivoss-cl3",
    "en1990-footbridge", "en1990-ballast", "en1990-direct",
]  # fmt: skip
ABOVE_FIRST = 1.5  # times the first frequency, which the band reaches: the rule of EN 1990, A2.4.4.2.1


class Limits(Table, frozen=True):
    peak_m_s2: Positive | None = None
    rms_m_s2: Positive | None = None
    standard: StandardName | None = None
    up_to_hz: Positive | None = None
    # For a slow channel, in its own unit:
    low: float | None = None
    high: float | None = None


class Standard(NamedTuple):
    """The peak accelerations in m/s² at which each class ends, and the band in which they are measured."""

    title: str
    least_band_hz: float
    vertical: dict[str, float]
    horizontal: dict[str, float]
    modes: int = 1  # of the structure's lowest, which the band must hold

    def band_hz(self, modes_hz: Sequence[float]) -> float:
        """Where the band ends, for a structure with these frequencies in rising order."""
        return max(self.least_band_hz, ABOVE_FIRST * modes_hz[0], *modes_hz[: self.modes])

    def classes(self, direction: str) -> dict[str, float]:
        return self.vertical if direction == "vertical" else self.horizontal


SETRA = Standard(
    "Sétra",
    5,
    {"maximum comfort": 0.5, "average comfort": 1.0, "minimum comfort": 2.5},
    {"maximum comfort": 0.15, "average comfort": 0.3, "minimum comfort": 0.8},
)
HIVOSS = Standard("HiVoSS", 5, {"CL1": 0.5, "CL2": 1.0, "CL3": 2.5}, {"CL1": 0.1, "CL2": 0.3, "CL3": 0.8})
WITHIN = "within the limit"

STANDARDS: dict[StandardName, tuple[Standard, str]] = {  # each with the class that must be kept
    "setra-maximum": (SETRA, "maximum comfort"),
    "setra-average": (SETRA, "average comfort"),
    "setra-minimum": (SETRA, "minimum comfort"),
    "hivoss-cl1": (HIVOSS, "CL1"),
    "hivoss-cl2": (HIVOSS, "CL2"),
    "hivoss-cl3": (HIVOSS, "CL3"),
    "en1990-footbridge": (Standard("EN 1990, footbridges", 5, {WITHIN: 0.7}, {WITHIN: 0.2}), WITHIN),
    "en1990-ballast": (Standard("EN 1990, ballasted track", 30, {WITHIN: 3.5}, {}, 3), WITHIN),
    "en1990-direct": (Standard("EN 1990, directly fastened track", 30, {WITHIN: 5.0}, {}, 3), WITHIN),
}


def resolved(own: Limits | None, shared: Limits, direction: str) -> Limits:
    """A sensor's own keys hold over the structure's, and a number holds over the standard beside it."""
    keys: dict[str, object] = {}
    for limits in filter(None, (shared, own)):
        if limits.standard:
            standard, kept = STANDARDS[limits.standard]
            keys |= {"peak_m_s2": standard.classes(direction).get(kept), "up_to_hz": None}
        keys |= {key: value for key, value in asdict(limits).items() if value is not None}
    return convert(keys, Limits)
