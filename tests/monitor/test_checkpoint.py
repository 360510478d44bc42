from collections import Counter, deque

import numpy as np
import pytest
from msgspec import msgpack
from msgspec.structs import replace

from spanwatch.config import EXAMPLES, load_config
from spanwatch.monitor import checkpoint
from spanwatch.monitor.monitor import Monitor
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage, SensorFault
from spanwatch.simulator.weather import Weather
from testbed.traffic import START_NS, learned

STRUCTURE = replace(load_config(EXAMPLES / "three-span.toml").structures[0], name="bridge", window_s=320)


@pytest.mark.parametrize("commissioned", [False, True])
def test_a_restored_monitor_goes_on_bit_for_bit(commissioned):
    commissioning = learned(STRUCTURE, True) if commissioned else ()
    events = [Damage(500, 10.5, 11, 0.3), SensorFault(900, "A2", "gain", 1.3)]
    stream = Bridge(STRUCTURE, "dense", weather=Weather(0), events=events).stream(1200, start_ns=START_NS)
    steady, restored = Monitor(STRUCTURE, *commissioning), Monitor(STRUCTURE, *commissioning)
    states = set()
    for count, reading in enumerate(stream.readings()):
        if count % 7 == 0:
            restored = checkpoint.restore(checkpoint.save(restored), Monitor(STRUCTURE, *commissioning))
        assessments = steady.feed(reading)
        assert restored.feed(reading) == assessments
        states |= {assessment.state for assessment in assessments}
    assert states >= ({"healthy", "damaged"} if commissioned else {"learning"})


def test_views_layouts_and_shared_objects_are_kept():
    matrix, shared = np.asfortranarray(np.arange(12.0).reshape(3, 4)), deque([np.float32(0.1)], maxlen=2)
    state = [matrix, matrix[::-1, 1:3].T, shared, shared, Counter(late=2), float("inf")]
    whole, view, first, second, counts, infinity = checkpoint.restore(checkpoint.save(state), [])
    assert (whole.strides, view.strides) == (matrix.strides, state[1].strides)
    whole += 1
    assert np.array_equal(view, state[1] + 1)
    assert first is second
    assert (first, first.maxlen, type(first[0])) == (shared, 2, np.float32)
    assert (counts["late"], counts["other"], infinity) == (2, 0, float("inf"))


def test_only_the_packages_own_classes_are_saved_or_made():
    with pytest.raises(TypeError, match="function"):
        checkpoint.save([lambda: 0])
    with pytest.raises(ValueError, match="damaged"):
        checkpoint.restore(msgpack.encode(["object", "spanwatch.monitor.checkpoint", "Path", {}]), [])
