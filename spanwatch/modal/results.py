"""What an identification returns."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from spanwatch.modal.realisation import Estimates
from spanwatch.modal.shapes import aligned, nearest_real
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


def describe(modes: Estimates) -> tuple[Mode, ...]:
    """Continuous poles and complex shapes, with each group's pull on them, as real modes."""
    s, omega, relative = modes.s, np.abs(modes.s), modes.s_pull / modes.s
    shapes, shape_pull = (
        part.real for part in aligned(modes.shapes, modes.shape_pull, nearest_real(modes.shapes))
    )
    numbers = (
        omega / (2 * np.pi),
        omega / (2 * np.pi) * np.linalg.norm(relative.real, axis=0),
        -s.real / omega,
        s.imag / omega * np.linalg.norm(relative.imag, axis=0),
    )
    rows = zip(
        np.transpose(numbers).tolist(),
        shapes.tolist(),
        np.linalg.norm(shape_pull, axis=0).tolist(),
        strict=True,
    )
    return tuple(
        Mode(hz, hz_sd, damping, damping_sd, tuple(shape), tuple(sd))
        for (hz, hz_sd, damping, damping_sd), shape, sd in rows
    )
