"""Real modes that rules once threw away, and false ones that they once let through."""

import numpy as np
import pytest
from scipy import signal

from spanwatch import identify
from spanwatch.modal.results import Doubt, Spurious
from spanwatch.modal.survey import Survey
from testbed import records
from testbed.public import identified
from testbed.signals import THREE_SPAN, System, simple_span
from testbed.standins import standin


def frequencies(result):
    return np.array([mode.frequency_hz for mode in result.modes])


def counts(family, seeds):
    """Modes missed and false modes, over the records of these seeds."""
    scores = [r.score(frequencies(identify(r.samples, r.fs))) for r in map(family, seeds)]
    return sum((~found).sum() for found, _ in scores), sum(false.sum() for _, false in scores)


@pytest.mark.parametrize(
    "family", [records.uneven, records.crowded, records.hammer, records.machine, records.noise]
)
def test_families_of_records(family):
    assert counts(family, range(5)) == (0, 0)


@pytest.mark.parametrize("family", [records.box_girder, records.stay])
def test_stand_ins(family):
    if not standin("recording"):
        pytest.skip("the stand-ins are absent")
    assert counts(family, range(4, 10)) == (0, 0)


def test_the_matrix_grows_only_where_the_modes_fill_it():
    many = simple_span(list(np.linspace(3, 44, 30)), 0.005, 4)
    for system, grown in ((THREE_SPAN, False), (many, True)):
        samples = system.ambient(60_000, 100, 1)
        assert next(iter(Survey([samples], 100, None).bands)).grown == grown
        assert frequencies(identify(samples, 100)) == pytest.approx(system.frequency_hz, rel=0.005)


def test_the_matrix_shrinks_to_fit_between_gaps():
    system = simple_span([7, 19], 0.01, 1)
    samples = system.ambient(60_000, 100, 1)
    samples[np.arange(60_000) % 200 < 4] = np.nan
    assert frequencies(identify(samples, 100)) == pytest.approx(system.frequency_hz, rel=0.005)


@pytest.mark.parametrize("seed", range(6))
def test_a_short_record_keeps_its_first_mode(seed):
    system = simple_span([4, 18, 33, 61, 84], 0.015, 3)
    found = frequencies(identify(system.ambient(6000, 200, seed), 200))
    assert found == pytest.approx(system.frequency_hz, rel=0.02)


def test_a_mode_too_slow_to_decay_in_the_record_is_listed_as_uncertain():
    system = simple_span([3, 20], [0.0005, 0.02], 3)
    results = [identify(system.ambient(30_000, 100, seed)[-3000:], 100) for seed in range(6)]
    assert all(frequencies(result) == pytest.approx([3, 20], rel=0.02) for result in results)
    assert sum(result.modes[0].uncertain is Doubt.DAMPING for result in results) >= 4
    assert not any(result.modes[1].uncertain for result in results)


def test_a_slow_free_decay_is_no_harmonic():
    force = np.zeros((2000, 2))
    force[0] = 1
    system = simple_span([12, 31], [0.0005, 0.002], 2)
    response = system.driven(force, 250) @ system.shapes
    result = identify(response + 0.01 * np.random.default_rng(0).normal(size=response.shape), 250)
    assert frequencies(result) == pytest.approx(system.frequency_hz, rel=0.002)


def test_a_first_mode_fifty_decibels_below_the_others_is_kept():
    system = simple_span([3, 14, 30], 0.01, 4)
    weak = System(system.frequency_hz, system.damping_ratio, system.shapes * [[0.003], [1], [1]])
    found = frequencies(identify(weak.ambient(60_000, 100, 1, noise=0.003), 100))
    assert found == pytest.approx(system.frequency_hz, rel=0.01)


def test_a_strong_peak_of_the_load_in_the_first_modes_shape_is_never_a_sure_mode():
    band = signal.butter(2, [3, 3.6], "bandpass", fs=100, output="sos")
    load = 10 * signal.sosfilt(band, np.random.default_rng(0).normal(size=60_000))
    result = identify(THREE_SPAN.ambient(60_000, 100, 1) + np.outer(load, THREE_SPAN.shapes[0]), 100)
    sure = [mode.frequency_hz for mode in result.modes if not mode.uncertain]
    assert sure == pytest.approx(THREE_SPAN.frequency_hz, rel=0.005)


def test_what_clipping_makes_is_rejected_as_that():
    system = simple_span([2.1, 5.7, 11.3], 0.015, 3)
    samples = system.ambient(60_000, 50, 1)
    result = identify(samples.clip(-samples.std(), samples.std()), 50)
    assert frequencies(result) == pytest.approx(system.frequency_hz, rel=0.01)
    assert Spurious.CLIPPING in {pole.reason for pole in result.rejected}


def test_mpc_tells_a_travelling_shape_from_a_standing_one():
    wave = signal.hilbert(simple_span([6], 0.01, 1).ambient(60_000, 100, 1)[:, 0])
    samples = np.outer(wave, np.exp(0.4j * np.pi * np.arange(5))).real
    assert (
        identify(samples + 0.05 * np.random.default_rng(0).normal(size=samples.shape), 100).modes[0].mpc < 0.1
    )
    assert all(mode.mpc > 0.99 for mode in identify(THREE_SPAN.ambient(60_000, 100, 1), 100).modes)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("short_record_first_mode.csv", [4, 18, 33, 61, 84]),
        ("ambient_cluster.npz", [33.4, 34.05, 60.5, 62.3, 245, 276, 314]),
        ("shaker_harmonics.npz", [8.7, 12.4, 41]),
        ("clipped_phantoms.csv", [2.1, 5.7, 11.3]),
    ],
)
def test_records_whose_modes_were_misread(data_dir, name, expected):
    assert frequencies(identified(data_dir / "misread" / name)) == pytest.approx(expected, rel=0.008)
