"""How hard the structure is being driven, sample by sample.

What a short autoregression cannot predict is new excitation. Weighting each sample inversely to the
excitation that follows it favours free decays, which are exact and carry no vehicle's mass.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spanwatch.samples import Array

FLOOR = 1e-7  # of a channel's variance: about what single precision resolves
FIT_RUN = 16  # samples share one weight in runs of this length while the predictor is fitted


def histories(frames: Array, memory: int, most: int) -> Array:
    """Up to `most` samples with their pasts, from references × frames × samples: runs × `FIT_RUN` × history."""
    references, count, length = frames.shape
    runs = (length - memory) // FIT_RUN
    frame, run = np.divmod(
        np.linspace(0, count * runs - 1, min(count * runs, most // FIT_RUN)).astype(int), runs
    )
    pieces = sliding_window_view(frames, FIT_RUN + memory, axis=-1)[:, frame, run * FIT_RUN]
    by_time = np.ascontiguousarray(pieces.transpose(1, 2, 0)).reshape(len(frame), -1)
    return np.ascontiguousarray(
        sliding_window_view(by_time, (memory + 1) * references, axis=1)[:, ::references]
    )


def weighted_gram(runs: Array, whitener: Array | None) -> Array:
    """The second moments of `histories`, each run weighted by how well `whitener` predicts it."""
    rows = runs.reshape(-1, runs.shape[-1])
    errors = (rows if whitener is None else rows @ whitener.T).reshape(len(runs), -1)
    power = np.einsum("ij,ij->i", errors, errors) / errors.shape[1] + FLOOR
    rows = (runs * power[:, None, None] ** -0.5).reshape(rows.shape).astype(float)
    gram: Array = rows.T @ rows
    return gram


def solve_whitener(gram: Array, references: int) -> Array:
    """The matrix that takes a sample with its past to uncorrelated prediction errors."""
    factor = np.linalg.cholesky(gram + (FLOOR * np.trace(gram) / len(gram) + 1e-30) * np.eye(len(gram)))
    error_size = np.linalg.norm(factor[-references:, -references:]) / np.sqrt(references)
    whitener: Array = np.linalg.inv(factor)[-references:] * error_size
    return whitener.astype(np.float32)


def fit_whitener(runs: Array, references: int) -> Array:
    """Reweighted least squares, which settles on the free decays where there are any."""
    whitener = solve_whitener(weighted_gram(runs, None), references)
    for _ in range(4):
        whitener = solve_whitener(weighted_gram(runs, whitener), references)
    return whitener


def weights(frames: Array, whitener: Array, horizon: int) -> Array:
    """Frames × samples, for each sample that has its past and `horizon` later samples in its frame."""
    references, count, length = frames.shape
    memory = whitener.shape[1] // references - 1
    line = frames.reshape(references, -1)
    errors = np.zeros_like(line)
    for lag in range(memory + 1):
        taps = whitener[:, lag * references : (lag + 1) * references]
        errors[:, memory:] += taps @ line[:, lag : line.shape[1] - memory + lag]
    power = np.einsum("it,it->t", errors, errors).reshape(count, length)[:, memory:]
    total = np.cumsum(power, axis=1, dtype=float)
    ahead = (total[:, horizon:] - total[:, :-horizon]).astype(np.float32) / (horizon * references)
    ahead += FLOOR
    return 1 / (ahead * np.sqrt(ahead))  # type: ignore[no-any-return]
