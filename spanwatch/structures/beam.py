"""A continuous beam, Euler-Bernoulli or Timoshenko, on pinned or elastic supports, with consistent mass."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from spanwatch.config import Beam, Sensor, Zone
from spanwatch.samples import Array
from spanwatch.structures.model import Site, SiteKind, StructuralModel, Unknown
from spanwatch.structures.queues import queues
from spanwatch.structures.springs import ROTATION_SD, Springs

ELEMENT_SIZES_M = (20, 10, 5, 2.5, 2, 1, 0.5, 0.25, 0.2, 0.1, 0.05)
MIN_ELEMENTS = 40
FLEXIBILITY_SD = 0.002  # of a support that is drawn as a pin
STRETCHES = (1, 2, 4, 8)  # the lengths of damage that are sought, in elements
MAX_LOSS = 0.75
BENDING = np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]])
SHEAR = np.array([[0, 0, 0, 0], [0, 1, 0, -1], [0, 0, 0, 0], [0, -1, 0, 1]])
MASS = np.array([[156, 22, 54, -13], [22, 4, 13, -3], [54, 13, 156, -22], [-13, -3, -22, 4]]) / 420
ROTARY = np.array([[0, 0, 0, 0], [0, 2, 0, 1], [0, 0, 0, 0], [0, 1, 0, 2]]) / 6


class BeamModel(StructuralModel):
    """The parts are the elements, each support softened, each support seized, and any shear stiffness."""

    def __init__(self, beam: Beam) -> None:
        spans: Array = np.array(beam.spans_m, float)
        usual = next((s for s in ELEMENT_SIZES_M if spans.sum() / s >= MIN_ELEMENTS), ELEMENT_SIZES_M[-1])
        element_m = min(beam.element_m or usual, sum(beam.spans_m) / 20)
        counts: Array = np.maximum(np.round(spans / element_m).astype(int), 4)
        lengths: Array = np.repeat(spans / counts, counts)
        self.nodes_m: Array = np.concatenate([[0], np.cumsum(lengths)])
        self.elements, self.length_m = len(lengths), float(spans.sum())
        self._supports: Array = np.concatenate([[0], np.cumsum(counts)])
        self.parts = [
            Site(SiteKind.DECK, f"element {i}", *ends)
            for i, ends in enumerate(pairwise(self.nodes_m.tolist()), 1)
        ] + [
            Site(kind, f"support {i}", x_m, x_m)
            for kind in (SiteKind.SOFTENED_SUPPORT, SiteKind.SEIZED_SUPPORT)
            for i, x_m in enumerate(self.nodes_m[self._supports].tolist(), 1)
        ]
        self._softened, self._seized = np.arange(self.elements, len(self.parts)).reshape(2, -1)

        self._dofs = 2 * np.arange(self.elements)[:, None] + np.arange(4)
        lever: Array = lengths[:, None] ** np.array([0, 1, 0, 1])
        self._levers, h = lever[:, :, None] * lever[:, None, :], lengths[:, None, None]
        bending = self._by_element(beam, "bending_stiffness_n_m2", -1)
        self._bending, self._shear = bending / h**3, None
        if beam.shear_stiffness_n:
            self._shear = 12 * bending / (self._by_element(beam, "shear_stiffness_n", -1) * h**2)
            self.parts.append(Site(SiteKind.SHEAR, "shear stiffness", 0, self.length_m))
        self._translation = self._by_element(beam, "mass_kg_per_m", 1) * h * MASS * self._levers
        self.mass = self._assemble(self._translation + beam.rotary_inertia_kg_m * h * ROTARY)

        beside: Array = np.maximum(np.append(spans, 0), np.insert(spans, 0, 0))
        rigidity = beam.bending_stiffness_n_m2
        self._springs = springs = Springs(
            48 * rigidity / beside**3, 4 * rigidity / beside, *np.zeros((2, len(beside)))
        )
        for support in beam.supports:
            i = support.number - 1
            springs.flexibility[i] = springs.deck_n_per_m[i] / (support.vertical_n_per_m or np.inf)
            springs.grip[i] = support.rotational_n_m_per_rad / springs.deck_n_m_per_rad[i]

    def stiffness(self, condition: Array) -> Array:
        loss = condition[: self.elements]
        form = BENDING
        if self._shear is not None:
            shear = self._shear / (1 - condition[-1])
            form = (BENDING + shear * SHEAR) / (1 + shear)
        stiffness = self._assemble((1 - loss)[:, None, None] * (self._bending * form * self._levers))
        lift, turn = 2 * self._supports, 2 * self._supports + 1
        stiffness[lift, lift] += self._springs.vertical(condition[self._softened])
        stiffness[turn, turn] += self._springs.rotational(condition[self._seized])
        return stiffness

    def deflection(self, x_m: Array) -> Array:
        """The matrix that takes degrees of freedom to the deflection at each of `x_m`."""
        element = np.clip(np.searchsorted(self.nodes_m, x_m) - 1, 0, self.elements - 1)
        h = np.diff(self.nodes_m)[element]
        s = (x_m - self.nodes_m[element]) / h
        weights = np.array(
            [1 - 3 * s**2 + 2 * s**3, h * s * (1 - s) ** 2, 3 * s**2 - 2 * s**3, h * s**2 * (s - 1)]
        )
        if self._shear is not None:
            shear, bow = self._shear.ravel()[element], h * s * (1 - s) / 2
            weights = (weights + shear * np.array([1 - s, bow, s, -bow])) / (1 + shear)
        matrix = np.zeros((len(x_m), len(self.mass)))
        np.put_along_axis(matrix, self._dofs[element], weights.T, axis=1)
        return matrix

    def readings(self, sensors: Sequence[Sensor]) -> Array:
        """A beam moves only vertically."""
        vertical = np.array([sensor.direction == "vertical" for sensor in sensors])
        matrix: Array = self.deflection(np.array([sensor.x_m for sensor in sensors])) * vertical[:, None]
        return matrix

    def cover(self, from_m: float, to_m: float, members: str = "*") -> Array:
        cover = self.intact()
        cover[: self.elements] = np.diff(np.clip(self.nodes_m, from_m, to_m)) / np.diff(self.nodes_m)
        return cover

    def zone_loss(self, conditions: Array, zone: Zone) -> Array:
        """Elements lie in series, so their flexibilities add."""
        cover = self.cover(zone.from_m, zone.to_m)
        # An element that two zones share counts for each in part; a zone within one element has it all.
        share = cover / cover.max()
        flexibility = (conditions / (1 - conditions)) @ share / (cover @ share)
        loss: Array = flexibility / (1 + flexibility)
        return loss

    def draw_damage(self, condition: Array, zone: Zone, rng: np.random.Generator) -> Array:
        element_m, length_m = self.length_m / self.elements, zone.to_m - zone.from_m
        whole = length_m < 1.5 * element_m or rng.random() < 0.4
        extent_m = length_m if whole else element_m * (length_m / element_m) ** rng.random()
        from_m = zone.from_m + rng.random() * (length_m - extent_m)
        return self.damaged(condition, from_m, from_m + extent_m, MAX_LOSS * rng.random() ** 1.3)

    def sites(self, zones: Sequence[Zone]) -> Iterator[tuple[Site, Array]]:
        for size in STRETCHES:
            for first in range(0, self.elements - size + 1, max(size // 2, 1)):
                ends = self.nodes_m[[first, first + size]].tolist()
                yield Site(SiteKind.DECK, "", *ends), self._pattern(slice(first, first + size))
        for i in (*self._softened, *self._seized):
            yield self.parts[i], self._pattern(i)
        for name, parts in (("both ends", self._seized[[0, -1]]), ("every support", self._seized)):
            yield Site(SiteKind.SEIZED_SUPPORT, name, 0, self.length_m), self._pattern(parts)

    def load(self, from_m: float, to_m: float, kg_per_m: float) -> Array:
        """The mass matrix of a load on a stretch."""
        kg = kg_per_m * np.diff(self.nodes_m) * self.cover(from_m, to_m)[: self.elements]
        return self._assemble(kg[:, None, None] * MASS * self._levers)

    def loads(self) -> Iterator[tuple[Site, Array]]:
        middles_m = (self.nodes_m[:-1] + self.nodes_m[1:]) / 2
        for site, shares in queues(middles_m, 0 * middles_m, self.nodes_m[self._supports].tolist()):
            yield site, self._assemble(shares[:, None, None] * self._translation)

    def unknowns(self) -> list[Unknown]:
        unknowns = [Unknown("stiffness", 0, self._pattern(slice(self.elements)), 0.3)]
        if self._shear is not None:
            unknowns.append(Unknown("shear stiffness against bending", 0, self._pattern(-1), 0.5))
        if len(self._supports) > 2:
            for i, ends in enumerate(pairwise(self._supports), 1):
                unknowns.append(Unknown(f"span {i}", 1, self._pattern(slice(*ends)), 0.05))
        for kind, parts, own, sd in (
            ("vertical flexibility", self._softened, self._springs.flexibility, FLEXIBILITY_SD),
            ("rotational stiffness", self._seized, self._springs.grip, ROTATION_SD),
        ):
            unknowns += [
                self._spring(f"{kind} of support {i + 1}", parts[i], own[i], sd) for i in range(len(own))
            ]
        return unknowns + [
            Unknown(self.parts[i].name, 2, self._pattern(i), 0.04) for i in range(self.elements)
        ]

    def mirrored_parts(self) -> Array | None:
        supports_m = self.nodes_m[self._supports]
        properties = [
            self._bending,
            self._springs.flexibility,
            self._springs.grip,
            np.diag(self.mass)[::2],
        ]
        properties += [] if self._shear is None else [self._shear]
        if not np.allclose(supports_m, self.length_m - supports_m[::-1], atol=1e-3) or not all(
            np.allclose(values, values[::-1], rtol=1e-3) for values in properties
        ):
            return None
        groups = np.split(np.arange(len(self.parts)), [self.elements, self._seized[0], self._seized[-1] + 1])
        return np.concatenate([group[::-1] for group in groups])

    def _by_element(self, beam: Beam, key: str, power: int) -> Array:
        """Within an element, masses add (`power` 1), and so do flexibilities (-1)."""
        values = np.full(self.elements, float(getattr(beam, key)))
        for section in beam.sections:
            if value := getattr(section, key):
                cover = self.cover(section.from_m, section.to_m)[: self.elements]
                usual = float(getattr(beam, key)) ** power
                values = (values**power + cover * (float(value) ** power - usual)) ** power
        return values[:, None, None]

    def _assemble(self, matrices: Array) -> Array:
        size = 2 * len(self.nodes_m)
        cells = self._dofs[:, :, None] * size + self._dofs[:, None, :]
        return np.bincount(cells.ravel(), matrices.ravel(), size * size).reshape(size, size)
