"""The keys that describe a frame, grillage or truss. Members join wherever their nodes coincide."""

from itertools import product
from typing import Annotated, Literal

from msgspec import Meta

from spanwatch.config.tables import Positive, Table

Point = tuple[float, float, float]
Count = Annotated[int, Meta(ge=1, le=200)]
NonNegative = Annotated[float, Meta(ge=0)]
Freedom = Literal["x", "y", "z", "rx", "ry", "rz"]


class Repeated(Table, frozen=True, kw_only=True):
    """Something that stands several times on a grid along x, y and z."""

    copies: tuple[Count, Count, Count] = (1, 1, 1)
    spacing_m: Point = (0.0, 0.0, 0.0)

    def places(self, first: Point) -> list[Point]:
        (x, y, z), (dx, dy, dz) = first, self.spacing_m
        return [(x + i * dx, y + j * dy, z + k * dz) for i, j, k in product(*map(range, self.copies))]


class Section(Table, frozen=True):
    """Without second moments of area, its members are truss bars."""

    name: str
    area_m2: Positive
    strong_m4: NonNegative = 0.0
    weak_m4: NonNegative = 0.0
    torsion_m4: NonNegative = 0.0
    elastic_modulus_pa: Positive = 210e9
    poisson: Annotated[float, Meta(ge=0, le=0.5)] = 0.3
    density_kg_m3: NonNegative = 7850.0
    added_kg_per_m: NonNegative = 0.0


class Member(Repeated, frozen=True):
    """Its strong axis resists vertical bending, or sway in x if it is upright, unless it is `turned`."""

    name: str
    section: str
    from_m: Point
    to_m: Point
    pieces: Count = 1
    turned: bool = False


class Restraint(Repeated, frozen=True):
    at_m: Point
    holds: tuple[Freedom, ...] = ("x", "y", "z", "rx", "ry", "rz")
    vertical_n_per_m: Positive | None = None  # makes a spring of what holds z
    rotational_n_m_per_rad: NonNegative = 0.0  # about y, where that is not held


class Floor(Table, frozen=True):
    """Rigid in its plane, in which alone its mass acts. By default that lies amid the floor's nodes."""

    z_m: float
    mass_kg: NonNegative = 0.0
    inertia_kg_m2: NonNegative = 0.0
    centre_m: tuple[float, float] | None = None


class Frame(Table, frozen=True):
    sections: tuple[Section, ...]
    members: tuple[Member, ...]
    supports: tuple[Restraint, ...]
    floors: tuple[Floor, ...] = ()
    shear_building: bool = False  # floors neither tilt nor rise

    @property
    def axis(self) -> int:
        """Along which zones and places are measured: z if there are floors, and else x."""
        return 2 if self.floors else 0

    @property
    def supports_m(self) -> list[float]:
        return sorted({round(at[self.axis], 6) for held in self.supports for at in held.places(held.at_m)})

    @property
    def extent_m(self) -> tuple[float, float]:
        ends = [at[self.axis] for m in self.members for end in (m.from_m, m.to_m) for at in m.places(end)]
        return min(ends), max(ends)
