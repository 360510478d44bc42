"""Random vehicles, and the forces that their axles put on a rough road."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from spanwatch.samples import Array

GRAVITY = 9.81
VEHICLES_PER_MINUTE = {"sparse": 2.0, "moderate": 10.0, "dense": 40.0}
ROUGHNESS_M3 = 64e-6  # ISO 8608 class B: the profile's spectrum at 0.1 cycles per metre
UNSPRUNG = 0.1  # the share of an axle's load that rides on the tyres alone

# The share of the traffic, the mass in kg, and each axle's distance behind the first.
FLEET = (
    (0.60, 1_600, (0.0, 2.7)),
    (0.20, 9_000, (0.0, 4.5)),
    (0.12, 22_000, (0.0, 4.2, 5.6)),
    (0.08, 36_000, (0.0, 3.6, 9.2, 10.5, 11.8)),
)
FLEET_BORDERS = tuple(accumulate(share for share, *_ in FLEET[:-1]))


@dataclass(frozen=True)
class Crossing:
    """One vehicle's way over the deck, as axles × samples."""

    start: int  # the sample at which the first axle enters
    x_m: Array
    force_n: Array
    unsprung_kg: float  # of each axle


NEVER = Crossing(2**62, np.zeros((0, 1)), np.zeros((0, 1)), 0)


def crossings(traffic: str, length_m: float, fs: float, rng: np.random.Generator) -> Iterator[Crossing]:
    """Poisson arrivals in both directions, without end."""
    time_s = 0.0
    while True:
        time_s += rng.exponential(60 / VEHICLES_PER_MINUTE[traffic])
        _, mass_kg, axles_m = FLEET[bisect(FLEET_BORDERS, rng.random())]
        axle_kg = mass_kg * rng.uniform(0.6, 1.2) / len(axles_m)
        speed = rng.uniform(12, 28)
        samples = int((length_m + axles_m[-1]) / speed * fs) + 3
        delays_s = np.array(axles_m)[:, None] / speed
        x_m = speed * ((np.arange(samples) - rng.random()) / fs - delays_s)
        force_n = axle_kg * (GRAVITY + _bounce(samples, fs, speed, delays_s, rng))
        yield Crossing(
            int(time_s * fs), x_m if rng.random() < 0.5 else length_m - x_m, force_n, UNSPRUNG * axle_kg
        )


def _bounce(samples: int, fs: float, speed: float, delays_s: Array, rng: np.random.Generator) -> Array:
    """The dynamic tyre force per unit mass of quarter cars that follow each other along one wheel track."""
    size = 2 ** (2 * samples - 1).bit_length()
    hz = np.arange(1, size // 2 + 1) * (fs / size)
    spectrum = ROUGHNESS_M3 * (0.1 * speed / hz) ** 2 / speed
    profile = np.sqrt(spectrum * fs * size / 4) * (rng.normal(size=len(hz)) + 1j * rng.normal(size=len(hz)))

    s, sprung = 2j * np.pi * hz, 1 - UNSPRUNG
    bounce, hop = 2 * np.pi * rng.uniform(1.3, 3.2), 2 * np.pi * rng.uniform(9, 14)
    suspension = sprung * (bounce**2 + 2 * rng.uniform(0.15, 0.3) * bounce * s)
    inertia = s**2 * (UNSPRUNG + sprung * suspension / (sprung * s**2 + suspension))
    tyre = UNSPRUNG * hop**2
    force = np.zeros((len(delays_s), 1 + len(hz)), complex)  # its mean is zero
    force[:, 1:] = profile * inertia * tyre / (inertia + tyre) * np.exp(-s * delays_s)
    return np.fft.irfft(force, size)[:, :samples]
