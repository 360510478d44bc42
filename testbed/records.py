"""Families of simulated records with known modes. A seed draws the sizes, the structure and the load."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft, signal

from spanwatch.samples import Array
from spanwatch.simulator.bridge import Bridge
from testbed.commissioned import STRUCTURE
from testbed.signals import THREE_SPAN, System
from testbed.standins import standin


@dataclass(frozen=True)
class Record:
    samples: Array
    fs: float
    frequency_hz: Array  # of every mode
    tolerance: Array | float  # the relative error within which a mode counts as found
    due: Array | slice = slice(None)  # the modes that must be found
    judged_below_hz: float = np.inf

    def score(self, listed_hz: Array) -> tuple[Array, Array]:
        """Whether each mode that is due was found, and whether each listed one is false. They pair off."""
        errors = np.abs(np.asarray(listed_hz)[:, None] / self.frequency_hz - 1) / self.tolerance
        found, false = np.zeros(errors.shape[1], bool), np.asarray(listed_hz) < self.judged_below_hz
        while errors.size and errors.min() < 1:
            listed, true = np.unravel_index(errors.argmin(), errors.shape)
            found[true], false[listed] = True, False
            errors[listed] = errors[:, true] = np.inf
        return found[self.due], false


def _structure(rng: np.random.Generator, fs: float, most: int = 5, lowest: float = 0.02) -> System:
    """Up to `most` modes, at least 15 % apart, between `lowest` and 0.4 times the sample rate."""
    hz = np.sort(fs * np.exp(rng.uniform(np.log(lowest), np.log(0.4), rng.integers(2, most + 1))))
    hz = hz[np.append(True, hz[1:] > 1.15 * hz[:-1])]
    damping = np.exp(rng.uniform(np.log(0.004), np.log(0.03), len(hz)))
    shapes = rng.normal(size=(len(hz), rng.choice([1, 2, 3, 5, 8, 16])))
    return System(hz, damping, shapes / np.sqrt(np.mean(shapes**2, axis=1, keepdims=True)))


def _accelerations(system: System, forces: Array, fs: float) -> Array:
    """Modal accelerations under forces given as samples × modes."""
    size = fft.next_fast_len(2 * len(forces))
    ratio = fft.rfftfreq(size, 1 / fs)[:, None] / system.frequency_hz
    accelerance = -(ratio**2) / (1 - ratio**2 + 2j * system.damping_ratio * ratio)
    return fft.irfft(fft.rfft(forces, size, axis=0) * accelerance, size, axis=0)[: len(forces)]


def _above_floor(system: System, count: int, fs: float, peaks_db: Array, rng: np.random.Generator) -> Array:
    """Ambient response in unit white noise, over which each mode's spectrum peaks by `peaks_db`."""
    settling = int(3 * fs / (2 * np.pi * system.frequency_hz * system.damping_ratio).min())
    modal = _accelerations(system, rng.normal(size=(settling + count, len(system.shapes))), fs)[settling:]
    response = (modal * 2 * system.damping_ratio * 10 ** (peaks_db / 20)) @ system.shapes
    return response + rng.normal(size=response.shape)


def _known(samples: Array, fs: float, system: System) -> Record:
    """A frequency may be off by 1 %, or by four times the Cramér-Rao bound of its standard deviation."""
    bound = np.sqrt(system.damping_ratio * fs / (2 * np.pi * system.frequency_hz * len(samples)))
    return Record(samples, fs, system.frequency_hz, np.maximum(0.01, 4 * bound))


def _ambient(rng: np.random.Generator, lowest: float = 0.02) -> tuple[System, Array, float]:
    fs, count = float(rng.choice([50, 100, 400])), int(rng.integers(20_000, 80_000))
    system = _structure(rng, fs, lowest=lowest)
    return system, _above_floor(system, count, fs, rng.uniform(25, 40, len(system.shapes)), rng), fs


def faint(seed: int) -> Record:
    """Every mode peaks 20 dB above the floor, and the record holds 100 periods of the lowest."""
    rng = np.random.default_rng([1, seed])
    system = _structure(rng, fs := float(rng.choice([20, 100, 1000])), lowest=0.005)
    count = max(int(100 * fs / system.frequency_hz[0]), 500)
    return _known(_above_floor(system, count, fs, np.full(len(system.shapes), 20), rng), fs, system)


def uneven(seed: int) -> Record:
    """Peaks 20 to 60 dB above the floor, and 100 to 3,000 periods of the lowest mode."""
    rng = np.random.default_rng([2, seed])
    system = _structure(rng, fs := float(rng.choice([20, 100, 1000])), most=8, lowest=0.005)
    count = int(np.clip(100 * 30 ** rng.random() * fs / system.frequency_hz[0], 500, 100_000))
    peaks_db = rng.uniform(20, 60, len(system.shapes))
    samples = _above_floor(system, count, fs, peaks_db, rng)
    # The floor under a mode includes the flanks of the others.
    ratio = system.frequency_hz[:, None] / system.frequency_hz
    flanks = ratio**4 / ((1 - ratio**2) ** 2 + (2 * system.damping_ratio * ratio) ** 2)
    powers = flanks * 4 * system.damping_ratio**2 * 10 ** (peaks_db / 10)
    due = powers.diagonal() >= 100 * (1 + powers.sum(axis=1) - powers.diagonal())
    known = _known(samples, fs, system)
    return Record(samples, fs, system.frequency_hz, known.tolerance, due)


def close_pair(seed: int) -> Record:
    """Two of the modes lie five to ten half-power half-widths apart."""
    rng = np.random.default_rng([3, seed])
    system = _structure(rng, fs := 200.0)
    twin = system.frequency_hz[0] * (1 + rng.uniform(5, 10) * (damping := rng.uniform(0.003, 0.008)))
    system = System(
        np.append(twin, system.frequency_hz),
        np.append([damping] * 2, system.damping_ratio[1:]),
        np.vstack(
            [rng.permutation(system.shapes[0]) * rng.choice([-1, 1], len(system.shapes.T)), system.shapes]
        ),
    )
    samples = _above_floor(system, 100_000, fs, rng.uniform(30, 36, len(system.shapes)), rng)
    return Record(samples, fs, system.frequency_hz, 0.007)


def crowded(seed: int) -> Record:
    """Ten to twenty modes on two to six channels."""
    rng = np.random.default_rng([4, seed])
    count = rng.integers(10, 21)
    hz = 3 + (np.arange(count) + rng.uniform(0.2, 0.8, count)) * 38 / count
    shapes = rng.normal(size=(count, rng.integers(2, 7)))
    system = System(hz, rng.uniform(0.005, 0.015, count), shapes / np.linalg.norm(shapes, axis=1)[:, None])
    return _known(_above_floor(system, 60_000, 100, rng.uniform(30, 40, count), rng), 100, system)


def hammer(seed: int) -> Record:
    """One to five blows, in 4 to 40 s."""
    rng = np.random.default_rng([5, seed])
    system = _structure(rng, fs := float(rng.choice([256, 1024])), lowest=0.01)
    blows, each = rng.integers(1, 6), int(fs * rng.uniform(4, 8))
    forces = np.zeros((blows * each, len(system.shapes)))
    forces[each // 10 :: each] = np.outer(rng.uniform(0.5, 1, blows), rng.uniform(0.2, 1, len(system.shapes)))
    response = _accelerations(system, forces, fs) @ system.shapes
    noise = 10 ** rng.uniform(-3, -1.7) * response.std() * rng.normal(size=response.shape)
    return Record(response + noise, fs, system.frequency_hz, 0.01)


def machine(seed: int) -> Record:
    """A machine adds up to eight harmonics. Its speed is steady, or wanders by up to 1 %."""
    rng = np.random.default_rng([6, seed])
    system, samples, fs = _ambient(rng)
    drift = signal.sosfiltfilt(
        signal.butter(2, 10 ** rng.uniform(-3.7, -3), output="sos"), rng.normal(size=3 * len(samples))
    )
    drift = drift[len(samples) : 2 * len(samples)]
    hz = fs * rng.uniform(0.02, 0.1)
    phase = 2 * np.pi * np.cumsum(hz * (1 + rng.choice([0, 0.002, 0.01]) * drift / np.abs(drift).max())) / fs
    level = samples.std()
    for harmonic in range(1, min(int(0.45 * fs / hz), 8) + 1):
        if np.abs(harmonic * hz / system.frequency_hz - 1).min() > 0.05:
            sizes = level * 10 ** rng.uniform(-1, 0.3) * rng.normal(size=samples.shape[1])
            samples += np.outer(np.sin(harmonic * phase + rng.uniform(0, 6)), sizes)
    return _known(samples, fs, system)


def narrow_load(seed: int) -> Record:
    """A load with a narrow band far below the first mode bends the structure in that mode's shape."""
    rng = np.random.default_rng([7, seed])
    system, samples, fs = _ambient(rng, lowest=0.07)
    edges = system.frequency_hz[0] * rng.uniform(0.1, 0.4) * np.array([1, rng.uniform(1.1, 1.4)])
    band = signal.butter(rng.integers(2, 5), edges, "bandpass", fs=fs, output="sos")
    load = signal.sosfilt(band, rng.normal(size=len(samples)))
    samples += np.outer(load / load.std() * samples.std() * 10 ** rng.uniform(-1.3, 0), system.shapes[0])
    return _known(samples, fs, system)


def clipped(seed: int) -> Record:
    """Every channel is clipped, in 2 to 30 % of its samples."""
    rng = np.random.default_rng([8, seed])
    system = _structure(rng, fs := 100.0, most=3)
    samples = system.ambient(int(rng.integers(6000, 40_000)), fs, seed)
    limits = np.quantile(np.abs(samples), 1 - rng.uniform(0.02, 0.3), axis=0)
    return _known(samples.clip(-limits, limits), fs, system)


def noise(seed: int) -> Record:
    """No modes: white, red, low-passed, heavy-tailed or in bursts, and perhaps common to the channels."""
    rng = np.random.default_rng([9, seed])
    count, channels = int(500 * 200 ** rng.random()), rng.choice([1, 2, 3, 5, 8, 16])
    samples = rng.standard_t(rng.choice([4, 1000]), size=(count, channels))
    if rng.random() < 0.3:
        samples *= np.exp(np.repeat(rng.normal(size=count // 200 + 1), 200))[:count, None]
    colours = [([1], [1]), ([1], [1, -0.98]), signal.butter(4, rng.uniform(0.2, 0.8))]
    samples = signal.lfilter(*colours[rng.integers(3)], samples, axis=0)
    samples += rng.choice([0, 2]) * samples[:, :1] + 0.01 * rng.normal(size=samples.shape)
    return Record(samples, 100, np.empty(0), 0.01)


def traffic(seed: int) -> Record:
    """The three-span bridge of the project's simulator, under sparse or dense traffic."""
    bridge = Bridge(STRUCTURE, "dense" if seed % 2 else "sparse")
    samples = bridge.samples(200 * (1 + seed % 5), seed=seed)
    return Record(samples, 100, THREE_SPAN.frequency_hz, 0.02)


def box_girder(seed: int) -> Record:
    """The first five modes are due, and nothing is judged from 13 Hz on."""
    model = standin("box_girder")
    state = list(model.STATES)[seed % len(model.STATES)]
    shifts = np.array(model.STATES[state][0]) / 100
    hz = [
        *np.array([mode[0] for mode in model.MODES]) * (1 + shifts),
        *np.array(model.OTHER_HZ) * (1 + shifts.mean()),
    ]
    return Record(model.record(state, seed), model.FS, np.array(hz), 0.025, slice(5), 13)


def footbridge(seed: int) -> Record:
    rng = np.random.default_rng([10, seed])
    hz = np.array([2.05, 8.1, 18.0]) * rng.uniform(0.9, 1.15)
    samples = standin("light").footbridge(int(rng.integers(600, 2400)), rng.choice([0.5, 2, 6]), seed, hz)
    return Record(samples, 50, hz, 0.02)


def stay(seed: int) -> Record:
    """With 0.03 or 0.1 % damping. Its first eight modes are due."""
    rng = np.random.default_rng([11, seed])
    force_n, order = rng.uniform(2e6, 6e6), np.arange(1, 40)
    hz = order / 180 * np.sqrt((force_n + 2.5e5 * (order * np.pi / 90) ** 2) / 60)
    seconds, damping = int(rng.integers(600, 3600)), rng.choice([0.0003, 0.001])
    samples = standin("light").stay(seconds, force_n, seed, damping=damping)
    return Record(samples, 50, np.append(hz[hz < 21], [0.61, 1.83]), 0.01, slice(8))


def grillage(seed: int) -> Record:
    """Ten minutes at any hour. Its first six modes are due."""
    model, start = standin("grillage"), standin("recording").START + 3600 * (7 * seed % 240)
    hz = model.modes(*model.weather(start + 300, 12))[0]
    return Record(model.record(start, 600, seed=seed)[:, :-1], model.FS, hz, 0.015, slice(6))


def railway(seed: int) -> Record:
    """A burst of 30 to 60 s, with a train or without."""
    samples = standin("light").railway(0, 30 + 10 * (seed % 4), seed % 3 > 0, seed)[:, :-1]
    return Record(samples, 100, np.pi / 3200 * np.sqrt(5e10 / 8000) * np.array([1, 4, 9]), 0.025)


Family = Callable[[int], Record]
OWN: tuple[Family, ...] = (
    faint,
    uneven,
    close_pair,
    crowded,
    hammer,
    machine,
    narrow_load,
    clipped,
    noise,
    traffic,
)
STANDINS: tuple[Family, ...] = (box_girder, footbridge, stay, grillage, railway)
