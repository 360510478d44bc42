"""Finds a cable's series of harmonics among the peaks of a spectrum, and numbers them.

A string with a little bending stiffness has its harmonic n at f² = a n² + b n⁴. Any two peaks, with any two
numbers, give a and b. Each such series is scored by its log likelihood against peaks that lie at random.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import chdtri

from spanwatch.samples import Array

SEGMENTS = 16  # into which a record is cut, unless they would be shorter than the next
SHORTEST_SEGMENT_S, LONGEST_SEGMENT_S = 16.0, 200.0
MOST_PEAKS, ANCHORS = 80, 10  # the strongest are considered, and the very strongest propose series
SPEEDS_M_S = 30.0, 480.0  # of waves on a cable: steel at 7 to 1,800 MPa
STIFFEST_M4_S2 = 3e5  # bending stiffness over mass: ten times that of a solid steel bar of 100 kg/m
LEAST_SLENDERNESS = 8.0  # length × √(force / bending stiffness), below which it is a beam and no cable
SEEN = 0.8  # the chance that a harmonic between two others shows; the sensor may be at its node
UNSEEN_BELOW = 0.3  # the log likelihood that each missing first harmonic costs
IRREGULARITIES = 3e-4, 3e-3  # how far harmonics stray from the series: on a bare cable, and with a damper
FEWEST = 3
EVIDENCE = 4.0  # the log likelihood that a series needs over any rival, and at least over chance
FARTHEST = 16  # harmonics apart, for two peaks to propose a series
FINALISTS = 40


@dataclass(frozen=True)
class Series:
    numbers: Array
    frequency_hz: Array
    sd_hz: Array
    fundamental_hz: float  # √a


def find_series(samples: Array, fs: float, length_m: float) -> Series | None:
    """None unless one series stands out, and its numbering is beyond doubt. Missing samples are zero."""
    hz, sd, strength = spectral_peaks(samples, fs)
    if len(hz) < FEWEST:
        return None
    proposed, rivals = _proposals(hz[np.sort(np.argsort(-strength)[:ANCHORS])], length_m), []
    for irregularity in IRREGULARITIES if len(proposed) else ():
        tolerance = np.hypot(sd, irregularity * hz)
        series = proposed[np.argsort(-_scored(proposed, hz, tolerance)[0])[:FINALISTS]]
        for _ in range(3):
            series = _refitted(_scored(series, hz, tolerance)[1], hz, tolerance)
        scores, numbers, gains = _scored(series, hz, tolerance)
        plausible = _is_cable(series, length_m)
        rivals += [
            row
            for row, kept in zip(zip(scores, numbers, gains, series, strict=True), plausible, strict=True)
            if kept
        ]
    if not rivals:
        return None
    score, numbers, gains, (a, _) = max(rivals, key=lambda rival: rival[0])
    used = numbers > 0
    # Any two peaks fit a series, and the best of N series at random has a likelihood of about N.
    if used.sum() < FEWEST or score - np.sort(gains)[-2:].sum() < max(EVIDENCE, np.log(len(proposed))):
        return None
    for other_score, other, *_ in rivals:
        renumbered = np.count_nonzero(used & (other > 0) & (other != numbers))
        if 2 * renumbered >= used.sum() and other_score > score - EVIDENCE:
            return None
    return Series(numbers[used], hz[used], sd[used], float(np.sqrt(a)))


def spectral_peaks(samples: Array, fs: float) -> tuple[Array, Array, Array]:
    """The frequency, its standard deviation and the log prominence of each peak of Welch's spectrum."""
    from scipy.signal import find_peaks, peak_widths  # it is slow to import

    seconds = len(samples) / fs
    segment_s = min(np.clip(seconds / SEGMENTS, SHORTEST_SEGMENT_S, LONGEST_SEGMENT_S), seconds / 2)
    size = round(segment_s * fs)
    segments, padded = (
        sliding_window_view(samples, size)[:: max(size // 3, 1)],
        fft.next_fast_len(2 * size, True),
    )
    power = np.square(np.abs(fft.rfft(segments * np.hanning(size), padded))).mean(axis=0) + 1e-300
    freedom = 2 * (2 * seconds / segment_s - 1)
    by_chance = np.log(chdtri(freedom, 1e-4) / chdtri(freedom, 1 - 1e-3))
    places, found = find_peaks(np.log(power), prominence=by_chance)
    chosen = np.sort(np.argsort(-found["prominences"])[:MOST_PEAKS])
    places, strength = places[chosen], found["prominences"][chosen]
    width, level, left, right = peak_widths(power, places, 0.6)
    centres = []
    for height, start, stop in zip(level, np.ceil(left).astype(int), right.astype(int) + 1, strict=True):
        centres.append(np.average(np.arange(start, stop), weights=power[start:stop] - height))
    bin_hz = fs / padded
    return np.array(centres) * bin_hz, 0.4 * np.sqrt(width * bin_hz / seconds), strength


def _proposals(hz: Array, length_m: float) -> Array:
    """Rows of a and b."""
    most = int(2 * length_m * hz.max() / SPEEDS_M_S[0])
    lower, higher = np.triu_indices(min(most, MOST_PEAKS) + 1, 1)
    kept = (lower > 0) & (higher - lower <= FARTHEST)
    lower, higher, rows = lower[kept], higher[kept], [np.empty((0, 2))]
    for low_hz, high_hz in combinations(hz, 2):
        near = higher * low_hz < (1 + IRREGULARITIES[-1]) * lower * high_hz
        n, m = lower[near], higher[near]
        b = np.maximum(((high_hz / m) ** 2 - (low_hz / n) ** 2) / (m**2 - n**2), 0)
        series = np.column_stack([(high_hz / m) ** 2 - b * m**2, b])
        rows.append(series[_is_cable(series, length_m)])
    return np.concatenate(rows)


def _is_cable(series: Array, length_m: float) -> Array:
    (a, b), (slowest, fastest) = series.T, np.square(np.array(SPEEDS_M_S) / (2 * length_m))
    stiffest = np.minimum(
        STIFFEST_M4_S2 * (np.pi / 2 / length_m**2) ** 2, a * (np.pi / LEAST_SLENDERNESS) ** 2
    )
    return np.asarray((slowest < a) & (a < fastest) & (b <= stiffest))


def _scored(series: Array, hz: Array, tolerance: Array) -> tuple[Array, Array, Array]:
    """Each series' score, its number for each peak or 0, and what each peak adds.

    A series is followed only over its best stretch, since both its ends may be out of sight.
    """
    a, b = series.T[..., None]
    exact = np.sqrt(2 * hz**2 / (a + np.sqrt(a**2 + 4 * b * hz**2)))
    numbers = np.maximum(np.rint(exact), 1)
    errors = (exact - numbers) * exact * (a + 2 * b * exact**2) / (hz * tolerance)
    gains = np.log(SEEN * hz[-1] / len(hz) / (np.sqrt(2 * np.pi) * tolerance)) - errors**2 / 2
    twin = numbers[:, 1:] == numbers[:, :-1]  # a cable swings in two planes, and only one peak counts
    rising = gains[:, 1:] > gains[:, :-1]
    gains[:, :-1][twin & rising] = gains[:, 1:][twin & ~rising] = 0
    miss, gains = -np.log(1 - SEEN), np.maximum(gains, 0)
    worth = (gains + miss) * (gains > 0)
    total = np.cumsum(worth, axis=1)
    starts = (miss - UNSEEN_BELOW) * (numbers - 1) - total + worth
    ends = total - miss * numbers + np.maximum.accumulate(starts, axis=1)
    peaks, last = np.arange(len(hz)), ends.argmax(axis=1)[:, None]
    first = np.where(peaks <= last, starts, -np.inf).argmax(axis=1)[:, None]
    used = (first <= peaks) & (peaks <= last) & (gains > 0)
    return ends.max(axis=1), (numbers * used).astype(int), gains * used


def _refitted(numbers: Array, hz: Array, tolerance: Array) -> Array:
    """By weighted least squares, for each row of `numbers` that has enough peaks."""
    numbers = numbers[np.count_nonzero(numbers, axis=1) >= 2]
    numbers = numbers[numbers.max(axis=1) > np.where(numbers > 0, numbers, np.inf).min(axis=1)]
    design = numbers[..., None].astype(float) ** [2, 4] / (hz * tolerance)[:, None]
    a, b = np.linalg.solve(design.mT @ design, design.mT @ (hz / tolerance)[:, None])[..., 0].T
    taut = design[..., 0] @ (hz / tolerance) / np.square(design[..., 0]).sum(axis=1)
    series = np.column_stack([np.where(b < 0, taut, a), np.maximum(b, 0)])
    return np.unique(series[series[:, 0] > 0], axis=0)
