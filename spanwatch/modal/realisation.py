"""From correlations to the poles of a state-space model of any order, and how far the data could move them.

ERA and covariance-driven SSI factor the same Hankel matrix. SSI first whitens it by the covariances of the
future and the past (canonical variates), which lifts weak modes out from under strong ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from spanwatch.modal.bands import Band
from spanwatch.samples import Array

Method = Literal["era", "ssi"]
RIDGE = 1e-3  # whitening stops this far below the mean spectrum


@dataclass(frozen=True)
class Poles:
    """All eigenvalues of one model order, with their complex shapes as poles × channels."""

    z: Array
    shapes: Array
    vectors: Array
    fs: float

    @cached_property
    def inverse(self) -> Array:
        return np.linalg.inv(self.vectors)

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


@dataclass(frozen=True)
class Estimates:
    """Chosen poles, and how far each group of the data moves them: a jackknife, to first order."""

    s: Array  # modes
    shapes: Array  # modes × channels, complex
    s_pull: Array  # groups × modes
    shape_pull: Array  # groups × modes × channels
    share: Array  # groups × modes: each group's part in the estimate

    @property
    def spread(self) -> Array:
        """Each pole's standard deviation, in radians per second."""
        spread: Array = np.sqrt(np.vecdot(self.s_pull.T, self.s_pull.T).real / 2)
        return spread

    def subset(self, modes: Array) -> "Estimates":
        return Estimates(
            self.s[modes],
            self.shapes[modes],
            self.s_pull[:, modes],
            self.shape_pull[:, modes],
            self.share[:, modes],
        )

    def scaled(self, factors: Array) -> "Estimates":
        """With the shapes multiplied, channel by channel."""
        return Estimates(self.s, self.shapes * factors, self.s_pull, self.shape_pull * factors, self.share)

    def mapped(self, matrix: Array) -> "Estimates":
        """With the shapes taken to other channels by `matrix`, old × new."""
        return replace(self, shapes=self.shapes @ matrix, shape_pull=self.shape_pull @ matrix)

    @staticmethod
    def joined(parts: Sequence["Estimates"]) -> "Estimates":
        if len(parts) == 1:
            return parts[0]
        return Estimates(
            np.concatenate([part.s for part in parts]),
            np.concatenate([part.shapes for part in parts]),
            np.concatenate([part.s_pull for part in parts], axis=1),
            np.concatenate([part.shape_pull for part in parts], axis=1),
            np.concatenate([part.share for part in parts], axis=1),
        )


class Realisation:
    def __init__(
        self, sums: Array, mix: Array, band: Band, method: Method, kept: Array | None = None
    ) -> None:
        """`sums` is groups × channels × lags × references. Channels outside `kept` are not modelled."""
        self._band, self._mix = band, mix if kept is None else mix * kept
        # Half of the groups less the other half is sampling error alone.
        total, contrast = (
            (_halves(len(sums)) @ sums.reshape(len(sums), -1)).astype(float).reshape(2, len(sums[0]), -1)
        )
        references = len(mix)
        self._sums, self._unit = sums, np.trace(mix @ total[:, :references]) / references
        total /= self._unit
        contrast -= total * (np.vdot(contrast, total) / np.vdot(total, total))  # one half may just be louder
        hankel_places, toeplitz_places = _places(band.rows, references)
        hankel = (self._mix @ total).take(hankel_places)
        present, shifted = hankel[:-references], hankel[references:]
        future: Array
        past: Array
        if method == "ssi":
            future = _inverse_root((mix @ total).take(toeplitz_places))
            past = future.reshape(len(future), band.rows, references)[:, ::-1].reshape(future.shape)
        else:
            future = past = np.eye(len(present))

        whitened = future @ present @ past.T
        # Whitened, the matrix has so small a range that single precision finds its directions.
        solver = lapack.ssyevd if method == "ssi" else lapack.dsyevd
        vectors = solver(whitened.T @ whitened)[1][:, ::-1].astype(float)
        images = whitened @ vectors
        self.singular_values = np.sqrt(
            np.vecdot(images.T, images.T) + 1e-14 * np.vdot(whitened, whitened) + 1e-30
        )
        root = np.sqrt(self.singular_values)
        self._left, self._right = (images / root**3).T @ future, past.T @ (vectors / root)
        self._transition = self._left @ shifted @ self._right
        self._output = total[:, references : (band.rows + 1) * references] @ self._right
        if kept is not None:
            self._output[~kept] = 0

        # The error that lies beyond the first k singular directions is the size of the false ones that it
        # would add to a model of order k.
        error = self._left @ (self._mix @ contrast).take(hankel_places[:-references]) @ self._right
        squares = np.square(error) * np.outer(self.singular_values, self.singular_values / self._unit**2)
        beyond = np.bincount(_corners(len(root)), squares.ravel())[::-1].cumsum()[::-1]
        noise = np.maximum(
            2.5 * np.sqrt(beyond / np.arange(len(root), 0, -1)), 3 * self.singular_values[-len(root) // 4]
        )
        reach = len(root) * 3 // 4
        above = np.flatnonzero(self.singular_values[:reach] > noise[2 : reach + 2])  # beyond it and its twin
        self.signal_order = int(above[-1]) + 1 if len(above) else 0
        self.noise = float(noise[min(self.signal_order + 1, len(root) // 2)])

    def poles(self, order: int) -> Poles:
        real, imaginary, _, packed, _ = lapack.dgeev(self._transition[:order, :order], compute_vl=False)
        vectors, pairs = packed.astype(complex), np.flatnonzero(imaginary > 0)
        vectors.imag[:, pairs] = packed[:, pairs + 1]
        vectors[:, pairs + 1] = vectors[:, pairs].conj()
        return Poles(real + 1j * imaginary, (self._output[:, :order] @ vectors).T, vectors, self._band.fs)

    def strengths(self, poles: Poles, chosen: Array) -> Array:
        """The size of each chosen pole's part of the Hankel matrix, against that of the noise."""
        values = self.singular_values[: len(poles.z)]
        right, left = (
            values @ np.abs(poles.vectors[:, chosen]) ** 2,
            np.abs(poles.inverse[chosen]) ** 2 @ values,
        )
        strengths: Array = np.sqrt(right * left) / self.noise
        return strengths

    def estimates(self, poles: Poles, chosen: Array) -> Estimates:
        rows, order, (groups, channels, _, references) = self._band.rows, len(poles.z), self._sums.shape
        left = (poles.inverse @ self._left[:order]).reshape(order, rows, -1) @ self._mix
        right = (self._right[:, :order] @ poles.vectors[:, chosen]).reshape(rows, references, -1) / self._unit

        # Each group's Hankel matrix times a mode's right vector: the free decay which that group sees.
        banded = np.zeros((self._band.lags + 1, references, rows + 1, len(chosen)), np.complex64)
        for row in range(rows + 1):
            banded[1 + row : 1 + row + rows, :, row] = right
        lagged = self._sums.reshape(groups * channels, -1).astype(np.float32, copy=False)
        decays = (lagged @ banded.reshape(lagged.shape[1], -1).view(np.float32)).view(np.complex64)
        decays = np.ascontiguousarray(decays.reshape(groups, channels, rows + 1, -1).transpose(3, 0, 2, 1))

        z, modes = poles.z[chosen], np.arange(len(chosen))
        left = left.reshape(order, -1).astype(np.complex64)
        present = decays[:, :, :-1].reshape(len(chosen), groups, -1)
        misfit = decays[:, :, 1:].reshape(present.shape) - z.astype(np.complex64)[:, None, None] * present
        misfit = (misfit.reshape(-1, left.shape[1]) @ left.T).reshape(len(chosen), groups, order)
        share = (present @ left[chosen, :, None])[..., 0]
        gaps = z[:, None] - poles.z
        gaps[modes, chosen] = np.inf
        shape_pull = decays[:, :, 0] + (misfit / gaps[:, None]) @ poles.shapes
        shape_pull -= share[..., None] * poles.shapes[chosen, None]
        s_pull = misfit[modes, :, chosen] / z[:, None] * poles.fs
        leverage = (1 - share.real.clip(0, 0.95)) ** -0.5

        return Estimates(
            poles.s[chosen],
            poles.shapes[chosen],
            (s_pull * leverage).T,
            (shape_pull * leverage[..., None]).transpose(1, 0, 2),
            share.real.T,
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


@cache
def _corners(size: int) -> Array:
    """For each entry of a square matrix, the last trailing square that holds it."""
    return np.minimum.outer(np.arange(size), np.arange(size)).ravel()


def _inverse_root(covariance: Array) -> Array:
    """Weighted correlations need not be quite positive definite, so the ridge grows until they are."""
    for growth in range(12):
        factor, failed = lapack.dpotrf(covariance + RIDGE * 3**growth * np.eye(len(covariance)), lower=True)
        if not failed:
            break
    inverse: Array = lapack.dtrtri(factor, lower=True)[0]
    return inverse
