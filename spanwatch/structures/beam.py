"""A continuous Euler-Bernoulli beam on pinned supports, with consistent mass."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from spanwatch.config import Beam, Zone
from spanwatch.samples import Array

ELEMENT_SIZES_M = (20, 10, 5, 2.5, 2, 1, 0.5, 0.25, 0.2, 0.1, 0.05)
MIN_ELEMENTS = 40
STIFFNESS = np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]])
MASS = np.array([[156, 22, 54, -13], [22, 4, 13, -3], [54, 13, 156, -22], [-13, -3, -22, 4]]) / 420


@dataclass(frozen=True)
class Part:
    """Something that can be damaged. Its severity runs from 0 (intact) towards 1."""

    kind: str  # "deck", "softened support" or "seized support"
    name: str
    x_m: float


class BeamModel:
    """Gives the modes of any *condition*: an array with one severity for each of `parts`.

    An element's severity is its loss of bending stiffness. A support's is 1/2 where it has become as flexible
    (softened), or as stiff in rotation (seized), as the deck beside it.
    """

    def __init__(self, beam: Beam) -> None:
        spans = np.array(beam.spans_m, float)
        size = next((s for s in ELEMENT_SIZES_M if spans.sum() / s >= MIN_ELEMENTS), ELEMENT_SIZES_M[-1])
        counts = np.maximum(np.round(spans / size).astype(int), 4)
        lengths = np.repeat(spans / counts, counts)
        self.nodes_m = np.concatenate([[0], np.cumsum(lengths)])
        self.elements = len(lengths)
        self.length_m = float(spans.sum())
        self._supports = np.concatenate([[0], np.cumsum(counts)])
        self.parts = [
            Part("deck", f"element {i + 1}", float(x)) for i, x in enumerate(self.nodes_m[1:] - lengths / 2)
        ] + [
            Part(kind, f"support {i + 1}", float(x))
            for kind in ("softened support", "seized support")
            for i, x in enumerate(self.nodes_m[self._supports])
        ]

        self._dofs = 2 * np.arange(self.elements)[:, None] + np.arange(4)
        lever = lengths[:, None] ** np.array([0, 1, 0, 1])
        levers, h = lever[:, :, None] * lever[:, None, :], lengths[:, None, None]
        self._element_stiffness = beam.bending_stiffness_n_m2 / h**3 * STIFFNESS * levers
        self.mass = self._assemble(beam.mass_kg_per_m * h * MASS * levers)
        beside = np.maximum(np.append(spans, 0), np.insert(spans, 0, 0))
        self._vertical_n_per_m = 48 * beam.bending_stiffness_n_m2 / beside**3
        self._rotational_n_m = 4 * beam.bending_stiffness_n_m2 / beside

    def intact(self) -> Array:
        return np.zeros(len(self.parts))

    def modes(self, condition: Array, count: int) -> tuple[Array, Array]:
        """The lowest frequencies in Hz, and their mass-normalised vectors (degrees of freedom × modes)."""
        loss = condition[: self.elements]
        softened, seized = condition[self.elements :].reshape(2, -1)
        stiffness = self._assemble((1 - loss)[:, None, None] * self._element_stiffness)
        lift, turn = 2 * self._supports, 2 * self._supports + 1
        stiffness[lift, lift] += self._vertical_n_per_m * (1 - softened) / (softened + 1e-12)
        stiffness[turn, turn] += self._rotational_n_m * seized / (1 - seized)
        # Solving for 1/ω² keeps the low modes exact beside the all but rigid supports.
        size = len(stiffness)
        inverse, vectors = eigh(
            self.mass, stiffness, subset_by_index=(size - count, size - 1), check_finite=False
        )
        omega = inverse[::-1] ** -0.5
        return omega / (2 * np.pi), vectors[:, ::-1] * omega

    def deflection(self, x_m: Array) -> Array:
        """The matrix that takes degrees of freedom to the deflection at each of `x_m`."""
        element = np.clip(np.searchsorted(self.nodes_m, x_m) - 1, 0, self.elements - 1)
        h = np.diff(self.nodes_m)[element]
        s = (x_m - self.nodes_m[element]) / h
        hermite = [1 - 3 * s**2 + 2 * s**3, h * s * (1 - s) ** 2, 3 * s**2 - 2 * s**3, h * s**2 * (s - 1)]
        matrix = np.zeros((len(x_m), len(self.mass)))
        np.put_along_axis(matrix, self._dofs[element], np.stack(hermite, axis=1), axis=1)
        return matrix

    def damaged(self, condition: Array, from_m: float, to_m: float, loss: float) -> Array:
        """`condition` with a further loss over a stretch. Flexibilities add within a partly covered element."""
        return 1 - (1 - condition) / (1 + self._cover(from_m, to_m) * loss / (1 - loss))

    def zone_loss(self, conditions: Array, zone: Zone) -> Array:
        """The uniform loss over `zone` that adds as much flexibility there as each condition does."""
        cover = self._cover(zone.from_m, zone.to_m)
        flexibility: Array = (conditions / (1 - conditions)) @ (cover > 1e-9) / cover.sum()
        return flexibility / (1 + flexibility)

    def mirrored_parts(self) -> Array | None:
        """For each part, the one that faces it across the middle; None if the beam is not symmetric."""
        supports_m = self.nodes_m[self._supports]
        if not np.allclose(supports_m, self.length_m - supports_m[::-1], atol=1e-3):
            return None
        groups = np.split(np.arange(len(self.parts)), [self.elements, self.elements + len(supports_m)])
        return np.concatenate([group[::-1] for group in groups])

    def _cover(self, from_m: float, to_m: float) -> Array:
        cover = self.intact()
        cover[: self.elements] = np.diff(np.clip(self.nodes_m, from_m, to_m)) / np.diff(self.nodes_m)
        return cover

    def _assemble(self, matrices: Array) -> Array:
        size = 2 * len(self.nodes_m)
        cells = self._dofs[:, :, None] * size + self._dofs[:, None, :]
        return np.bincount(cells.ravel(), matrices.ravel(), size * size).reshape(size, size)
