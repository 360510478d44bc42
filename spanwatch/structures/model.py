"""What every structural model offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, partial
from typing import Any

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
    ADDED_MASS = "added mass"


# What has happened to a support, by the word that users read and write.
SUPPORT_DAMAGE = {SiteKind.SOFTENED_SUPPORT: "softened", SiteKind.SEIZED_SUPPORT: "seized"}


@dataclass(frozen=True)
class Site:
    """Something that can be damaged or loaded. Its severity runs from 0 (intact) towards 1."""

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
    def is_loss(self) -> bool:
        """Whether stiffness is lost there."""
        return self.kind not in (SiteKind.SEIZED_SUPPORT, SiteKind.ADDED_MASS)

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
        """Where one damage may lie, each with every part's share in it. The single elements come first."""

    @abstractmethod
    def loads(self) -> Iterator[tuple[Site, Any]]:
        """Where traffic may stand, each with the mass matrix of as much as the deck weighs there."""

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

    def modes(self, condition: Array, count: int, added_mass: Array | float = 0) -> tuple[Array, Array]:
        """The lowest frequencies in Hz, and their mass-normalised vectors (degrees of freedom × modes)."""
        return _lowest(self.mass + added_mass, self.stiffness(condition), min(count, self._mode_count))

    def modes_near(self, condition: Array, vectors: Array, added_mass: Any = None) -> tuple[Array, Array]:
        """The same, faster, by subspace iteration from another condition's `vectors`.

        Only the lower half of the modes is accurate.
        """
        solve = self._solver(condition)
        mass = self._inertia if added_mass is None else self._inertia + added_mass
        for _ in range(2):
            basis = solve(inertia := mass @ vectors)
            hz, mixtures = _lowest(basis.T @ (mass @ basis), basis.T @ inertia, basis.shape[1])
            vectors = basis @ mixtures
        return hz, vectors

    def _solver(self, condition: Array) -> Callable[[Array], Array]:
        """From forces to displacements."""
        factor = cho_factor(self.stiffness(condition), check_finite=False)
        return partial(cho_solve, factor, check_finite=False)

    @cached_property
    def _inertia(self) -> Any:
        """The mass matrix, in the form that multiplies fastest."""
        return self.mass

    @cached_property
    def _mode_count(self) -> int:
        return int(np.linalg.matrix_rank(self.mass, hermitian=True))

    def _pattern(self, parts: Array | slice | int | np.integer, value: Array | float = 1.0) -> Array:
        pattern = self.intact()
        pattern[parts] = value
        return pattern

    def _spring(self, name: str, parts: Array | np.integer, own: float, sd: float) -> Unknown:
        """A support's flexibility or rotational stiffness, which is `own` as drawn and never negative."""
        least = np.log1p(-0.9 * min(own, 1))
        return Unknown(name, 1, self._pattern(parts, -1), sd + own / (2 + 2 * own), least, float(own))


def _lowest(mass: Array, stiffness: Array, count: int) -> tuple[Array, Array]:
    # Solving for 1/ω² keeps the low modes exact beside all but rigid supports, and allows massless freedoms.
    size = len(stiffness)
    subset = (size - count, size - 1) if count < size else None
    inverse, vectors = eigh(mass, stiffness, subset_by_index=subset, check_finite=False)
    omega = inverse[::-1] ** -0.5
    return omega / (2 * np.pi), vectors[:, ::-1] * omega
