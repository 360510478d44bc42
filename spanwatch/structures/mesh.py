"""A frame's nodes and elements, and the freedoms that its supports and rigid floors leave."""

from dataclasses import dataclass
from itertools import pairwise
from typing import get_args

import numpy as np

from spanwatch.config.structure_frame import Frame, Freedom, Member, Restraint, Section
from spanwatch.errors import InputError
from spanwatch.samples import Array
from spanwatch.structures.beam import BENDING

TOLERANCE_M = 0.002  # nodes this near are one
IN_PLANE, OUT_OF_PLANE = [0, 1, 5], [2, 3, 4]
LIFT, TURN = 2, 4  # the freedoms z and ry


@dataclass(frozen=True)
class Element:
    member: Member
    section: Section
    nodes: list[int]
    ends_m: Array
    piece: int  # of its member, counted from 0

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(self.ends_m[1] - self.ends_m[0]))

    @property
    def mass_kg(self) -> float:
        section = self.section
        return (section.area_m2 * section.density_kg_m3 + section.added_kg_per_m) * self.length_m

    def stiffness(self) -> Array:
        """Euler-Bernoulli, on both ends' translations and rotations in the frame's axes."""
        section, h, local = self.section, self.length_m, np.zeros((12, 12))
        moments = [section.weak_m4, section.strong_m4][:: -1 if self.member.turned else 1]
        for dofs, rigidity in (
            ([0, 6], section.area_m2),
            ([3, 9], section.torsion_m4 / (2 + 2 * section.poisson)),
        ):
            local[np.ix_(dofs, dofs)] = rigidity / h * np.array([[1, -1], [-1, 1]])
        for dofs, moment, arm in zip(([1, 5, 7, 11], [2, 4, 8, 10]), moments, (h, -h), strict=True):
            lever = np.array([1, arm, 1, arm])
            local[np.ix_(dofs, dofs)] = moment / h**3 * BENDING * np.outer(lever, lever)
        along = (self.ends_m[1] - self.ends_m[0]) / h
        across = np.cross([1, 0, 0] if abs(along[2]) > 0.9999 else [0, 0, 1], along)
        across /= np.linalg.norm(across)
        turn = np.kron(np.eye(4), np.array([along, across, np.cross(along, across)]))
        matrix: Array = section.elastic_modulus_pa * turn.T @ local @ turn
        return matrix


class Mesh:
    def __init__(self, frame: Frame) -> None:
        self._frame, self.nodes_m, self.elements = frame, np.zeros((0, 3)), []
        sections = {section.name: section for section in frame.sections}
        for member in frame.members:
            for ends in zip(member.places(member.from_m), member.places(member.to_m), strict=True):
                nodes = [self._add(point) for point in np.linspace(*ends, member.pieces + 1)]
                self.elements += [
                    Element(member, sections[member.section], list(pair), self.nodes_m[list(pair)], piece)
                    for piece, pair in enumerate(pairwise(nodes))
                ]
        self._held = np.zeros((len(self.nodes_m), 6), bool)
        self.bearings: dict[int, Restraint] = {}  # by node: the supports that hold z, which do so by a spring
        for i, support in enumerate(frame.supports):
            for point in support.places(support.at_m):
                if (node := self._find(np.array(point))) is None:
                    raise InputError(f"frame.supports[{i}]: no member has a node at {point}; move it to one")
                self._held[node] |= np.isin(get_args(Freedom), support.holds)
                if "z" in support.holds and not frame.shear_building:
                    self.bearings[node] = support
        self._held[list(self.bearings), LIFT] = False

    def motions(self) -> tuple[Array, Array]:
        """Nodes × 6 × freedoms: how each freedom moves the nodes. And the floors' mass on each freedom."""
        frame, held = self._frame, self._held
        bound, rigid = held.copy(), np.zeros((len(frame.floors), 3, len(self.nodes_m), 6))
        for i, (floor, motion) in enumerate(zip(frame.floors, rigid, strict=True)):
            on = np.abs(self.nodes_m[:, 2] - floor.z_m) < TOLERANCE_M
            if not on.any() or bound[on][:, IN_PLANE].any():
                raise InputError(
                    f"frame.floors[{i}].z_m: no member ends at {floor.z_m:g} m, or a support or another "
                    "floor holds them there; give the height of a free floor"
                )
            x, y = (self.nodes_m[on, :2] - (floor.centre_m or self.nodes_m[on, :2].mean(axis=0))).T
            motion[0, on, 0] = motion[1, on, 1] = motion[2, on, 5] = 1
            motion[2, on, 0], motion[2, on, 1] = -y, x
            bound[on] |= np.isin(np.arange(6), IN_PLANE + OUT_OF_PLANE * frame.shear_building)
        motions = np.concatenate([rigid.reshape(-1, held.size), np.eye(held.size)[~bound.ravel()]])
        masses = np.zeros(len(motions))
        masses[: 3 * len(rigid)] = np.ravel([(f.mass_kg, f.mass_kg, f.inertia_kg_m2) for f in frame.floors])
        return motions.T.reshape(*held.shape, -1), masses

    def _find(self, point: Array) -> int | None:
        near = np.flatnonzero(np.linalg.norm(self.nodes_m - point, axis=1) < TOLERANCE_M)
        return int(near[0]) if len(near) else None

    def _add(self, point: Array) -> int:
        if (node := self._find(point)) is not None:
            return node
        self.nodes_m = np.vstack([self.nodes_m, point])
        return len(self.nodes_m) - 1
