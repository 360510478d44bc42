import json
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanwatch import identify
from spanwatch.config import Config, Mqtt, Sensor, Source, Structure
from spanwatch.formats.payloads import BadMessage, Decoder, encode, encode_binary
from spanwatch.samples import NS, Block, Scalar
from spanwatch.streams.align import Aligner

T0 = 1_798_761_600
ACCEL = "spanwatch/bridge/A1/accel"
CPSENS = "cpsens/daq/module/{}/acc/raw/{}"
SPARKPLUG = "spBv1.0/roads/{}/box/deck"


def decoder(*sources, **mqtt):
    sensors = tuple(Sensor(f"A{n}", 0, source=source) for n, source in enumerate(sources or [None], 1))
    return Decoder(Config((Structure("bridge", 100, sensors),), mqtt=Mqtt(**mqtt)))


def results(decoder, topic, payload, now_s=T0, **flags):
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return [decoded.result for decoded in decoder.decode(topic, payload, now_s * NS, **flags)]


def gist(block):
    return (block.start_ns - T0 * NS) / NS, block.fs, [round(value, 4) for value in block.values.tolist()]


def accel(**changes):
    return json.dumps({"t": T0 + 0.01, "fs": 100, "values": [0.5, None, -1], **changes}).encode()


def binary(kind=b"h", time_ns=T0 * NS, fs=100, data=b"\1\0\xff\xff"):
    return struct.pack("<3scqd", b"SW1", kind, time_ns, fs) + data


def test_the_documented_message_is_read():
    [(structure, _, block)] = decoder().decode(ACCEL, accel(battery=3.7), 0)
    assert (structure, block.sensor, block.start_ns, block.fs) == ("bridge", "A1", 1798761600010000000, 100)
    assert np.array_equal(block.values, [0.5, np.nan, -1], equal_nan=True)


@pytest.mark.parametrize("form", [encode, encode_binary])
def test_readings_survive_the_trip_exactly(form):
    values = np.random.default_rng(0).normal(size=100).astype(np.float32)
    values[3] = np.nan
    [block] = results(decoder(), *form("bridge", Block("A1", 1798761600_123456000, 100, values)))
    assert block.start_ns == 1798761600_123456000
    assert np.array_equal(block.values, values, equal_nan=True)
    reading = Scalar("air", "temperature", 1798761600_500000000, -3.25)
    assert results(decoder(), *encode("bridge", reading)) == [reading]


def test_counts_take_their_scale_unit_and_sign():
    [block] = results(decoder(Source(unit="g", scale=0.5, sign=-1)), ACCEL, binary())
    assert gist(block) == (0, 100, [-4.9033, 4.9033])


BAD = {
    "empty": (ACCEL, b"", "not JSON"),
    "not UTF-8": (ACCEL, b'{"\xff": 1', "not JSON"),
    "NaN": (ACCEL, accel(values=[float("nan")]), "not JSON"),
    "deep": (ACCEL, b'{"x":' + b"[" * 500_000, "too deep"),
    "deep behind text": (ACCEL, b'{"y": "' + b"]" * 9999 + b'", "x":' + b"[" * 9999, "too deep"),
    "milliseconds": (ACCEL, accel(t=1798761600000), "bad field"),
    "no rate": (ACCEL, accel(fs=0), "bad field"),
    "no values": (ACCEL, accel(values=[]), "bad field"),
    "text": (ACCEL, accel(values=["1"]), "bad field"),
    "overflow": (ACCEL, accel(values=[1e300]), "bad field"),
    "too long": (ACCEL, accel(fs=1e-9), "too large"),
    "too big": (ACCEL, b" " * 2_000_001, "too large"),
    "half a sample": (ACCEL, binary(data=b"\1"), "malformed"),
    "half a header": (ACCEL, binary()[:9], "malformed"),
    "NaN rate": (ACCEL, binary(fs=float("nan")), "bad field"),
    "infinite": (ACCEL, binary(b"f", data=struct.pack("<f", float("inf"))), "bad field"),
    "kelvin": ("spanwatch/bridge/air/temperature", b'{"t": 1, "value": 293}', "bad field"),
    "line break": ("spanwatch/bridge/a\nb/temperature", b'{"t": 1, "value": 9}', "unknown sensor"),
    "stranger": ("spanwatch/bridge/Z/accel", accel(), "unknown sensor"),
    "strain": ("spanwatch/bridge/A1/strain", accel(), "unknown sensor"),
    "humidity": ("spanwatch/bridge/A1/humidity", accel(), "unknown topic"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_message_names_its_cause(case):
    topic, payload, cause = BAD[case]
    assert [bad.cause for bad in results(decoder(), topic, payload)] == [cause]


def test_retained_samples_are_refused():
    assert results(decoder(), ACCEL, accel(), retained=True)[0].cause == "retained"


def taken(decoder, times_s, sensor="A1", now_s=T0, samples=100):
    topic, data = f"spanwatch/bridge/{sensor}/accel", bytes(2 * samples)
    outcomes = [results(decoder, topic, binary(time_ns=round(t * NS), data=data), now_s)[0] for t in times_s]
    assert {each.cause for each in outcomes if isinstance(each, BadMessage)} <= {"too fast"}
    return sum(isinstance(each, Block) for each in outcomes)


@pytest.mark.parametrize("order", [list, reversed, np.random.default_rng(0).permutation])
def test_a_backlog_passes_however_long_it_is_and_in_any_order(order):
    assert taken(decoder(messages_per_sensor_s=2), order(range(T0 - 9000, T0))) == 9000


def test_a_sensor_may_send_each_sample_in_a_message_of_its_own():
    assert taken(decoder(messages_per_sensor_s=2), T0 - np.arange(9000) / 100, samples=1) == 9000


@pytest.mark.parametrize("start_s", [0, T0 + 7200])
def test_a_flood_with_a_runaway_clock_is_held_to_the_allowance(start_s):
    limited = decoder(messages_per_sensor_s=2)
    assert taken(limited, range(start_s, start_s + 1500)) == 1200
    assert taken(limited, range(start_s + 1500, start_s + 1550), now_s=T0 + 10) == 20


def test_a_flood_of_repeats_is_bounded_and_costs_other_sensors_nothing():
    limited = decoder(None, None, messages_per_sensor_s=1)
    assert taken(limited, [T0] * 2000, samples=1000) == 1200 + 720
    assert taken(limited, range(T0, T0 + 100), "A2") == 100


TRACE = {"x": [100, 200], "y": [0, 0], "z": [981, 980], "sr": 31.25}
OPENEEW = [Source("openeew", "eew", axis=axis) for axis in "xz"]


@pytest.mark.parametrize("body", [TRACE, {"traces": TRACE}, {"traces": [TRACE]}])
@pytest.mark.parametrize("nested", [False, True])
def test_openeew_is_in_gal_and_stamps_its_last_sample(body, nested):
    message = {"device_t": T0 + 1, **body}
    x, z = results(decoder(*OPENEEW), "eew", {"d": message} if nested else message)
    assert (gist(x), gist(z)) == ((0.968, 31.25, [1, 2]), (0.968, 31.25, [9.81, 9.8]))


def test_openeew_with_whole_second_stamps_and_no_rate_is_one_stream(data_dir):
    structure = Structure("bridge", 31.25, (Sensor("A1", 0, source=OPENEEW[1]),), hop_s=4)
    eew, aligner = Decoder(Config((structure,))), Aligner(structure)
    lines = (data_dir / "misread" / "openeew_whole_second_stamps.jsonl").read_bytes().splitlines()
    hops = [hop for line in lines for block in results(eew, "eew", line) for hop in aligner.feed(block)]
    samples = np.concatenate([hop.values for hop in hops[1:]])
    assert np.isfinite(samples).all()
    assert not aligner.dropped
    found = [mode.frequency_hz for mode in identify(samples, 31.25).modes]
    assert found == pytest.approx([2.1, 5.7, 11.3], rel=0.01)


def mapped(**keys):
    return Source("json", "gateway", values="data.*.{axis}", time="head.at", rate="hz", **keys)


GATEWAY = {"id": 7, "head": {"at": T0 * 1000 + 250}, "data": [{"z": 1}, {"z": "2"}]}


def test_a_mapping_finds_its_device_time_and_values():
    both = decoder(mapped(match=("id", "7"), time_unit="ms", rate_hz=50), mapped(match=("id", "8")))
    assert [gist(block) for block in results(both, "gateway", GATEWAY)] == [(0.25, 50, [1, 2])]
    [block] = results(
        both, "gateway", GATEWAY | {"id": 8, "head": {"at": "2027-01-01T01:00:02+01:00"}, "hz": 9}
    )
    assert (block.sensor, gist(block)) == ("A2", (2, 9, [1, 2]))
    assert "head.at: is missing" in str(results(both, "gateway", GATEWAY | {"head": 3})[0])


METADATA = {"Data": {"Type": "float", "Samples": -1, "Unit": "g"}, "Analysis chain": [{"Sampling": 200.0}]}


def cpsens(index, seconds=0):
    return struct.pack("<HHQQQ2f", 28, 2, seconds, 0, index, 0, 1)


def test_cpsens_waits_for_its_metadata():
    unit = decoder(Source("cpsens", CPSENS.format(1, "data")))
    assert results(unit, CPSENS.format(1, "data"), cpsens(0, T0))[0].cause == "no metadata"
    assert not results(unit, CPSENS.format(1, "metadata"), METADATA, retained=True)
    assert gist(results(unit, CPSENS.format(1, "data"), cpsens(0, T0))[0]) == (0, 200, [0, 9.8067])


@pytest.mark.parametrize("kind", ["<f4", "<f8"])
@pytest.mark.parametrize("measured_as", ["<f4", "<f8", "<i2"])
@pytest.mark.parametrize(("offset", "size"), [(0, 1e-5), (0, 0.1), (0, 100), (9.81, 0.01)])
def test_cpsens_floats_and_doubles_are_told_apart_without_metadata(kind, measured_as, offset, size):
    unit = decoder(Source("cpsens", CPSENS.format(1, "data"), rate_hz=200))
    for values in np.random.default_rng(0).normal(offset, size, (100, 16)).astype(measured_as):
        if values.any():  # zeros alone are the same bytes in both types
            payload = cpsens(0, T0)[:28] + values.astype(kind).tobytes()
            [block] = results(unit, CPSENS.format(1, "data"), payload)
            assert np.array_equal(block.values, values.astype(np.float32))


def test_cpsens_without_a_clock_is_aligned_by_its_index_across_restarts():
    unit = decoder(*(Source("cpsens", CPSENS.format(n, "data"), rate_hz=200) for n in (1, 2)))
    arrivals = [(1, 90_000, 0), (2, 90_000, 3), (2, 90_200, 9), (1, 0, 50), (2, 0, 52)]
    blocks = [results(unit, CPSENS.format(n, "data"), cpsens(i), T0 + late)[0] for n, i, late in arrivals]
    assert [gist(block)[0] for block in blocks] == [-0.01, -0.01, 0.99, 49.99, 49.99]


def test_captured_cpsens_messages(data_dir):
    def captured(name):
        return [json.loads(line) for line in (data_dir / "cpsens" / name).read_text().splitlines()]

    messages, metadata = captured("data.jsonl"), bytes(captured("metadata.jsonl")[0]["payload"])
    topics = [message["origin"] for message in messages[:4]]
    unit = decoder(*(Source("cpsens", topic) for topic in topics))
    for topic in topics:
        assert not results(unit, topic.replace("/data", "/metadata"), metadata)
    blocks = [results(unit, message["origin"], bytes(message["payload"]))[0] for message in messages]
    assert [(b.sensor, b.fs, len(b.values)) for b in blocks] == [(f"A{n}", 256, 16) for n in (1, 2, 3, 4)] * 2
    assert [block.end_ns for block in blocks[:4]] == [block.start_ns for block in blocks[4:]]
    assert all(0 < np.abs(block.values).max() < 1 for block in blocks)


def wire(*fields):
    """Protobuf by hand, from pairs of a field's number and its value, to check the schema against."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    def field(number, value):
        if isinstance(value, float):
            return varint(number << 3 | 5) + struct.pack("<f", value)
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        return varint(number << 3 | 2) + varint(len(value)) + value

    return b"".join(field(*pair) for pair in fields)


PLUGS = [Source("sparkplug", SPARKPLUG.format("DDATA"), metric=name) for name in ("z", "x")]
BIRTH = wire((2, wire((1, b"z"), (2, 0), (4, 30))), (2, wire((1, b"x"), (2, 5), (4, 9))), (3, 1))
ARRAY = wire((1, T0 * 1000), (2, wire((2, 0), (16, struct.pack("<2f", 1, 2)))), (3, 2))
SINGLES = wire(*((2, wire((2, 5), (3, T0 * 1000 + ms), (12, float(ms)))) for ms in (0, 10, 21, 50)))


def test_sparkplug_asks_for_the_birth_that_explains_its_aliases():
    node = decoder(*PLUGS)
    assert {bad.cause for bad in results(node, SPARKPLUG.format("DDATA"), ARRAY)} == {"no metadata"}
    rebirth = wire((1, T0 * 1000), (2, wire((1, b"Node Control/Rebirth"), (4, 11), (14, 1))))
    assert node.context.requests == {"spBv1.0/roads/NCMD/box": rebirth}
    assert not results(node, SPARKPLUG.format("DBIRTH"), BIRTH)
    [block] = results(node, SPARKPLUG.format("DDATA"), ARRAY)
    assert (block.sensor, gist(block)) == ("A1", (0, 100, [1, 2]))
    blocks = results(node, SPARKPLUG.format("DDATA"), SINGLES)
    assert [gist(block) for block in blocks] == [(0, 100, [0, 10, 21]), (0.05, 100, [50])]
    results(node, "spBv1.0/roads/NBIRTH/box", wire((3, 0)))  # a new session, in which aliases may differ
    assert results(node, SPARKPLUG.format("DDATA"), ARRAY)[0].cause == "no metadata"


def test_sparkplug_samples_that_are_finer_than_their_timestamps_make_one_block():
    source = Source("sparkplug", SPARKPLUG.format("DDATA"), metric="x", rate_hz=1600)
    singles = (wire((1, b"x"), (3, T0 * 1000 + i * 1000 // 1600), (4, 9), (12, 1.0)) for i in range(1600))
    [block] = results(decoder(source), source.topic, wire(*((2, each) for each in singles)))
    assert gist(block) == (0, 1600, [1] * 1600)


def test_sparkplug_metrics_with_names_need_no_birth():
    named = wire((2, wire((1, b"x"), (3, T0 * 1000), (4, 31), (16, struct.pack("<d", 3)))))
    [block] = results(decoder(*PLUGS), SPARKPLUG.format("DDATA"), named)
    assert (block.sensor, gist(block)) == ("A2", (0, 100, [3]))


GOOD = [
    (CPSENS.format(1, "metadata"), json.dumps(METADATA).encode()),
    (SPARKPLUG.format("DBIRTH"), BIRTH),
    (SPARKPLUG.format("DDATA"), ARRAY),
    (SPARKPLUG.format("DDATA"), SINGLES),
    (CPSENS.format(1, "data"), cpsens(7)),
    (CPSENS.format(1, "data"), cpsens(7, T0)),
    (ACCEL, accel()),
    (ACCEL, binary()),
    ("spanwatch/bridge/air/temperature", b'{"t": 1, "value": 9}'),
    ("eew", json.dumps({"device_t": T0, "traces": [TRACE]}).encode()),
    ("gateway", json.dumps(GATEWAY).encode()),
]


def every_format():
    return decoder(None, *OPENEEW, *PLUGS, mapped(time_unit="ms"), Source("cpsens", CPSENS.format(1, "data")))


def assert_harmless(outcomes):
    for outcome in outcomes:
        assert isinstance(outcome, BadMessage | Block | Scalar)
        if isinstance(outcome, Block):
            assert 0 <= outcome.start_ns <= outcome.end_ns < 2**63
            assert outcome.values.dtype == np.float32
            assert outcome.values.ndim == 1
            assert not np.isinf(outcome.values).any()


@pytest.mark.filterwarnings("error")
def test_mutated_messages_are_read_or_refused():
    rng, fuzzed, read = np.random.default_rng(0), every_format(), 0
    pieces = [b"", b"\xff" * 8, b"\0" * 8, b"1e999", b"9" * 400, b"-", b"[", b'"', b"null", b"{}", b"true"]
    for _ in range(2000):
        for topic, good in GOOD:
            payload = bytearray(good)
            for _ in range(rng.integers(4)):
                at = rng.integers(len(payload) + 1)
                piece = pieces[rng.integers(len(pieces))] if rng.random() < 0.5 else rng.bytes(1)
                payload[at : at + (len(piece) if rng.random() < 0.6 else rng.integers(9))] = piece
            assert_harmless(outcomes := results(fuzzed, topic, bytes(payload)))
            read += any(isinstance(outcome, Block) for outcome in outcomes)
    assert read > 4000  # so the mutations reach past the first check
    assert len(fuzzed.context.notes) <= 2


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9)
anything = st.recursive(leaves | st.datetimes().map(str), st.lists, max_leaves=5)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(anything, anything, anything)
def test_json_of_any_type_in_any_field_is_read_or_refused(time, rate, values):
    document = {"t": time, "fs": rate, "values": values, "device_t": time, "sr": rate, "x": values, "z": [1]}
    for topic in (ACCEL, "eew"):
        assert_harmless(results(every_format(), topic, document))


@pytest.mark.parametrize("unit", [b"0,", b"[],", b'\\"', b"\x12\x00", b"\x0b", b"\xff"])
def test_the_largest_messages_take_bounded_memory(unit):
    fuzzed, filling = every_format(), unit * (1_999_900 // len(unit))
    tracemalloc.start()
    try:
        for topic in (ACCEL, "gateway", SPARKPLUG.format("DDATA"), CPSENS.format(1, "metadata")):
            payload = filling if topic.startswith("spB") else b'{"t":1,"fs":9,"values":[' + filling + b"0]}"
            assert all(isinstance(bad, BadMessage) for bad in results(fuzzed, topic, payload))
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
