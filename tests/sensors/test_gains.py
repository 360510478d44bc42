import numpy as np
import pytest

from spanwatch.modal.change import Change, Layout
from spanwatch.sensors.gains import relative_gains
from testbed.signals import simple_span

LAYOUT = Layout(np.array([2.0, 8, 18, 32]), np.full(4, 0.01), simple_span([1, 2, 3, 4], 0.01, 6).shapes)
SURE = 1e-8 * np.eye(LAYOUT.size)


def test_one_sensors_gain_is_found():
    gains = np.array([1, 1, 1.05, 1, 1, 1])
    change = Change(LAYOUT.with_gains(np.zeros(LAYOUT.size), gains), SURE)
    assert relative_gains(change, SURE, LAYOUT).values == pytest.approx(gains, abs=0.002)


def test_gains_stay_positive_however_wild_the_shapes():
    rng = np.random.default_rng(0)
    for _ in range(300):
        value = LAYOUT.with_gains(np.zeros(LAYOUT.size), rng.normal(0, 2, 6)) * rng.uniform(0.2, 2)
        assert relative_gains(Change(value, SURE), SURE, LAYOUT).values.min() > 0
