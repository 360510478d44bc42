"""How hard the structure is being driven, sample by sample.

What a short autoregression cannot predict is new excitation. Weighting each sample inversely to the
excitation that follows it favours free decays, which are exact and carry no vehicle's mass.
"""

import numpy as np
from scipy.linalg import lapack

from spanwatch.samples import Array

FLOOR = 1e-7  # of a channel's variance: about what single precision resolves
RUN = 16  # samples share one weight in runs of this length while the predictor is fitted
ROUNDS = 5
EVEN = 4.0  # where no run is this many times as loud as another, weights would change nothing


def histories(pieces: Array, memory: int) -> Array:
    """References × pieces × samples as runs × `RUN` × (each sample with its past, oldest first)."""
    references, count, length = pieces.shape
    by_time = np.ascontiguousarray(pieces.transpose(1, 2, 0))
    shape = (count, (length - memory) // RUN * RUN, (memory + 1) * references)
    overlapping: Array = np.ndarray(shape, by_time.dtype, by_time, strides=by_time.strides)
    return overlapping.astype(float).reshape(-1, RUN, shape[-1])


def run_powers(runs: Array, whitener: Array | None) -> Array:
    """How badly `whitener` predicts each run of `histories`."""
    errors = runs if whitener is None else runs.reshape(-1, runs.shape[-1]) @ whitener.T
    errors = errors.reshape(len(runs), -1)
    powers: Array = np.vecdot(errors, errors) / errors.shape[1] + FLOOR
    return powers


def weighted_gram(runs: Array, powers: Array) -> Array:
    rows = (runs * powers[:, None, None] ** -0.5).reshape(-1, runs.shape[-1])
    gram: Array = rows.T @ rows
    return gram


def solve_whitener(gram: Array, references: int) -> Array:
    """The matrix that takes a sample with its past to uncorrelated prediction errors."""
    gram = gram.copy()
    gram.flat[:: len(gram) + 1] += FLOOR * gram.trace() / len(gram) + 1e-30
    factor = lapack.dpotrf(gram, lower=True)[0]
    errors = factor[-references:, -references:]
    whitener: Array = lapack.dtrtri(factor, lower=True)[0][-references:]
    return whitener * float(np.sqrt(np.vdot(errors, errors) / references))


def fit_whitener(runs: Array, references: int) -> Array:
    """Reweighted least squares, which settles on the free decays where there are any."""
    powers = run_powers(runs, None)
    for _ in range(ROUNDS):
        whitener = solve_whitener(weighted_gram(runs, powers), references)
        powers = run_powers(runs, whitener)
        if powers.max() < EVEN * powers.min():
            break
    return whitener


def weights(frames: Array, whitener: Array, horizon: int) -> Array:
    """Frames × samples, for each sample that has its past and `horizon` later samples in its frame."""
    references, count, length = frames.shape
    memory = whitener.shape[1] // references - 1
    line, taps = frames.reshape(references, -1), whitener.astype(np.float32)
    size = line.shape[1] - memory
    errors = taps[:, :references] @ line[:, :size]
    for lag in range(1, memory + 1):
        errors += taps[:, lag * references : (lag + 1) * references] @ line[:, lag : size + lag]

    # The power ahead, summed by doubling: a running sum would lose the quiet stretches to rounding.
    ahead, reach = np.einsum("it,it->t", errors, errors)[1:], 1
    while reach < horizon:
        step = min(reach, horizon - reach)
        ahead, reach = ahead[:-step] + ahead[step:], reach + step
    ahead += FLOOR * horizon * references
    result = np.empty(count * length, np.float32)
    np.divide(1, ahead * np.sqrt(ahead), out=result[: len(ahead)])
    return result.reshape(count, length)[:, : length - memory - horizon]
