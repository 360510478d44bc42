"""From correlations to the poles of a model of any order, and how far the data could move them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from spanwatch.modal.bands import Band
from spanwatch.modal.subspace import factor
from spanwatch.samples import Array

Method = Literal["era", "ssi"]
MAX_ORDER = 72  # or half of a larger matrix
MAX_DAMPING = 0.2  # leaves less than a third of a swing after one cycle


@dataclass(frozen=True)
class Poles:
    """All eigenvalues of one model order, with their complex shapes as poles × channels."""

    z: Array
    shapes: Array
    vectors: Array
    fs: float

    @cached_property
    def inverse(self) -> Array:
        inverse: Array = lapack.zgesv(self.vectors, np.eye(len(self.z)))[2]
        return inverse

    @cached_property
    def s(self) -> Array:
        s: Array = np.log(self.z + 1e-30) * self.fs
        return s

    @cached_property
    def frequency_hz(self) -> Array:
        return np.abs(self.s) / (2 * np.pi)

    @cached_property
    def damping_ratio(self) -> Array:
        ratio: Array = -self.s.real / (np.abs(self.s) + 1e-30)
        return ratio

    @property
    def oscillating(self) -> Array:
        """One of each conjugate pair, unless it dies away within a cycle or so."""
        oscillating: Array = (self.z.imag > 0) & (self.damping_ratio < MAX_DAMPING)
        return oscillating

    @staticmethod
    def pooled(models: Sequence[Poles]) -> tuple[Poles, Array]:
        """The poles of several orders together, less their vectors, and the order that each is from."""
        z, shapes = np.concatenate([m.z for m in models]), np.concatenate([m.shapes for m in models])
        orders = np.array([len(model.z) for model in models])
        return Poles(z, shapes, np.empty(0), models[0].fs), orders.repeat(orders)


@dataclass(frozen=True)
class Estimates:
    """Chosen poles, and each group's influence on them: the infinitesimal jackknife (Efron, 1982)."""

    s: Array  # modes
    shapes: Array  # modes × channels, complex
    s_influence: Array  # groups × modes
    shape_influence: Array  # groups × modes × channels
    share: Array  # groups × modes: each group's part in the estimate

    @property
    def spread(self) -> Array:
        """Each pole's standard deviation, in radians per second."""
        spread: Array = spread_of(self.s_influence) * 0.5**0.5
        return spread

    def subset(self, modes: Array | slice) -> Estimates:
        return Estimates(
            self.s[modes],
            self.shapes[modes],
            self.s_influence[:, modes],
            self.shape_influence[:, modes],
            self.share[:, modes],
        )

    def scaled(self, factors: Array) -> Estimates:
        """With the shapes multiplied, channel by channel."""
        return Estimates(
            self.s, self.shapes * factors, self.s_influence, self.shape_influence * factors, self.share
        )

    def mapped(self, matrix: Array) -> Estimates:
        """With the shapes taken to other channels by `matrix`, old × new."""
        return replace(self, shapes=self.shapes @ matrix, shape_influence=self.shape_influence @ matrix)

    @staticmethod
    def joined(parts: Sequence[Estimates]) -> Estimates:
        """Parts with fewer groups lack the oldest, as when a window holds one band's influences over."""
        if len(parts) == 1:
            return parts[0]
        groups = max(len(part.share) for part in parts)

        def side_by_side(arrays: list[Array]) -> Array:
            return np.concatenate([_padded(array, groups) for array in arrays], axis=1)

        return Estimates(
            np.concatenate([part.s for part in parts]),
            np.concatenate([part.shapes for part in parts]),
            side_by_side([part.s_influence for part in parts]),
            side_by_side([part.shape_influence for part in parts]),
            side_by_side([part.share for part in parts]),
        )


def _padded(array: Array, length: int) -> Array:
    """With zeros in front."""
    if len(array) == length:
        return array
    return np.concatenate([np.zeros((length - len(array), *array.shape[1:]), array.dtype), array])


def spread_of(influences: Array) -> Array:
    """The standard deviation that the groups' influences add up to."""
    spread: Array = np.sqrt(np.square(np.abs(influences)).sum(axis=0))
    return spread


@dataclass(frozen=True)
class Linearisation:
    """How chosen poles and their shapes follow the correlations, by first-order perturbation theory."""

    s: Array
    z: Array
    shapes: Array
    fs: float
    chosen: Array  # their places among all the model's poles
    right: Array  # takes a channel's correlations to each mode's free decay
    left: Array  # takes a free decay to the coordinates of all the poles
    mixing: Array  # modes × poles × channels: what a misfit in each coordinate adds to a shape

    def estimates(self, sums: Array) -> Estimates:
        """With the influence of each group of the `sums` that the poles were found in."""
        s_influence, shape_influence, share = self._influences(sums)
        leverage = (1 - share.real.clip(0, 0.95)) ** -0.5
        return Estimates(
            self.s,
            self.shapes,
            (s_influence * leverage).T.astype(complex),
            (shape_influence * leverage[..., None]).transpose(1, 0, 2),
            share.real.T,
        )

    def step(self, total: Array) -> tuple[Array, Array, Array]:
        """For other correlations, by Newton's method: the change of each pole and shape, and its growth."""
        s_influence, shape_influence, share = self._influences(total[None])
        return (s_influence / share)[:, 0], shape_influence[:, 0] / share, share[:, 0]

    def _influences(self, sums: Array) -> tuple[Array, Array, Array]:
        """By mode and group: the part that it adds to the pole and to the shape, and its share."""
        (groups, channels, *_), count = sums.shape, len(self.z)
        lagged = sums.reshape(groups * channels, -1).astype(np.float32, copy=False)
        decays = (lagged @ self.right).view(np.complex64).reshape(groups, channels, -1, count)
        decays = np.ascontiguousarray(decays.transpose(3, 0, 2, 1))
        present = decays[:, :, :-1].reshape(count, groups, -1)
        misfit = decays[:, :, 1:].reshape(present.shape) - self.z[:, None, None] * present
        misfit = (misfit.reshape(count * groups, -1) @ self.left.T).reshape(count, groups, -1)
        share = (present @ self.left[self.chosen, :, None])[..., 0]
        return (
            misfit[np.arange(count), :, self.chosen] * (self.fs / self.z[:, None]),
            decays[:, :, 0] + misfit @ self.mixing - share[..., None] * self.shapes[:, None],
            share,
        )


class Realisation:
    def __init__(
        self, sums: Array, mix: Array, band: Band, method: Method, kept: Array | None = None
    ) -> None:
        """`sums` is groups × channels × lags × references. Channels outside `kept` are not modelled."""
        self._band, self._mix, references = band, mix if kept is None else mix * kept, len(mix)
        # Half of the groups less the other half is sampling error alone.
        total, contrast = (
            (_halves(len(sums)) @ sums.reshape(len(sums), -1)).astype(float).reshape(2, len(sums[0]), -1)
        )
        self._sums, self._unit = sums, np.vdot(mix.T, total[:, :references]) / references
        total /= self._unit
        hankel_places, toeplitz_places = _places(band.rows, references)
        hankel = (self._mix @ total).take(hankel_places)
        present, shifted = hankel[:-references], hankel[references:]
        contrast -= total * (np.vdot(contrast, total) / np.vdot(total, total))  # one half may be louder
        error = (self._mix @ contrast / self._unit).take(hankel_places[:-references])
        toeplitz = (mix @ total).take(toeplitz_places) if method == "ssi" else None
        self.subspace = subspace = factor(present, error, toeplitz, references)
        self.max_order = most = min(max(MAX_ORDER, len(present) // 2), len(subspace.left))
        self._transition = subspace.left[:most] @ shifted @ subspace.right[:, :most]
        self._output = total[:, references : (band.rows + 1) * references] @ subspace.right
        if kept is not None:
            self._output[~kept] = 0

    def poles(self, order: int) -> Poles:
        real, imaginary, _, packed, _ = lapack.dgeev(self._transition[:order, :order], compute_vl=False)
        vectors, pairs = packed.astype(complex), np.flatnonzero(imaginary > 0)
        vectors.imag[:, pairs] = packed[:, pairs + 1]
        vectors[:, pairs + 1] = vectors[:, pairs].conj()
        return Poles(real + 1j * imaginary, (self._output[:, :order] @ vectors).T, vectors, self._band.fs)

    def strengths(self, poles: Poles, chosen: Array) -> Array:
        """The size of each chosen pole's part of the Hankel matrix, against that of the noise."""
        values = self.subspace.singular_values[: len(poles.z)]
        right, left = (
            values @ np.abs(poles.vectors[:, chosen]) ** 2,
            np.abs(poles.inverse[chosen]) ** 2 @ values,
        )
        strengths: Array = np.sqrt(right * left) / self.subspace.noise
        return strengths

    def estimates(self, poles: Poles, chosen: Array) -> Estimates:
        return self.linearised(poles, chosen).estimates(self._sums)

    def linearised(self, poles: Poles, chosen: Array) -> Linearisation:
        rows, order, references = self._band.rows, len(poles.z), len(self._mix)
        left = (self.subspace.left[:order].reshape(-1, references) @ self._mix).reshape(order, -1)
        right = self.subspace.right[:, :order] @ poles.vectors[:, chosen] / self._unit
        # A group's Hankel matrix times a mode's right vector is the free decay which that group sees.
        banded = np.zeros(((self._band.lags + 1) * references, rows + 1, len(chosen)), np.complex64)
        for row in range(rows + 1):
            banded[(1 + row) * references : (1 + row + rows) * references, row] = right
        gaps = poles.z[chosen, None] - poles.z
        gaps[np.arange(len(chosen)), chosen] = np.inf
        return Linearisation(
            poles.s[chosen],
            poles.z[chosen].astype(np.complex64),
            poles.shapes[chosen],
            poles.fs,
            chosen,
            banded.reshape(len(banded), -1).view(np.float32),
            (poles.inverse @ left).astype(np.complex64),
            (poles.shapes / gaps[..., None]).astype(np.complex64),
        )


@cache
def _places(rows: int, references: int) -> tuple[Array, Array]:
    """Where the entries of two block matrices lie in outputs × lags × references.

    The Hankel matrix starts at lag 1, with one block row to spare for the shift. The Toeplitz matrix is the
    covariance of the future, of which only the lower triangle is read.
    """
    row, output, column, reference = np.ogrid[: rows + 1, :references, :rows, :references]
    first = output * (2 * rows + 1) * references + reference
    hankel, toeplitz = first + (row + column + 1) * references, first + np.abs(row - column) * references
    return hankel.reshape(-1, rows * references), toeplitz[:-1].reshape(-1, rows * references)


@cache
def _halves(groups: int) -> Array:
    return np.array([np.ones(groups), np.resize([1, -1, -1, 1], groups)], np.float32)
