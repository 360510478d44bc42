import math

import numpy as np
import pytest
from msgspec.structs import replace

from spanwatch.config import Sensor, Structure
from spanwatch.daemon.holding import LULL_S, QUIET_S, TRUSTED_S, BrokerWindow, Holding
from spanwatch.samples import NS, Block

BRIDGE = Structure("bridge", 100, (Sensor("A", 0), Sensor("B", 1)))


def commits(structure, sensors="AB", late_s=0.0):
    """When one-second packets would be stored, if each sensor sends a fifth of a second after the last."""
    holding, times_s = Holding([structure]), []
    for second in range(20):
        for turn, sensor in enumerate(sensors):
            now_s = second + 1 + late_s + turn / 5
            holding.add("bridge", Block(sensor, round((second + late_s) * NS), 100, np.zeros(100)), 0, now_s)
            times_s += [round(now_s, 2)] * bool(holding.take(now_s))
    return times_s


def test_readings_are_stored_once_a_hop_as_soon_as_it_can_be_assessed():
    assert commits(BRIDGE) == [5.2, 10.2, 15.2, 20.2]
    assert commits(replace(BRIDGE, hop_offset_s=7)) == [2.2, 7.2, 12.2, 17.2]
    assert commits(BRIDGE, late_s=0.5) == [5.7, 10.7, 15.7, 20.7]
    assert commits(BRIDGE, late_s=0.05) == [6.25, 11.25, 16.25]  # resampling needs the next packet


@pytest.mark.parametrize(("lateness_s", "longest_s"), [(30, 7), (4, 2)])
def test_a_dead_sensor_holds_up_the_others_only_briefly(lateness_s, longest_s):
    assert max(np.diff([0, *commits(replace(BRIDGE, lateness_s=lateness_s), "A")])) == longest_s


def test_the_oldest_message_that_is_held_is_known():
    holding = Holding([BRIDGE, replace(BRIDGE, name="other")])
    for number, name in enumerate(("bridge", "other", "bridge"), 1):
        holding.add(name, Block("AB"[number // 3], 0, 100, np.zeros(500)), number, 0)
    assert (holding.first_message, len(holding.take(0)), holding.first_message) == (1, 2, 2)
    assert (len(holding.take(math.inf)), holding.first_message) == (1, None)


def test_a_brokers_small_window_is_learned_and_tested_again():
    window = BrokerWindow(sensors=5)
    assert window.patience_s(20, 0) == QUIET_S
    window.stalled(20, 3)
    assert [window.patience_s(count, 4) for count in (15, 20)] == [QUIET_S, LULL_S]
    assert window.patience_s(20, 4 + TRUSTED_S) == QUIET_S
    assert BrokerWindow(sensors=1000).patience_s(20, 0) * 1000 < 1000  # what a broker queues by default
