"""Comparing mode shapes, making them real, and finding the clock skew that makes them complex."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.linalg import lapack

from spanwatch.modal.realisation import Estimates, spread_of
from spanwatch.modal.results import Mode
from spanwatch.samples import Array

MAX_SKEW_S = 0.06
DELAY_F = 3.0  # near the 5 % point of the F-test for five sensors and four modes
# The relative errors that traffic leaves, however long the record:
FREQUENCY_BIAS = 0.004  # times the damping ratio
DAMPING_BIAS = 0.006


def mac(first: Array, second: Array) -> Array:
    """The modal assurance criterion between each row of `first` and each of `second`."""
    norms = np.vecdot(first, first).real[:, None] * np.vecdot(second, second).real
    alike: Array = np.abs(first.conj() @ second.T) ** 2 / (norms + 1e-300)
    return alike


def collinearity(shapes: Array) -> Array:
    """The modal phase collinearity: 1 for a standing shape, 0 for a travelling wave."""
    ratio: Array = np.abs((shapes**2).sum(axis=1)) / (np.abs(shapes) ** 2).sum(axis=1)
    return ratio**2


def aligned(shapes: Array, influences: Array, toward: Array) -> tuple[Array, Array]:
    """Normalise each complex shape and its influences, so that it projects exactly onto real `toward`."""
    gauge = toward / ((toward**2).sum(axis=1, keepdims=True) + 1e-300)
    scale = (shapes * gauge).sum(axis=1, keepdims=True)
    shapes, influences = shapes / scale, influences / scale
    return shapes, influences - shapes * (influences * gauge).sum(axis=-1, keepdims=True)


def nearest_real(shapes: Array) -> Array:
    """The real shapes that lie closest to these, with their largest entry at 1."""
    real = (shapes * np.sqrt(np.square(shapes).sum(axis=1, keepdims=True).conj() + 1e-300)).real
    peaks: Array = real[np.arange(len(real)), np.abs(real).argmax(axis=1)]
    return real / peaks[:, None]  # type: ignore[no-any-return]


def describe(modes: Estimates) -> tuple[Mode, ...]:
    """Continuous poles and complex shapes, with each group's influence on them, as real modes."""
    s, omega, relative = modes.s, np.abs(modes.s), modes.s_influence / modes.s
    shapes, shape_influence = (
        part.real for part in aligned(modes.shapes, modes.shape_influence, nearest_real(modes.shapes))
    )
    numbers = (
        omega / (2 * np.pi),
        omega / (2 * np.pi) * np.hypot(spread_of(relative.real), FREQUENCY_BIAS * s.real / omega),
        -s.real / omega,
        np.hypot(s.imag * spread_of(relative.imag), DAMPING_BIAS * s.real) / omega,
    )
    rows = zip(
        np.transpose(numbers).tolist(),
        shapes.tolist(),
        spread_of(shape_influence).tolist(),
        strict=True,
    )
    return tuple(
        Mode(hz, hz_sd, damping, damping_sd, tuple(shape), tuple(sd))
        for (hz, hz_sd, damping, damping_sd), shape, sd in rows
    )


def redescribed(earlier: Iterable[Mode], modes: Estimates) -> list[Mode]:
    """The same for modes that have hardly moved, and so are as sure as they were."""
    rows = zip(earlier, modes.s.tolist(), nearest_real(modes.shapes).tolist(), strict=True)
    return [
        Mode(
            abs(s) / math.tau,
            mode.frequency_sd_hz,
            -s.real / abs(s),
            mode.damping_sd,
            tuple(shape),
            mode.shape_sd,
        )
        for mode, s, shape in rows
    ]


def without_delays(modes: Estimates, sensors: Array) -> tuple[Array, Array]:
    """The shapes and their influences, less the small delays between sensors that explain their phases.

    A delay turns a sensor's entry in every mode by an angle proportional to the mode's frequency. The delays
    are fitted by weighted least squares, and count if they pass an F-test.
    """
    shapes, omega, count = modes.shapes * sensors, modes.s.imag[:, None], np.count_nonzero(sensors)
    if len(omega) < 2 or count < 2:
        return modes.shapes, modes.shape_influence
    angles = np.angle(shapes**2 * (shapes**2).sum(axis=1, keepdims=True).conj()) / 2
    weights = np.abs(shapes) ** 2
    totals = weights.sum(axis=1, keepdims=True)
    angles -= (weights * angles).sum(axis=1, keepdims=True) / totals
    shares, weights = weights / totals, weights / ((weights * angles**2).sum(axis=1, keepdims=True) + 1e-300)
    normal = np.diag((omega**2 * weights).sum(axis=0)) - (omega**2 * weights).T @ shares
    moments = (omega * weights * angles).sum(axis=0)
    normal.flat[:: len(normal) + 1] += 1e-9 * normal.max()  # a delay that all sensors share does not show
    delays = lapack.dposv(normal, moments)[1]
    explained = moments @ delays  # of a sum of squares that is 1 for each mode
    if explained * (len(omega) - 1) < DELAY_F * (len(omega) - explained):
        return modes.shapes, modes.shape_influence
    turn = np.exp(-modes.s[:, None] * delays)
    return modes.shapes * turn, modes.shape_influence * turn


def clock_skews(modes: Estimates) -> Array:
    """How late each channel's samples are stamped, in seconds; 0 where nothing shows that they are.

    A late clock turns a channel's entry in every mode by an angle proportional to the mode's frequency.
    """
    omega, shapes = modes.s.imag, modes.shapes
    skews = np.zeros(shapes.shape[1])
    if len(omega) < 2 or np.count_nonzero(shapes.any(axis=0)) < 3:
        return skews
    sure = np.abs(shapes) ** 2 / (np.abs(shapes) ** 2 + (10 * spread_of(modes.shape_influence)) ** 2 + 1e-300)
    for _ in range(shapes.shape[1] // 2):
        doubled = sure * np.exp(2j * (np.angle(shapes) + omega[:, None] * skews))
        others = doubled.sum(axis=1, keepdims=True) - doubled
        against = doubled * others.conj() / (np.abs(others) + 1e-300)
        before = (sure - against.real).sum(axis=0)
        if before.max() < 0.15:
            break
        reach = min(MAX_SKEW_S, 3 * np.pi / omega.min())
        delays = np.linspace(-reach, reach, 2 * int(30 * reach * omega.max()) + 3)
        after = sure.sum(axis=0) - (np.exp(2j * np.outer(delays, omega)) @ against).real
        best = (after + 0.02 * np.abs(delays)[:, None] / reach).argmin(axis=0)
        rest = after[best, np.arange(len(best))]
        channel = np.argmax((before - rest) * (rest < 0.1 * before) * (sure.sum(axis=0) > 1.5))
        if before[channel] < 0.15 or rest[channel] > 0.1 * before[channel] or sure[:, channel].sum() < 1.5:
            break
        skews[channel] += delays[best[channel]]
    return skews
