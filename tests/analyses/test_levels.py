from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from spanwatch.analyses.levels import LevelState, LevelWatch
from spanwatch.config import Limits, Sensor, Structure
from spanwatch.finding import Cause
from spanwatch.monitor.monitor import Monitor, assess
from spanwatch.samples import NS, Block, G, Hop, Stream
from testbed.box import Box, on_time
from testbed.standins import standin
from testbed.traffic import START_NS

FS = 100
# No window fills within these tests, so the modes cost nothing.
DECK = Structure("deck", FS, (Sensor("A", 1), Sensor("B", 2)), window_s=1e5, limits=Limits(peak_m_s2=1))
TIME_S = np.arange(200 * FS) / FS


def blocks(channels, sizes=(100,), lost=(), fs=FS):
    edges = np.cumsum(np.resize([0, *sizes], len(channels[0])))
    edges = np.unique(edges.clip(max=len(channels[0]))).tolist()
    return [
        Block(sensor, START_NS + round(start * NS / fs), fs, channel[start:stop].astype(np.float32))
        for number, (start, stop) in enumerate(pairwise(edges))
        if number not in lost
        for sensor, channel in zip("ABC", channels, strict=False)
    ]


def every_hop(structure, readings):
    monitor = Monitor(structure, early=True)
    return [verdict for reading in readings for verdict in monitor.feed(reading)] + monitor.advance(2**62)


def sine(hz, phase=0.0):
    return np.sin(2 * np.pi * hz * TIME_S + phase)


def quiet(seed=0):
    return 0.05 * sine(2.1) + np.random.default_rng(seed).normal(0, 0.002, len(TIME_S))


@pytest.mark.parametrize("seed", range(20))
def test_a_sine_is_measured_within_2_per_cent_across_packets_and_gaps(seed):
    rng = np.random.default_rng(seed)
    size, hz = rng.uniform(0.01, 0.9), np.exp(rng.uniform(np.log(0.7), np.log(33)))
    signal = size * sine(hz, rng.uniform(0, 6)) + G + size * TIME_S / 2000
    lost = {*rng.integers(10, 150, 6), *range(start := rng.integers(20, 90), start + rng.integers(60))}
    readings = blocks([signal, signal], rng.integers(20, 200, 9), lost)
    structure = replace(DECK, limits=Limits(), window_s=190, hop_s=5)
    level = next(iter(assess(structure, None, None, Stream("", True, lambda: iter(readings))))).levels["A"]
    assert (level.peak_m_s2, level.rms_m_s2) == pytest.approx((size, size / np.sqrt(2)), rel=0.02)


def test_a_peak_between_the_samples_and_that_of_a_transient_are_found():
    since_s = (TIME_S - 62.3).clip(0)
    blow = 0.9 * np.exp(-0.02 * 4 * np.pi * since_s) * np.sin(4 * np.pi * since_s)
    verdicts = every_hop(DECK, blocks([0.5 * sine(25, np.pi / 4) + 0.001 * quiet(), blow + 0.01 * quiet()]))
    assert [each.levels["A"].peak_m_s2 for each in verdicts] == pytest.approx([0.5] * 40, rel=0.02)
    assert max(each.levels["B"].peak_m_s2 for each in verdicts) == pytest.approx(blow.max(), rel=0.02)


@pytest.mark.parametrize("at_s", [61.0, 64.98])
@pytest.mark.parametrize("fault", ["spike", "mild spike", "double spike", "offset", "dropout"])
def test_what_does_not_ring_on_is_no_exceedance(fault, at_s):
    signal, at = quiet() * (6 if fault == "mild spike" else 1) + G, round(at_s * FS)
    stop, added = {"offset": (None, 3), "dropout": (at + 30, -G), "mild spike": (at + 1, 1.4)}.get(
        fault, (at + 1, 20)
    )
    signal[at:stop] += added
    signal[at + 1] -= 20 * (fault == "double spike")
    verdicts = every_hop(DECK, blocks([signal, quiet(1)]))
    assert {(f.kind, f.subject) for each in verdicts for f in each.findings} <= {("sensor", "A")}
    assert {(f.kind, f.sensor) for each in verdicts for f in each.faults} == {("spikes", "A")}
    assert max(each.levels["A"].peak_m_s2 for each in verdicts if "A" in each.levels) <= 1


def test_a_blow_in_the_last_samples_of_a_hop_is_an_exceedance():
    since_s = (TIME_S - 64.85).clip(0)
    blow = 1.15 * np.exp(-0.04 * 4 * np.pi * since_s) * np.sin(4 * np.pi * since_s)
    verdicts = every_hop(DECK, blocks([blow + 0.01 * quiet(), quiet()]))
    assert [f.cause for each in verdicts for f in each.findings] == [Cause.VIBRATION]
    assert max(each.levels["A"].peak_m_s2 for each in verdicts) == pytest.approx(blow.max(), rel=0.02)


def test_a_standard_has_its_band_and_a_sensor_its_own_limit():
    own = Sensor("B", 2, limits=Limits(rms_m_s2=0.2, up_to_hz=30))
    structure = replace(DECK, sensors=(Sensor("A", 1), own), limits=Limits(standard="hivoss-cl1"))
    signal = 0.4 * sine(4.9) + 0.09 * sine(17.3)
    last = every_hop(structure, blocks([signal + sine(17.3), signal]))[-1]
    assert last.levels["A"].peak_m_s2 == pytest.approx(0.4, rel=0.02)
    assert [f.summary for f in last.findings] == [
        "vibration at B reached a root mean square of 0.29 m/s², and its limit is 0.2"
    ]


def test_a_footbridges_band_holds_a_first_mode_above_5_hz():
    structure = replace(DECK, limits=Limits(standard="hivoss-cl1"))
    signal = 0.6 * sine(7.9) + 0.02 * sine(1.975) + 0.3 * sine(31)
    last = every_hop(structure, blocks([signal, quiet()]))[-1]
    assert last.levels["A"].peak_m_s2 == pytest.approx(0.6, rel=0.05)
    assert [f.cause for f in last.findings] == [Cause.VIBRATION]


@pytest.mark.parametrize(
    ("standard", "modes_hz", "passed_hz", "stopped_hz"),
    [
        ("en1990-ballast", [3, 12, 27, 48], 27, 80),
        ("en1990-ballast", [6, 24, 54, 96], 54, 130),
        ("hivoss-cl1", [2, 17], 4, 17),
        ("hivoss-cl1", [8, 32], 8, 32),
    ],
)
def test_a_standards_band_follows_the_baselines_modes(standard, modes_hz, passed_hz, stopped_hz):
    sensors, fs = (Sensor("A", 1), Sensor("B", 1, direction="transverse")), 400
    structure = replace(DECK, sample_rate_hz=fs, sensors=sensors, limits=Limits(standard=standard))
    shapes = np.array([[0.1, 1], *[[1, 0.1]] * len(modes_hz)])  # the lowest mode is a sway
    setup = SimpleNamespace(frequency_hz=np.array([0.9, *modes_hz]), shapes=shapes, scale=np.ones(2))
    watch = LevelWatch(structure, LevelState(), SimpleNamespace(setup=setup, sensor_places=sensors))
    phases = 2 * np.pi * np.arange(structure.hop_samples) / fs
    signal = 0.2 * np.sin(passed_hz * phases) + 0.2 * np.sin(stopped_hz * phases)
    for number in range(8):
        watch.push(Hop(number, START_NS + 5 * number * NS, np.column_stack([signal, signal])))
        level = watch.report(START_NS).results["A"]
    assert level.peak_m_s2 == pytest.approx(0.2, rel=0.02)


def test_a_crowd_raises_one_alert_in_its_first_minute_and_its_samples_are_kept(tmp_path):
    if not (light := standin("light")):
        pytest.skip("the stand-ins are absent")
    calm, crowd = light.footbridge(900, 1, 1), light.footbridge(400, 200, 2)
    samples = np.vstack([crowd, calm, crowd[:3000] * 2]) + G
    structure = replace(DECK, sample_rate_hz=50, sensors=tuple(Sensor(name, 1) for name in "ABC"), hop_s=10)
    with Box(tmp_path, structure) as box:
        box.receive(on_time(blocks(samples.T, [500], fs=50)))
        alerts, kept = box.store.alerts.of("deck"), box.store.periods("deck")
        peaks = box.store.peaks.between("deck", 0, 2**62)
    assert [(alert.kind, alert.is_open) for alert in alerts] == [("vibration", True)] * 2
    assert alerts[0].opened_ns - START_NS <= 60 * NS
    assert kept[0].from_ns < START_NS < alerts[0].seen_ns < kept[0].to_ns
    assert peaks["B"][1][:7].max() == pytest.approx(np.abs(crowd[:, 1]).max(), rel=0.02)
