import numpy as np
import pytest

from spanwatch.monitor.events import EventWatch, Shaking
from spanwatch.samples import NS, Hop
from testbed.commissioned import STRUCTURE


@pytest.mark.parametrize(("others_until", "strong"), [(500, False), (100, True), (0, True)])
def test_only_a_sensor_that_was_there_can_deny_a_blow(others_until, strong):
    values = np.random.default_rng(0).normal(size=(500, 5))
    values[300:320, 0] *= 100
    values[others_until:, 1:] = np.nan
    peaks = np.abs(np.nan_to_num(values)).max(axis=0)
    assert EventWatch(STRUCTURE, np.full(5, 5.0), Shaking()).observe(peaks, Hop(1, 5 * NS, values)) is strong
