"""What an identification returns."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from spanwatch.samples import Array


class Doubt(StrEnum):
    """Why a record cannot decide whether a peak is a mode. The value is what users read."""

    DAMPING = "the record is too short to tell its damping from zero"
    SHAPE = "it has the shape of a mode beside it, and may be a peak of the load"


class Mode(Struct, frozen=True):
    """A mode of vibration. Each `_sd` is one standard deviation of the estimate."""

    frequency_hz: float
    frequency_sd_hz: float
    damping_ratio: float
    damping_sd: float
    shape: tuple[float, ...]  # real, by channel, largest entry 1; 0 for a channel that was left out
    shape_sd: tuple[float, ...]


class IdentifiedMode(Mode, frozen=True):
    """A mode as a search of a recording finds it."""

    mpc: float  # the modal phase collinearity: 1 for a standing shape, 0 for a travelling wave
    uncertain: Doubt | None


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
    HARMONIC = "a steady line: a harmonic of a machine"
    LOAD = "unlike a resonance: a peak of the load"
    VAGUE_DAMPING = "its damping cannot be told from zero"
    NO_PEAK = "no peak in the spectrum"
    CLIPPING = "no stronger than the distortion that clipping adds"
    ECHO = "a vague echo of the mode beside it"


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
    modes: tuple[IdentifiedMode, ...]
    faults: tuple[Fault, ...]
    rejected: tuple[Rejection, ...]
    diagram: Diagram
