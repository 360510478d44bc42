from copy import deepcopy

import numpy as np
import pytest
from scipy import signal

from spanwatch.modal import bands, correlation
from spanwatch.modal.bands import Band
from spanwatch.modal.following import Setup
from spanwatch.modal.realisation import Estimates, Realisation
from spanwatch.modal.sliding import SlidingDecimator
from spanwatch.modal.window import Window
from testbed.signals import THREE_SPAN, System, simple_span


def window_for(system, hops):
    channels = system.shapes.shape[1]
    setup = Setup(
        system.frequency_hz,
        system.damping_ratio,
        system.shapes,
        np.ones(channels),
        np.eye(channels, dtype=np.float32),
        10,
    )
    return Window(setup, 100, 5, hops)


def push(window, samples, first=0):
    for number, hop in enumerate(samples.reshape(-1, 500, samples.shape[1]).astype(np.float32), first):
        window.push(number, hop)


def frequencies(window):
    return [mode.frequency_hz for mode in window.identify().described().values()]


@pytest.mark.parametrize("seed", range(4))
def test_fft_correlations_equal_the_direct_sums(seed):
    rng, band = np.random.default_rng(seed), Band(0, 100, 3, rows=6)
    frames = rng.normal(size=(3, 4, rng.integers(60, 200))).astype(np.float32)
    count = frames.shape[2] - band.memory - band.lags
    weights = rng.random((4, count)).astype(np.float32)
    weighted = frames[..., band.memory : band.memory + count] * weights
    direct = [
        np.einsum("cft,rft->cr", frames[..., band.memory + lag :][..., :count], weighted)
        for lag in range(band.lags + 1)
    ]
    sums = correlation.correlate(frames, frames, weights, band, 2).sum(axis=0)
    np.testing.assert_allclose(sums, np.stack(direct, axis=1), atol=1e-3)


@pytest.mark.parametrize("references", [3, 2])
def test_even_correlations_equal_the_direct_sums(references):
    band, mix = Band(0, 100, references, rows=9), np.eye(3, dtype=np.float32)[:references]
    steps = np.random.default_rng(0).normal(size=(3, 1700, 10))  # no frame of 250 or 500 then has a mean
    values = (steps - steps.mean(axis=2, keepdims=True)).reshape(3, -1)[:, :16_020].astype(np.float32)
    direct = [values[:, lag : 16_000 + lag] @ (mix @ values[:, :16_000]).T for lag in range(band.lags + 1)]
    sums = correlation.correlate_evenly(values, mix, band, 4).sum(axis=0)
    np.testing.assert_allclose(sums, np.stack(direct, axis=1), atol=0.05)


def test_a_newton_step_gives_a_changed_systems_poles_and_shapes():
    def correlations(hz, shapes):
        decays = np.exp(2 * np.pi * np.outer(np.arange(band.lags + 1) / 100, np.array(hz) * (1j - 0.01))).real
        return np.einsum("lm,mc,mr->clr", decays, shapes, shapes)

    band, shapes = Band(0, 100, 3, rows=10), np.array([[1, 2, 1], [1, 0, -1]])
    realisation = Realisation(np.array([correlations([9, 20], shapes)] * 4), np.eye(3), band, "era")
    poles = realisation.poles(4)
    chosen = sorted(np.flatnonzero(poles.oscillating), key=poles.frequency_hz.take)
    held = realisation.linearised(poles, np.array(chosen))
    bent = shapes + np.array([[0.01, 0, -0.005], [0, 0.01, 0]])
    s, moves, _ = held.step(4 * correlations([8.99, 20.02], bent))
    assert (held.s + s).imag / (2 * np.pi) == pytest.approx([8.99, 20.02], abs=1e-4)
    moved = held.shapes + moves
    assert moved / moved[:, :1] == pytest.approx(bent / bent[:, :1], abs=3e-4)


def test_modes_that_are_moved_on_agree_with_those_found_afresh():
    sliding, updates = window_for(THREE_SPAN, 320), 0
    hops = THREE_SPAN.ambient(340 * 500, 100, 3).reshape(340, 500, -1).astype(np.float32)
    for number, hop in enumerate(hops):
        sliding.push(number, hop)
        if number >= 320 and (observed := sliding.identify()).is_update:
            updates, afresh = updates + 1, deepcopy(sliding)
            afresh.rewire(1.5 * np.eye(5))  # which drops the model that it holds
            for mode, exact in zip(
                observed.described().values(), afresh.identify().described().values(), strict=True
            ):
                assert abs(mode.frequency_hz - exact.frequency_hz) < exact.frequency_sd_hz / 5
                assert (
                    np.linalg.norm(np.abs(mode.shape) - np.abs(exact.shape))
                    < np.linalg.norm(exact.shape_sd) / 5
                )
    assert updates >= 14


def test_decimation_in_hops_equals_a_plain_filter():
    values, decimator = np.random.default_rng(0).normal(size=(2, 2000)).astype(np.float32), SlidingDecimator()
    slow = np.hstack(
        [
            decimator.push(part, np.zeros(part.shape[1], bool))[0]
            for part in np.array_split(values, 47, axis=1)
        ]
    )
    plain = signal.convolve(values, bands._LOWPASS[None], "valid")[:, ::4]
    np.testing.assert_allclose(slow, plain[:, : slow.shape[1]], atol=1e-5)
    assert slow.shape[1] > 480


def test_old_data_leaves_the_window():
    window = window_for(THREE_SPAN, 64)
    softer = System(0.95 * THREE_SPAN.frequency_hz, THREE_SPAN.damping_ratio, THREE_SPAN.shapes)
    push(window, THREE_SPAN.ambient(64 * 500, 100, 1))
    assert frequencies(window) == pytest.approx(THREE_SPAN.frequency_hz, rel=0.004)
    push(window, softer.ambient(64 * 500, 100, 2), first=64)
    assert frequencies(window) == pytest.approx(softer.frequency_hz, rel=0.004)
    assert window.seconds == 320


def test_modes_in_several_bands_are_followed():
    system = simple_span([0.5, 2.2, 14], 0.01, 4)
    window = window_for(system, 320)
    push(window, system.ambient(320 * 500, 100, 1))
    assert frequencies(window) == pytest.approx(system.frequency_hz, rel=0.005)


def test_a_gap_is_left_out_and_a_long_one_empties_the_window():
    window, samples = window_for(THREE_SPAN, 64), THREE_SPAN.ambient(50 * 500, 100, 1)
    push(window, samples[:10_000])
    push(window, samples[10_000:], first=30)
    assert window.seconds == 250
    assert frequencies(window) == pytest.approx(THREE_SPAN.frequency_hz, rel=0.004)
    push(window, samples[:500], first=10**9)
    assert window.seconds == 5


def test_a_band_held_over_from_a_window_with_fewer_groups_joins_the_others():
    def estimates(groups):
        return Estimates(*(np.ones(size) for size in (1, (1, 3), (groups, 1), (groups, 1, 3), (groups, 1))))

    assert Estimates.joined([estimates(2), estimates(3)]).share.tolist() == [[0, 1], [1, 1], [1, 1]]
