import json

import numpy as np
import pytest

from spanwatch.formats.payloads import BadMessage, decode, encode
from spanwatch.samples import Block, Temperature

ACCEL = "spanwatch/bridge/A1/accel"


def accel(**changes):
    return json.dumps({"t": 1798761600.01, "fs": 100, "values": [0.5, None, -1], **changes}).encode()


def test_the_documented_message_is_read():
    structure, block = decode(ACCEL, accel(battery=3.7))
    assert (structure, block.sensor, block.start_ns, block.fs) == ("bridge", "A1", 1798761600010000000, 100)
    assert np.array_equal(block.values, [0.5, np.nan, -1], equal_nan=True)


def test_readings_survive_the_trip_exactly():
    values = np.random.default_rng(0).normal(size=100).astype(np.float32)
    values[3] = np.nan
    _, block = decode(*encode("bridge", Block("A1", 1798761600_123456000, 100, values)))
    assert block.start_ns == 1798761600_123456000
    assert np.array_equal(block.values, values, equal_nan=True)
    reading = Temperature("air", 1798761600_500000000, -3.25)
    assert decode(*encode("bridge", reading)) == ("bridge", reading)


BAD = {
    "empty": (ACCEL, b"", "not JSON"),
    "not UTF-8": (ACCEL, b'{"\xff": 1', "not JSON"),
    "NaN": (ACCEL, accel(values=[float("nan")]), "not JSON"),
    "deep": (ACCEL, b'{"x":' + b"[" * 500_000, "not JSON"),
    "milliseconds": (ACCEL, accel(t=1798761600000), "bad field"),
    "no rate": (ACCEL, accel(fs=0), "bad field"),
    "no values": (ACCEL, accel(values=[]), "bad field"),
    "text": (ACCEL, accel(values=["1"]), "bad field"),
    "overflow": (ACCEL, accel(values=[1e300]), "bad field"),
    "too long": (ACCEL, accel(fs=1e-9), "too large"),
    "too big": (ACCEL, b" " * 2_000_001, "too large"),
    "kelvin": ("spanwatch/bridge/air/temperature", b'{"t": 1, "value": 293}', "bad field"),
    "strain": ("spanwatch/bridge/A1/strain", accel(), "unknown topic"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_message_names_its_cause(case):
    topic, payload, cause = BAD[case]
    with pytest.raises(BadMessage) as refusal:
        decode(topic, payload)
    assert refusal.value.cause == cause
