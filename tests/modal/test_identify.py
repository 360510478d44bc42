import numpy as np
import pytest
from scipy import signal

from spanwatch import identify
from spanwatch.errors import InputError
from spanwatch.modal import survey
from spanwatch.modal.identify import identify_chunks
from spanwatch.modal.shapes import mac
from spanwatch.simulator.bridge import Bridge
from testbed.commissioned import STRUCTURE
from testbed.signals import THREE_SPAN, System, simple_span

FS = 100
TIME_S = np.arange(60_000) / FS


@pytest.fixture
def samples():
    return THREE_SPAN.ambient(len(TIME_S), FS, seed=1)


def assert_modes(result, system=THREE_SPAN, channels=slice(None), least_mac=0.995):
    assert [mode.frequency_hz for mode in result.modes] == pytest.approx(system.frequency_hz, rel=0.005)
    shapes = np.array([mode.shape for mode in result.modes])
    assert np.diag(mac(shapes[:, channels], system.shapes[:, channels])).min() > least_mac


@pytest.mark.parametrize("every", [5, 10])
def test_samples_that_are_lost_regularly_mirror_no_mode(samples, every):
    samples[::every] = np.nan
    assert_modes(identify(samples, FS))


@pytest.mark.parametrize("every", [2, 3, 4])
def test_too_many_lost_samples_give_no_modes_and_say_why(samples, every):
    samples[::every] = np.nan
    result = identify(samples, FS)
    assert not result.modes
    assert {fault.kind for fault in result.faults} == {"gap", "excluded"}


@pytest.mark.parametrize("share", [0.6, 0.8])
def test_a_pause_may_be_longer_than_the_data(samples, share):
    samples[5000 : 5000 + round(share * len(samples))] = np.nan
    assert_modes(identify(samples, FS), least_mac=0.99)


def faults(result):
    return {(fault.sensor, fault.kind) for fault in result.faults}


@pytest.mark.parametrize("method", ["ssi", "era"])
def test_finds_frequency_damping_and_real_shapes(samples, method):
    result = identify(samples, FS, method=method)
    assert_modes(result)
    assert [mode.damping_ratio for mode in result.modes] == pytest.approx(THREE_SPAN.damping_ratio, rel=0.2)
    assert all(max(mode.shape) == pytest.approx(1) for mode in result.modes)
    assert not result.faults


def test_uncertainty_is_that_of_theory():
    """The Cramér-Rao bound of a lone mode's frequency is √(ζ f / 2πT)."""
    lone = simple_span([9.4], 0.01, 3)
    results = [identify(lone.ambient(len(TIME_S), FS, seed), FS) for seed in range(6)]
    bound_hz = np.sqrt(0.01 * 9.4 / (2 * np.pi * TIME_S[-1]))
    assert np.mean([result.modes[0].frequency_sd_hz for result in results]) == pytest.approx(
        bound_hz, rel=0.2
    )


def test_intervals_cover_the_truth():
    scores = [
        (mode.frequency_hz - true) / mode.frequency_sd_hz
        for seed in range(160)
        for mode, true in zip(
            identify(THREE_SPAN.ambient(20_000, FS, seed), FS).modes, THREE_SPAN.frequency_hz, strict=True
        )
    ]
    assert 0.9 <= np.mean(np.abs(scores) < 1.96) <= 0.98


@pytest.mark.parametrize("seed", range(12))
def test_random_structures(seed):
    rng = np.random.default_rng(seed)
    fs = rng.choice([20, 100, 512])
    hz = 0.4 * fs / np.cumprod(rng.uniform(1.15, 2.2, rng.integers(1, 7)))[::-1]
    system = System(hz, rng.uniform(0.005, 0.03, len(hz)), rng.normal(size=(len(hz), rng.choice([3, 6, 20]))))
    result = identify(system.ambient(150_000, fs, seed), fs)
    assert [mode.frequency_hz for mode in result.modes] == pytest.approx(hz, rel=0.01)


@pytest.mark.parametrize(
    ("system", "fs", "length"),
    [
        (simple_span([3.1, 11.4], 0.01, 1), 100, 60_000),
        (simple_span(list(np.linspace(2, 40, 12)), 0.01, 128), 100, 20_000),
        (simple_span([0.1, 0.4, 3, 22, 100], 0.02, 6), 256, 1_200_000),
        (simple_span([2, 2.04, 7], 0.01, 6), 100, 120_000),
        (simple_span([5, 5.2], 0.005, 1), 100, 120_000),
    ],
    ids=["one channel", "128 channels", "0.1 to 100 Hz", "close modes", "close modes on one channel"],
)
def test_range_of_structures(system, fs, length):
    found = identify(system.ambient(length, fs, seed=1), fs).modes
    assert [mode.frequency_hz for mode in found] == pytest.approx(system.frequency_hz, rel=0.01)


def test_sparse_traffic_is_exact_to_a_part_of_the_stationary_bound():
    first = [
        identify(Bridge(STRUCTURE).samples(800, seed=seed), FS).modes[0].frequency_hz for seed in range(4)
    ]
    assert first == pytest.approx([9.4367] * 4, abs=0.0015)  # the bound is 0.0043 Hz


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize("start", [0, 201], ids=["impact", "free decay"])
def test_single_decay(channels, start):
    force = np.zeros((start + 1000, 4))
    force[200] = 1
    response = (THREE_SPAN.driven(force, FS) @ THREE_SPAN.shapes)[start:, :channels]
    result = identify(response + 0.002 * np.random.default_rng(1).normal(size=response.shape), FS)
    assert [mode.frequency_hz for mode in result.modes] == pytest.approx(THREE_SPAN.frequency_hz, rel=0.003)


def test_a_short_and_noisy_decay():
    force = np.zeros((1001, 4))
    force[0] = 1
    response = (THREE_SPAN.driven(force, FS) @ THREE_SPAN.shapes)[1:]
    assert_modes(identify(response + 0.02 * np.random.default_rng(0).normal(size=response.shape), FS))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("every_s", [30, 100])
def test_hammer_blows_far_apart(every_s, seed):
    rng, force = np.random.default_rng(seed), np.zeros((len(TIME_S), 4))
    force[1000 :: every_s * FS] = rng.normal(size=(600 // every_s, 4))
    response = THREE_SPAN.driven(force, FS) @ THREE_SPAN.shapes
    assert_modes(identify(response + 0.003 * rng.normal(size=response.shape), FS))


@pytest.mark.parametrize(("sweep_s", "law"), [(20, "linear"), (60, "linear"), (150, "linear"), (600, "log")])
def test_shaker_sweep(sweep_s, law):
    force = signal.chirp(TIME_S % sweep_s, 1, sweep_s, 45, law)
    response = THREE_SPAN.driven(np.outer(force, np.ones(4)), FS) @ THREE_SPAN.shapes
    noise = 0.02 * response.std() * np.random.default_rng(0).normal(size=response.shape)
    assert_modes(identify(response + noise, FS))


@pytest.mark.parametrize("seed", range(16))
def test_noise_gives_no_modes(seed):
    rng = np.random.default_rng(seed)
    white = rng.standard_t(4, size=(rng.choice([600, 5000, 50_000]), rng.choice([1, 5, 16])))
    assert not identify(signal.lfilter([1], [1, -0.98 * (seed % 2)], white, axis=0), FS).modes


@pytest.mark.parametrize("amplitude", [0.5, 5])
def test_harmonic_is_rejected_with_its_reason(samples, amplitude):
    result = identify(
        samples + amplitude * np.outer(np.sin(2 * np.pi * 12 * TIME_S), [1, 0.5, -0.3, 0.8, 0.2]), FS
    )
    assert_modes(result)
    assert any("harmonic" in pole.reason for pole in result.rejected if abs(pole.frequency_hz - 12) < 0.01)


def test_peak_of_the_load_is_no_mode(samples):
    band = signal.butter(4, [1.3, 1.6], "bandpass", fs=FS, output="sos")
    load = signal.sosfilt(band, np.random.default_rng(0).normal(size=len(TIME_S)))
    result = identify(samples + np.outer(load, THREE_SPAN.shapes[0]), FS)
    assert_modes(result)
    assert any("load" in pole.reason for pole in result.rejected)


@pytest.mark.parametrize(
    ("place", "value", "kind"),
    [
        (100, np.nan, "gap"),
        (5, np.inf, "gap"),
        (slice(20_000, 30_000), np.nan, "gap"),
        (slice(20_000, 30_000), 0.3, "stuck"),
        (slice(None, None, 2003), 80, "spikes"),
        (500, 1e9, "spikes"),
    ],
)
def test_bad_samples_are_named_and_left_out(samples, place, value, kind):
    samples[place, 2] = value
    result = identify(samples, FS, names=list("abcde"))
    assert_modes(result)
    assert faults(result) == {("c", kind)}


def test_dead_channel_is_named_and_spoils_no_shape(samples):
    samples[:, 4] = 0
    result = identify(samples, FS)
    assert_modes(result, channels=slice(4))
    assert faults(result) == {("5", "dead")}
    assert all(mode.shape[4] == 0 for mode in result.modes)


def test_channel_of_pure_noise_is_named(samples):
    samples[:, 4] = np.random.default_rng(0).normal(size=len(samples))
    assert faults(identify(samples, FS)) == {("5", "no modes")}


def test_saturated_channel_is_flagged(samples):
    samples[:, 0] = samples[:, 0].clip(-3.5, 3.5)
    result = identify(samples, FS)
    assert_modes(result)
    assert faults(result) == {("1", "clipping")}


def test_gravity_loses_no_mode(samples):
    result = identify((1e-3 * samples + 9.81).astype(np.float32), FS)
    assert_modes(result)
    assert {kind for _, kind in faults(result)} == {"offset"}


def test_drift_is_removed(samples):
    samples[:, 1] += 100 * np.linspace(-1, 1, len(samples)) ** 3
    result = identify(samples, FS)
    assert_modes(result)
    assert faults(result) == {("2", "drift")}


@pytest.mark.parametrize("channel", [0, 2])
def test_twenty_milliseconds_of_skew_are_found_and_corrected(samples, channel):
    samples[:, channel] = np.roll(samples[:, channel], 2)
    result = identify(samples, FS)
    assert_modes(result)
    [fault] = result.faults
    assert (fault.sensor, fault.kind) == (str(channel + 1), "skew")
    assert float(fault.detail.split()[5]) == pytest.approx(20, abs=1)


def test_no_signal_at_all():
    result = identify(np.zeros((1000, 2)), FS)
    assert (result.modes, faults(result)) == ((), {("1", "dead"), ("2", "dead")})


def test_a_stream_of_chunks_gives_the_same_modes(samples, monkeypatch):
    monkeypatch.setattr(survey, "STRETCH_VALUES", 1)
    monkeypatch.setattr("spanwatch.modal.sums.HELD_VALUES", 20_000)
    system = simple_span([0.6, 3, 17], 0.01, 3)
    long = system.ambient(300_000, FS, seed=1)
    assert_modes(identify_chunks(np.array_split(long, 97), FS), system)


@pytest.mark.parametrize(
    ("values", "fs", "cause"),
    [
        (np.ones((5, 9000)), FS, "samples × channels"),
        (np.ones((9000, 2)), 0, "sample rate"),
        (np.ones((9000, 2), complex), FS, "real numbers"),
        (np.ones((600, 513)), FS, "too many"),
    ],
)
def test_bad_input_names_its_cause(values, fs, cause):
    with pytest.raises(InputError, match=cause):
        identify(values, fs)
