"""What an identification returns."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from spanwatch.samples import Array


class Mode(Struct, frozen=True):
    """A mode of vibration. Each `_sd` is one standard deviation of the estimate."""

    frequency_hz: float
    frequency_sd_hz: float
    damping_ratio: float
    damping_sd: float
    shape: tuple[float, ...]  # real, by channel, largest entry 1; 0 for a channel that was left out
    shape_sd: tuple[float, ...]


FaultKind = Literal[
    "dead", "gap", "stuck", "clipping", "spikes", "offset", "drift", "excluded", "no modes",
    "gain", "polarity", "swap", "skew", "noise", "inconsistent",
]  # fmt: skip


class Fault(Struct, frozen=True):
    """Trouble with one sensor's signal."""

    sensor: str
    kind: FaultKind
    detail: str = ""


class Spurious(StrEnum):
    """Why a pole is no mode. The value is what users read."""

    NOISE = "no stronger than the noise"
    UNSTABLE = "present at too few model orders"
    OVERDAMPED = "too damped for a structure"
    UNDAMPED = "undamped: a harmonic of a machine"
    VAGUE_DAMPING = "its damping cannot be told from zero"
    STEADY = "steady in size: a harmonic of a machine"
    NO_PEAK = "no peak in the spectrum"
    ECHO = "a vague echo of the mode beside it"
    TOO_STEEP = "its flanks are too steep for a resonance: a peak of the load"
    FAINT = "40 dB below a higher mode: a peak of the load"
    TRAVELLING = "its shape travels: a peak of a moving load"
    REPEATED_SHAPE = "it has the shape of the mode above: a peak of the load"
    BESIDE_LOAD = "it is part of a peak of the load"


class Rejection(Struct, frozen=True):
    """A recurring pole that is not a mode, and why."""

    frequency_hz: float
    damping_ratio: float
    reason: Spurious


@dataclass(frozen=True)
class Diagram:
    """The stabilisation diagram: every pole of every model order, over the spectrum."""

    pole_hz: Array
    pole_order: Array
    pole_mode: Array  # the index in `Identification.modes` that each pole supports, or -1
    spectrum_hz: Array
    spectrum: Array  # power spectral density summed over the channels, (m/s²)²/Hz


@dataclass(frozen=True)
class Identification:
    modes: tuple[Mode, ...]
    faults: tuple[Fault, ...]
    rejected: tuple[Rejection, ...]
    diagram: Diagram
