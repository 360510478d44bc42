import numpy as np
import pytest

from spanwatch.alerts.gaps import GapWatch
from spanwatch.config import Sensor, Structure
from spanwatch.samples import NS, Block


@pytest.mark.parametrize(
    ("every_s", "packet_s", "gaps_s", "told_s"),
    [
        (None, 1, [0, 1, 2, 10, 12, 300], [10, 300]),
        (None, 0.01, [0.5, 5], [5]),
        (None, 100, [0, 100], [100]),
        (3600, 10, [3590, 3600, 86_400], [86_400]),
    ],
)
def test_a_gap_is_told_if_it_is_longer_than_a_few_packets_or_a_usual_sleep(every_s, packet_s, gaps_s, told_s):
    structure = Structure("bridge", 100, (Sensor("A", 0),), report_every_s=every_s)
    watch, end_ns, told = GapWatch([structure], lambda _: 0, 0), 0, []
    for gap_s in gaps_s:
        block = Block("A", end_ns + round(gap_s * NS), 100, np.zeros(round(100 * packet_s)))
        told += [gap_s] * bool(watch.gap("bridge", block, 0))
        end_ns = block.end_ns
    assert told == told_s
