"""What an identification returns."""

from dataclasses import dataclass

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


class Fault(Struct, frozen=True):
    """Trouble with one sensor's signal."""

    sensor: str
    kind: str
    detail: str = ""


class Rejection(Struct, frozen=True):
    """A recurring pole that is not a mode, and why."""

    frequency_hz: float
    damping_ratio: float
    reason: str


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
