"""What every structural model offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from spanwatch.config import Sensor, Zone
from spanwatch.samples import Array


class SiteKind(StrEnum):
    DECK = "deck"
    MEMBER = "member"
    SOFTENED_SUPPORT = "softened support"
    SEIZED_SUPPORT = "seized support"
    SHEAR = "shear"


# What has happened to a support, by the word that users read and write.
SUPPORT_DAMAGE = {SiteKind.SOFTENED_SUPPORT: "softened", SiteKind.SEIZED_SUPPORT: "seized"}


@dataclass(frozen=True)
class Site:
    """Something that can be damaged. Its severity runs from 0 (intact) towards 1."""

    kind: SiteKind
    name: str
    from_m: float
    to_m: float

    @property
    def x_m(self) -> float:
        return (self.from_m + self.to_m) / 2

    @property
    def is_support(self) -> bool:
        return self.kind in SUPPORT_DAMAGE

    @property
    def damage_word(self) -> str:
        return SUPPORT_DAMAGE.get(self.kind, self.kind)


@dataclass(frozen=True)
class Unknown:
    """What drawings do not settle. A value `v` multiplies each part's 1 - severity by exp(v × pattern)."""

    name: str
    depth: int  # 0 for the whole structure, 1 for a span, a support or a kind of member, 2 for an element
    pattern: Array
    sd: float  # before anything is measured
    least: float = -np.inf
    origin: float = 1.0  # the value that is shown for `v` = 0, and grows by exp(v) - 1


class StructuralModel(ABC):
    """Gives the modes of any *condition*: an array with one severity for each of `parts`.

    The first `elements` parts are those whose severity is a loss of stiffness. It may be negative.
    """

    parts: list[Site]
    elements: int
    mass: Array

    @abstractmethod
    def stiffness(self, condition: Array) -> Array: ...

    @abstractmethod
    def readings(self, sensors: Sequence[Sensor]) -> Array:
        """Sensors × degrees of freedom."""

    @abstractmethod
    def cover(self, from_m: float, to_m: float, members: str = "*") -> Array:
        """How much of each part lies in a stretch."""

    @abstractmethod
    def zone_loss(self, conditions: Array, zone: Zone) -> Array:
        """The uniform loss over `zone` that is as bad as each condition."""

    @abstractmethod
    def draw_damage(self, condition: Array, zone: Zone, rng: np.random.Generator) -> Array:
        """`condition` with a random further loss in all of `zone`, or in a part of it."""

    @abstractmethod
    def sites(self, zones: Sequence[Zone]) -> Iterator[tuple[Site, Array]]:
        """Where one damage may lie, each with the numbers of its parts. The single elements come first."""

    @abstractmethod
    def unknowns(self) -> list[Unknown]: ...

    def mirrored_parts(self) -> Array | None:
        """For each part, the one that faces it across the middle; None unless that is known."""
        return None

    def intact(self) -> Array:
        return np.zeros(len(self.parts))

    def damaged(self, condition: Array, from_m: float, to_m: float, loss: float, members: str = "*") -> Array:
        """`condition` with a further loss over a stretch. Flexibilities add within a part-covered element."""
        worse: Array = 1 - (1 - condition) / (1 + self.cover(from_m, to_m, members) * loss / (1 - loss))
        return worse

    def modes(self, condition: Array, count: int) -> tuple[Array, Array]:
        """The lowest frequencies in Hz, and their mass-normalised vectors (degrees of freedom × modes)."""
        return _lowest(self.mass, self.stiffness(condition), min(count, self._mode_count))

    def modes_near(self, condition: Array, vectors: Array) -> tuple[Array, Array]:
        """The same, faster, by subspace iteration from another condition's `vectors`.

        Only the lower half of the modes is accurate.
        """
        factor = cho_factor(self.stiffness(condition), check_finite=False)
        for _ in range(2):
            inertia = self.mass @ vectors
            basis = cho_solve(factor, inertia, check_finite=False)
            hz, mixtures = _lowest(basis.T @ (self.mass @ basis), basis.T @ inertia, basis.shape[1])
            vectors = basis @ mixtures
        return hz, vectors

    @cached_property
    def _mode_count(self) -> int:
        return int(np.linalg.matrix_rank(self.mass, hermitian=True))

    def _pattern(self, parts: Array | slice | int | np.integer, value: float = 1.0) -> Array:
        pattern = self.intact()
        pattern[parts] = value
        return pattern


def _lowest(mass: Array, stiffness: Array, count: int) -> tuple[Array, Array]:
    # Solving for 1/ω² keeps the low modes exact beside all but rigid supports, and allows massless freedoms.
    size = len(stiffness)
    subset = (size - count, size - 1) if count < size else None
    inverse, vectors = eigh(mass, stiffness, subset_by_index=subset, check_finite=False)
    omega = inverse[::-1] ** -0.5
    return omega / (2 * np.pi), vectors[:, ::-1] * omega
