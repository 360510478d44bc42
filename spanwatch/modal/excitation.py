"""How hard the structure is being driven, sample by sample.

What a short autoregression cannot predict is new excitation. Weighting each sample inversely to the
excitation that follows it favours free decays, which are exact and carry no vehicle's mass.
"""

import math

import numpy as np
from scipy import fft
from scipy.linalg import lapack

from spanwatch.samples import Array

FLOOR = 1e-7  # of a channel's variance: about what single precision resolves
RUN = 16  # samples share one weight in runs of this length while the predictor is fitted
PIECE = 512  # samples, of which one event would raise the energy
ROUNDS = 5
EVEN = 1.3  # where runs differ by no more than this times what chance gives, weights would only add noise


def histories(pieces: Array, memory: int, most: int | None = None) -> Array:
    """References × pieces × samples as runs × `RUN` × (each sample with its past, oldest first).

    Of each piece it takes at `most` so many runs, evenly spread.
    """
    references, count, length = pieces.shape
    by_time, runs = np.ascontiguousarray(pieces.transpose(1, 2, 0), float), (length - memory) // RUN
    every = -(-runs // (most or runs))
    shape = (count, runs // every, RUN, (memory + 1) * references)
    strides = (8 * length * references, 8 * every * RUN * references, 8 * references, 8)
    return np.ndarray(shape, float, by_time, strides=strides).copy().reshape(-1, RUN, shape[-1])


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
    """The matrix that takes a sample with its past to uncorrelated errors. `gram` is overwritten."""
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    diagonal += FLOOR * sum(diagonal.tolist()) / len(gram) + 1e-30
    factor = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
    size = math.hypot(*factor[-references:, -references:].ravel().tolist()) / math.sqrt(references)
    whitener: Array = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0][-references:]
    return whitener * size


def fit_whitener(pieces: Array, memory: int, rounds: int) -> tuple[Array, float | None]:
    """Reweighted least squares, which settles on the free decays; and the errors' power, if that is even."""
    runs, references = histories(pieces, memory), len(pieces)
    powers = np.ones(len(runs))
    for _ in range(rounds):
        whitener = solve_whitener(weighted_gram(runs, powers), references)
        powers = run_powers(runs, whitener)
        if powers.std() < EVEN * np.sqrt(2 / (RUN * references)) * powers.mean():
            return whitener, float(powers.mean())
    return whitener, None


def energies(values: Array, piece: int) -> Array:
    """Of each `piece` of channels × samples."""
    pieces = values[:, : values.shape[1] // piece * piece].reshape(len(values), -1, piece)
    energy: Array = np.vecdot(pieces, pieces).sum(axis=0)
    return energy


def is_steady(values: Array) -> bool:
    """Whether channels × samples hold no event that a sample of them could have missed."""
    energy = np.sort(energies(values, PIECE))
    return bool(energy[-1] < 3 * energy[len(energy) // 2])


def scrambled(values: Array) -> Array:
    """Channels × samples with the same correlations, but with every frequency sounding all the time.

    A slow sweep rings each mode for a moment only, so that no two groups of its samples would agree.
    """
    size = fft.next_fast_len(values.shape[1], real=True)
    lines = fft.rfft(values, size)
    lines *= np.exp(2j * np.pi * np.random.default_rng(0).random(lines.shape[1]))
    mixed: Array = fft.irfft(lines, size)[:, : values.shape[1]]
    return mixed


def weight_of(power: Array | float) -> Array:
    """Steeper than the inverse, since a vehicle biases the samples under it as well as adding noise."""
    return np.asarray(1 / (power * np.sqrt(power)))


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
    ahead, reach = np.square(errors, out=errors).sum(axis=0)[1:], 1
    while reach < horizon:
        step = min(reach, horizon - reach)
        ahead, reach = ahead[:-step] + ahead[step:], reach + step
    result = np.empty(count * length, np.float32)
    result[: len(ahead)] = weight_of(
        ahead * np.float32(1 / (2 ** (horizon - 1).bit_length() * references)) + FLOOR
    )
    return result.reshape(count, length)[:, : length - memory - horizon]
