"""The directions in which a Hankel matrix of correlations is strongest, and how many stand above its noise.

ERA and covariance-driven SSI factor the same matrix. SSI first whitens it by the covariances of the future
and the past (canonical variates), which lifts weak modes out from under strong ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from spanwatch.samples import Array

RIDGE = 1e-3  # whitening stops this far below the mean spectrum
SPARE_ORDER = 12  # that a model needs above its signal's; the matrix must hold twice their sum


@dataclass(frozen=True)
class Subspace:
    """`left` times the Hankel matrix times `right` is the identity. The strongest directions come first."""

    left: Array
    right: Array
    singular_values: Array
    signal_order: int
    noise: float  # the size of a singular value that sampling error alone gives

    @property
    def is_full(self) -> bool:
        """Whether the signal takes up so much of the matrix that weak or close modes may be left out."""
        return 2 * (self.signal_order + SPARE_ORDER) > len(self.left)


def factor(hankel: Array, error: Array, toeplitz: Array | None, references: int) -> Subspace:
    """`error` is a sample of the matrix's own. With `toeplitz`, the future's covariance, this is SSI."""
    if toeplitz is None:
        future = past = np.eye(len(hankel))
    else:
        future = _inverse_root(toeplitz)
        past = future.reshape(len(future), -1, references)[:, ::-1].reshape(future.shape)
    whitened = future @ hankel @ past.T
    # Whitened, the matrix has so small a range that single precision finds its directions.
    solver = lapack.dsyevd if toeplitz is None else lapack.ssyevd
    vectors = solver(whitened.T @ whitened)[1][:, ::-1].astype(float)
    images = whitened @ vectors
    squares = np.square(images).sum(axis=0)
    values = np.sqrt(squares + 1e-14 * squares.sum() + 1e-30)
    root, size = np.sqrt(values), len(values)
    left, right = (images / (values * root)).T @ future, past.T @ (vectors / root)

    # The error that lies beyond the first k singular directions is the size of the false ones that it
    # would add to a model of order k.
    # It is found by taking away the strong directions' share, since rounding blurs the weakest.
    error = future @ error @ (right * root)
    shares = np.square((images / values).T @ error)
    beyond = np.triu(np.vecdot(error.T, error.T) - shares.cumsum(axis=0) + shares).sum(axis=1).clip(0)
    noise = np.maximum(2.5 * np.sqrt(beyond / np.arange(size, 0, -1)), 3 * values[-size // 4])
    reach = size * 3 // 4
    above = np.flatnonzero(values[:reach] > noise[2 : reach + 2])  # beyond it and its twin
    order = int(above[-1]) + 1 if len(above) else 0
    return Subspace(left, right, values, order, float(noise[min(order + 1, size // 2)]))


def _inverse_root(covariance: Array) -> Array:
    """Weighted correlations need not be quite positive definite, so the ridge grows until they are."""
    for growth in range(12):
        root, failed = lapack.dpotrf(covariance + RIDGE * 3**growth * np.eye(len(covariance)), lower=True)
        if not failed:
            break
    inverse: Array = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
    return inverse
