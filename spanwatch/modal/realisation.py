"""From correlations to the poles of a state-space model, at any order, with each pole's sensitivity to the data.

ERA and covariance-driven SSI factor the same Hankel matrix. SSI first whitens it by the covariances of the
future and the past (canonical variates), which lifts weak modes out from under strong ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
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
        spread: Array = np.linalg.norm(self.s_pull, axis=0) / np.sqrt(2)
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
        return replace(self, shapes=self.shapes * factors, shape_pull=self.shape_pull * factors)

    def mapped(self, matrix: Array) -> "Estimates":
        """With the shapes taken to other channels by `matrix`, old × new."""
        return replace(self, shapes=self.shapes @ matrix, shape_pull=self.shape_pull @ matrix)

    @staticmethod
    def joined(parts: Sequence["Estimates"]) -> "Estimates":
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
        total = sums.sum(axis=0, dtype=float)
        self._sums, self._unit = sums, np.trace(mix @ total[:, 0]) / len(mix)
        total /= self._unit
        outputs = np.einsum("oc,clr->lor", self._mix, total)
        future, past = self._whiteners(np.einsum("oc,clr->lor", mix, total), method)

        hankel = self._hankel(outputs)
        present, shifted = hankel[: -len(mix)], hankel[len(mix) :]
        whitened = future @ present @ past.T
        power, vectors = np.linalg.eigh(whitened.T @ whitened)
        power, vectors = power[::-1], vectors[:, ::-1]
        self.singular_values = np.sqrt(np.maximum(power, 1e-14 * power[0] + 1e-30))
        root = np.sqrt(self.singular_values)
        self._left = (whitened @ vectors / root**3).T @ future
        self._right = past.T @ vectors / root
        self._transition = self._left @ shifted @ self._right
        self._output = total[:, 1 : band.rows + 1].reshape(len(total), -1) @ self._right
        if kept is not None:
            self._output[~kept] = 0

        # Half of the groups less the other half is sampling error alone. What of it lies beyond the first
        # k singular directions is the size of the false ones that it would add to a model of order k.
        signs = np.resize(np.float32([1, -1, -1, 1]), len(sums))
        contrast = np.einsum("oc,clr->lor", self._mix, np.tensordot(signs, sums, 1) / self._unit)
        error = (self._left @ self._hankel(contrast)[: -len(mix)] @ self._right) * np.outer(root, root)
        beyond = np.diag(np.square(error)[::-1, ::-1].cumsum(axis=0).cumsum(axis=1))[::-1]
        noise = 2.5 * np.sqrt(beyond / np.arange(len(root), 0, -1))
        self.signal_order = int(np.argmax(np.append(self.singular_values < noise, True)))
        self.noise = float(noise[min(self.signal_order, len(root) // 2)]) + 1e-30

    def poles(self, order: int) -> Poles:
        z, vectors = np.linalg.eig(self._transition[:order, :order])
        return Poles(z.astype(complex), (self._output[:, :order] @ vectors).T, vectors, self._band.fs)

    def strengths(self, poles: Poles, chosen: Array) -> Array:
        """The size of each chosen pole's part of the Hankel matrix, against that of the noise."""
        root = np.sqrt(self.singular_values[: len(poles.z)])
        sides = poles.vectors[:, chosen].T * root, poles.inverse[chosen] * root
        strengths: Array = np.linalg.norm(sides, axis=2).prod(axis=0) / self.noise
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
        decays = (
            decays.reshape(groups, channels, rows + 1, -1).transpose(3, 0, 2, 1).astype(complex, order="C")
        )

        z, modes = poles.z[chosen], np.arange(len(chosen))
        left = left.reshape(order, -1)
        present = decays[:, :, :-1].reshape(len(chosen), groups, -1)
        misfit = (decays[:, :, 1:].reshape(present.shape) - z[:, None, None] * present) @ left.T
        share = (present @ left[chosen, :, None])[..., 0]
        gaps = z[:, None] - poles.z
        gaps[modes, chosen] = np.inf
        shape_pull = decays[:, :, 0] + (misfit / gaps[:, None]) @ poles.shapes
        shape_pull -= share[..., None] * poles.shapes[chosen, None]
        s_pull = misfit[modes, :, chosen] / z[:, None] * poles.fs
        leverage = (1 - np.clip(share.real, 0, 0.95)) ** -0.5

        return Estimates(
            poles.s[chosen],
            poles.shapes[chosen],
            (s_pull * leverage).T,
            (shape_pull * leverage[..., None]).transpose(1, 0, 2),
            share.real.T,
        )

    def _hankel(self, correlations: Array) -> Array:
        """From lag 1 on, with one block row to spare for the shift."""
        return _blocks(sliding_window_view(correlations[1:], self._band.rows, axis=0))

    def _whiteners(self, correlations: Array, method: Method) -> tuple[Array, Array]:
        rows, references = self._band.rows, len(self._mix)
        if method == "era":
            identity = np.eye(rows * references)
            return identity, identity
        both_ways = np.concatenate([correlations[rows - 1 : 0 : -1].transpose(0, 2, 1), correlations[:rows]])
        future = _blocks(sliding_window_view(both_ways, rows, axis=0)[..., ::-1])
        whitener = _inverse_root(future)
        return whitener, whitener.reshape(len(future), rows, references)[:, ::-1].reshape(future.shape)


def _blocks(windows: Array) -> Array:
    """Rows × outputs × references × columns as one matrix."""
    return windows.transpose(0, 1, 3, 2).reshape(windows.shape[0] * windows.shape[1], -1)


def _inverse_root(covariance: Array) -> Array:
    """Weighted correlations need not be quite positive definite, so the ridge grows until they are."""
    for ridge in RIDGE * 3.0 ** np.arange(12):
        factor, failed = lapack.dpotrf(covariance + ridge * np.eye(len(covariance)), lower=True)
        if not failed:
            break
    inverse: Array = lapack.dtrtri(factor, lower=True)[0]
    return inverse
