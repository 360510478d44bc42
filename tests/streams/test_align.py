import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanwatch.config import Sensor, Structure
from spanwatch.samples import NS, Block
from spanwatch.streams.align import Aligner

FS = 100
T0 = 1_800_000_000 * NS
YEAR = 365 * 86_400 * NS
SENSORS = ("A", "B", "C")
STRUCTURE = Structure("bridge", FS, tuple(Sensor(name, x) for x, name in enumerate(SENSORS)))
seeded = settings(derandomize=True, deadline=None, max_examples=40)
seeds = st.integers(0, 2**32)


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(size=(seconds * FS, len(SENSORS))).astype(np.float32)


def blocks(samples, size=FS, start_ns=T0, sensors=SENSORS):
    return [
        Block(sensor, start_ns + first * NS // FS, FS, samples[first : first + size, SENSORS.index(sensor)])
        for first in range(0, len(samples), size)
        for sensor in sensors
    ]


def feed(aligner, stream):
    return [hop for block in stream for hop in aligner.feed(block)]


def joined(hops):
    return np.concatenate([hop.values for hop in hops])


def in_time_order(stream):
    return sorted(stream, key=lambda block: block.start_ns)


@pytest.mark.parametrize("size", [10, 100, 333, 6000])
def test_hops_come_as_soon_as_they_are_whole(size):
    samples = noise(180)
    aligner = Aligner(STRUCTURE)
    hops = feed(aligner, blocks(samples, size))
    assert [hop.end_ns for hop in hops] == [T0 + 5 * k * NS for k in range(1, 37)]
    assert np.array_equal(joined(hops), samples)
    assert hops[0].values.dtype == np.float32
    assert not aligner.flush()
    assert not aligner.dropped


@seeded
@given(seeds)
def test_splitting_repeats_and_jitter_change_nothing(seed):
    rng = np.random.default_rng(seed)
    samples = noise(120, seed)
    stream = []
    for column, sensor in enumerate(SENSORS):
        for _ in range(2):  # everything is sent twice, cut differently
            cuts = np.unique([0, len(samples), *np.cumsum(rng.integers(10, 400, 200))])
            cuts = cuts[cuts <= len(samples)].tolist()
            for first, stop in pairwise(cuts):
                start_ns = T0 + first * NS // FS + int(rng.uniform(-0.9e6, 0.9e6))
                stream.append(Block(sensor, start_ns, FS, samples[first:stop, column]))
    aligner = Aligner(STRUCTURE)
    hops = feed(aligner, in_time_order(stream))
    assert np.array_equal(joined(hops), samples)


@seeded
@given(seeds)
def test_lost_packets_stay_missing(seed):
    rng = np.random.default_rng(seed)
    samples = noise(100, seed)
    stream = blocks(samples)
    lost = rng.random(len(stream)) < 0.1
    expected = np.where(np.repeat(lost.reshape(-1, len(SENSORS)), FS, axis=0), np.nan, samples)
    aligner = Aligner(STRUCTURE)
    hops = feed(aligner, [block for block, gone in zip(stream, lost, strict=True) if not gone])
    assert np.array_equal(joined(hops + aligner.flush()), expected, equal_nan=True)


@pytest.mark.parametrize(
    ("fs", "offset_s"), [(100, 0.005), (100, 0.0004), (100.02, 0), (128, 0.003), (500, 0)]
)
def test_samples_off_the_grid_are_interpolated(fs, offset_s):
    def signal(t):
        return 9.81 + np.sin(2 * np.pi * 35 * t) + np.cos(2 * np.pi * 3 * t)

    times = offset_s + np.arange(round(60 * fs)) / fs
    alias = np.sin(2 * np.pi * 180 * times) if fs == 500 else 0
    values = (signal(times) + alias).astype(np.float32)
    stream = blocks(noise(60), sensors="AB") + [
        Block("C", T0 + round(times[first] * NS), fs, values[first : first + 97])
        for first in range(0, len(times), 97)
    ]
    result = joined(feed(Aligner(STRUCTURE), in_time_order(stream)))[:, 2]
    assert len(result) == 55 * FS
    assert np.isnan(result[0])
    assert result[20:] == pytest.approx(signal(np.arange(20, len(result)) / FS), abs=3e-3)


def test_a_drifting_sample_clock_is_followed():
    times = np.arange(600 * FS) / FS * (1 + 50e-6)  # three samples slip in all
    values = np.sin(2 * np.pi * 10 * times).astype(np.float32)
    drifting = [
        Block("C", T0 + round(times[i] * NS), FS, values[i : i + FS]) for i in range(0, len(times), FS)
    ]
    result = joined(feed(Aligner(STRUCTURE), in_time_order(blocks(noise(600), sensors="AB") + drifting)))[
        :, 2
    ]
    assert result == pytest.approx(np.sin(2 * np.pi * 10 * np.arange(len(result)) / FS), abs=0.02)


def test_what_cannot_be_used_is_counted():
    aligner = Aligner(STRUCTURE)
    stream = blocks(noise(12))
    feed(aligner, [*stream, stream[-1], replace(stream[-1], fs=50), replace(stream[0], sensor="Z")])
    assert aligner.dropped == {"duplicate": 1, "sample rate": 1, "unknown sensor": 1}


def test_a_silent_sensor_is_awaited_for_the_lateness_and_no_longer():
    samples = noise(80)
    aligner = Aligner(STRUCTURE)
    assert len(feed(aligner, blocks(samples[:1000]))) == 2
    assert not feed(aligner, blocks(samples[1000:4000], start_ns=T0 + 10 * NS, sensors="AB"))
    hops = feed(aligner, blocks(samples[4000:], start_ns=T0 + 40 * NS, sensors="AB"))
    assert hops[-1].end_ns == T0 + 45 * NS
    hops += aligner.flush()
    assert np.array_equal(joined(hops)[:, :2], samples[1000:, :2])
    assert np.isnan(joined(hops)[:, 2]).all()


@pytest.mark.parametrize("sensors", ["ABC", "A"])
def test_the_stream_goes_on_after_a_year(sensors):
    samples = noise(60)
    aligner = Aligner(STRUCTURE)
    hops = (
        feed(aligner, blocks(samples) + blocks(samples, start_ns=T0 + YEAR, sensors=sensors))
        + aligner.flush()
    )
    assert len(hops) == 24
    assert hops[12].end_ns == T0 + YEAR + 5 * NS
    assert np.array_equal(joined(hops[12:])[:, : len(sensors)], samples[:, : len(sensors)])


def test_the_rest_is_given_out_once_no_more_can_come():
    samples = noise(7)
    aligner = Aligner(STRUCTURE)
    feed(aligner, blocks(samples))
    assert aligner.due_ns == T0 + 10 * NS
    assert not aligner.advance(T0 + 9 * NS)
    [hop] = aligner.advance(T0 + 10 * NS)
    assert np.array_equal(hop.values[:200], samples[500:])
    assert np.isnan(hop.values[200:]).all()


@pytest.mark.parametrize(
    ("fs", "size", "unit_ns", "stamp"), [(1600, 100, NS // 1000, 0), (31.25, 32, NS, 31), (125, 32, NS, 31)]
)
def test_a_timestamp_is_taken_as_no_finer_than_its_resolution(fs, size, unit_ns, stamp):
    samples = np.random.default_rng(0).normal(size=400 * size).astype(np.float32)
    stream = []
    for first in range(0, len(samples), size):
        stamped_ns = (T0 + round((first + stamp) * NS / fs)) // unit_ns * unit_ns
        stream.append(Block("A", stamped_ns - round(stamp * NS / fs), fs, samples[first : first + size]))
    aligner = Aligner(Structure("bridge", fs, (Sensor("A", 0),), hop_s=4))
    result = joined(feed(aligner, stream) + aligner.flush())[:, 0]
    kept = np.flatnonzero(np.isfinite(result))
    assert len(kept) == kept[-1] - kept[0] + 1 > len(samples) - 40
    assert not aligner.dropped


@pytest.mark.parametrize(
    ("fs", "hop_s", "offset_s"), [(100, 5, 1203), (31.25, 4, 7), (51.2, 5, 0), (300, 0.01, 1)]
)
def test_hops_end_on_the_structures_own_edges(fs, hop_s, offset_s):
    structure = Structure("bridge", fs, (Sensor("A", 0),), hop_s=hop_s, hop_offset_s=offset_s)
    hops = Aligner(structure).feed(Block("A", 1_800_000_000 * NS, fs, np.ones(1000, np.float32)))
    assert hops
    for hop in hops:
        assert structure.last_hop(hop.end_ns) == hop.number == structure.last_hop(hop.end_ns - 1) + 1
        assert abs(math.remainder(hop.end_ns % (20 * NS) / NS - offset_s, hop_s)) <= 0.5 / fs
    assert structure.last_hop(0) >= 0
