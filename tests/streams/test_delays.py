import numpy as np
import pytest

from spanwatch.simulator.bridge import Bridge
from spanwatch.streams.delays import find_delays, frame_length
from testbed.commissioned import STRUCTURE

FRAME = frame_length(STRUCTURE.sample_rate_hz)


def stamped_late(delays, seed):
    """Four frames of dense traffic, with each channel late by that many samples."""
    samples = Bridge(STRUCTURE, "dense").samples(200, seed=seed)
    lines = np.fft.rfft(samples, axis=0)
    turn = np.exp(-2j * np.pi * np.fft.rfftfreq(len(samples))[:, None] * delays)
    return np.fft.irfft(lines * turn, axis=0)[8000 : 8000 + 4 * FRAME].astype(np.float32)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("largest", [0.5, 50])
def test_delays_are_found_whatever_the_gains_and_signs(seed, largest):
    delays = np.random.default_rng(seed).uniform(-largest, largest, 5)
    found = find_delays(stamped_late(delays, seed) * [1, -1, 3, 1, -0.5], FRAME)
    assert found.complete
    assert found.samples == pytest.approx(delays - np.median(delays), abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_true_clocks_are_left_alone(seed):
    assert not find_delays(stamped_late(np.zeros(5), seed), FRAME).evident


@pytest.mark.parametrize("seed", range(20))
def test_a_sensor_that_saw_other_vehicles_gets_no_delay_and_spoils_no_other(seed):
    found = find_delays(stamped_late(np.roll([3700, -40, 0, 0, 0], seed), seed), FRAME)
    assert found.samples == pytest.approx(np.roll([0, -40, 0, 0, 0], seed), abs=0.1)
    assert not found.complete


@pytest.mark.parametrize("seed", range(10))
def test_sensors_that_come_back_together_are_tied_to_the_others(seed):
    samples = np.concatenate([stamped_late(np.array([3, 0, 3, 0, 3700]), seed + 10 * k) for k in range(4)])
    samples[: 11 * FRAME, [0, 2]] = np.nan
    found = find_delays(samples, FRAME).samples
    assert found[:4] - found[1] == pytest.approx([3, 0, 3, 0], abs=0.15)
