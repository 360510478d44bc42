"""A frame, grillage or truss in three dimensions, with rigid floors and lumped mass."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

import numpy as np
from scipy import sparse

from spanwatch.config import Sensor, Zone
from spanwatch.config.structure_frame import Frame
from spanwatch.errors import InputError
from spanwatch.samples import Array
from spanwatch.structures.mesh import Element, Mesh
from spanwatch.structures.model import Site, SiteKind, StructuralModel, Unknown

AXES = {"longitudinal": 0, "transverse": 1, "vertical": 2}
MAX_LOSS = 0.98  # a frame outlives the loss of a member


class FrameModel(StructuralModel):
    """The parts are the elements."""

    def __init__(self, frame: Frame) -> None:
        self._mesh = mesh = Mesh(frame)
        self.elements = len(mesh.elements)
        self.parts = [_site(element, frame.axis) for element in mesh.elements]
        self._middles_m: Array = np.array([part.x_m for part in self.parts])
        self._names = [element.member.name for element in mesh.elements]

        motions, floor_masses = mesh.motions()
        matrices: list[sparse.csr_array] = []
        masses: Array = np.zeros(len(motions))
        for element in mesh.elements:
            motion = sparse.csr_array(motions[element.nodes].reshape(12, -1))
            matrices.append(motion.T @ sparse.csr_array(element.stiffness()) @ motion)
            masses[element.nodes] += element.mass_kg / 2
        inertias: Array = masses[:, None, None] * motions[:, :3]
        mass: Array = np.diag(floor_masses) + np.tensordot(inertias, motions[:, :3], ([0, 1], [0, 1]))
        # Where only truss bars meet, nothing turns the node.
        kept = np.flatnonzero((sum(matrix.diagonal() for matrix in matrices) > 0) | (np.diag(mass) > 0))
        self._motions, self.mass = motions[..., kept], mass[np.ix_(kept, kept)]
        self._stiffnesses = sparse.vstack([m[kept][:, kept].reshape((1, -1)) for m in matrices]).tocsr().T
        self._require_stable()

    def stiffness(self, condition: Array) -> Array:
        stiffness: Array = (self._stiffnesses @ (1 - condition)).reshape(self.mass.shape)
        return stiffness

    def readings(self, sensors: Sequence[Sensor]) -> Array:
        """A sensor is rigidly fixed to the nearest point of any element."""
        ends = np.array([element.ends_m for element in self._mesh.elements])
        legs, rows = ends[:, 1] - ends[:, 0], []
        for sensor in sensors:
            offsets = np.array([sensor.x_m, sensor.y_m, sensor.z_m]) - ends[:, 0]
            along = np.clip((offsets * legs).sum(axis=1) / (legs**2).sum(axis=1), 0, 1)
            arms = offsets - along[:, None] * legs
            i = int(np.linalg.norm(arms, axis=1).argmin())
            if np.linalg.norm(arms[i]) > np.linalg.norm(legs, axis=1).max():
                raise InputError(
                    f"sensor {sensor.id} is {np.linalg.norm(arms[i]):.1f} m from the nearest member: "
                    "give its x_m, y_m and z_m in the frame's axes"
                )
            first, second = self._motions[self._mesh.elements[i].nodes]
            motion = (1 - along[i]) * first + along[i] * second
            rows.append((motion[:3] + np.cross(motion[3:].T, arms[i]).T)[AXES[sensor.direction]])
        return np.array(rows)

    def cover(self, from_m: float, to_m: float, members: str = "*") -> Array:
        """An element lies where its middle does. One on a border, as a floor's beam, counts below."""
        named = {name for name in set(self._names) if fnmatchcase(name, members)}
        middles_m = np.maximum(self._middles_m, self._middles_m.min() + 2e-6) - 1e-6
        cover: Array = (from_m < middles_m) & (middles_m <= to_m) & [name in named for name in self._names]
        if not cover.any():
            raise InputError(
                f"no member named {members} has its middle from {from_m:g} to {to_m:g} m: "
                "widen that zone, or cut the members into more pieces"
            )
        return cover.astype(float)

    def zone_loss(self, conditions: Array, zone: Zone) -> Array:
        """Members share the load, so this is their mean loss."""
        cover = self.cover(zone.from_m, zone.to_m, zone.members)
        loss: Array = conditions @ cover / cover.sum()
        return loss

    def draw_damage(self, condition: Array, zone: Zone, rng: np.random.Generator) -> Array:
        chosen = np.flatnonzero(self.cover(zone.from_m, zone.to_m, zone.members))
        loss = self._pattern(
            chosen if rng.random() < 0.5 else rng.choice(chosen), MAX_LOSS * rng.random() ** 1.3
        )
        worse: Array = 1 - (1 - condition) * (1 - loss)
        return worse

    def sites(self, zones: Sequence[Zone]) -> Iterator[tuple[Site, Array]]:
        for i, part in enumerate(self.parts):
            yield part, np.array([i])
        for zone in zones:
            cover = self.cover(zone.from_m, zone.to_m, zone.members)
            yield Site(SiteKind.MEMBER, zone.name, zone.from_m, zone.to_m), np.flatnonzero(cover)

    def unknowns(self) -> list[Unknown]:
        sections = np.array([element.section.name for element in self._mesh.elements])
        return [
            Unknown("stiffness", 0, self._pattern(slice(None)), 0.3),
            *(
                Unknown(f"section {name}", 1, self._pattern(sections == name), 0.15)
                for name in np.unique(sections)
            ),
            *(Unknown(part.name, 2, self._pattern(i), 0.05) for i, part in enumerate(self.parts)),
        ]

    def _require_stable(self) -> None:
        stiffness = self.stiffness(self.intact())
        scale = np.sqrt(np.maximum(np.diag(stiffness), 1e-30))
        if not self.mass.any():
            raise InputError("the frame has no mass that is free to move: check its densities and supports")
        power, motions = np.linalg.eigh(stiffness / np.outer(scale, scale))
        if power[0] < 1e-12:
            node = np.abs(self._motions @ (motions[:, 0] / scale)).max(axis=1).argmax()
            raise InputError(
                "the frame is a mechanism, loose at ({:g}, {:g}, {:g}) m: add a support or a member there. "
                "Members join only at their nodes".format(*self._mesh.nodes_m[node])
            )


def _site(element: Element, axis: int) -> Site:
    middle_m: Array = element.ends_m.mean(axis=0)
    name = "{} at ({:g}, {:g}, {:g}) m".format(element.member.name, *middle_m.round(2))
    from_m, to_m = sorted(float(end[axis]) for end in element.ends_m)
    return Site(SiteKind.MEMBER, name, from_m, to_m)
