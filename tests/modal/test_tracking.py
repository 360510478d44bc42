import numpy as np
import pytest

from spanwatch.modal.following import Setup
from spanwatch.modal.tracking import Tracker, track
from spanwatch.modal.window import Window
from testbed.signals import System, simple_span

SHAPES = simple_span([1, 2, 3, 4], 0.01, 6).shapes


def identities(series, rng):
    """Pairs of true and found identities, with the modes shuffled and their shapes noisy and rescaled."""
    orders = [rng.permutation(np.flatnonzero(np.isfinite(hz))) for hz, _ in series]
    shown = [
        (
            hz[order],
            (shapes + 0.03 * rng.normal(size=shapes.shape))[order] * rng.choice([-2, 1], (len(order), 1)),
        )
        for (hz, shapes), order in zip(series, orders, strict=True)
    ]
    return set(zip(np.concatenate(orders), np.concatenate(track(shown)), strict=True))


@pytest.mark.parametrize("seed", range(5))
def test_identity_holds_through_temperature_crossings_and_missed_windows(seed):
    rng, series = np.random.default_rng(seed), []
    for t in np.linspace(0, 1, 200):
        hz = np.array([4, 9.5 + t, 10.5 - t, 15]) * (1 + 0.08 * np.sin(20 * t))
        series.append((np.where(rng.random(4) < 0.2, np.nan, hz), SHAPES))
    pairs = identities(series, rng)
    assert len(pairs) == len({found for _, found in pairs}) == 4


def test_identity_holds_through_sudden_large_damage():
    healthy = np.array([4, 9, 10, 15.0]), SHAPES
    damaged = healthy[0] * [0.8, 0.97, 0.85, 0.92], SHAPES + 0.15 * np.roll(SHAPES, 1, axis=0)
    assert len(identities([healthy] * 5 + [damaged] * 5, np.random.default_rng(0))) == 4


def test_modes_that_could_be_either_get_no_identity():
    mixed = np.array([SHAPES[0] + SHAPES[1], SHAPES[0] - SHAPES[1]])
    first, second = track([(np.array([5, 5.001]), SHAPES[:2]), (np.array([5, 5.001]), mixed)])
    assert first.tolist() == [0, 1]
    assert second.tolist() == [-1, -1]


def test_two_sensors_that_are_left_cannot_vouch_for_a_fall_onto_another_mode():
    shapes = np.array([[1, 0.7, 0, -0.7, 1], [1, 0, -0.5, 0, 1]])
    tracker, left = Tracker(np.array([20, 23.5]), shapes), np.arange(5) > 2
    assert tracker.match(np.array([20.0, 20.2]), shapes, left).tolist() == [0, -1]
    assert tracker.match(np.array([19.8, 22.5]), shapes, left).tolist() == [0, 1]
    assert tracker.match(np.array([20.0, 20.2]), shapes, np.ones(5, bool)).tolist() == [0, 1]


def hinge(seed):
    """Six modes, healthy and damaged. The fifth falls and changes shape; the sixth resembles it as it was."""
    rng = np.random.default_rng(seed)
    hz, shapes = np.array([3.9, 5, 9.8, 10.3, 12.5, 14.2]), np.linalg.qr(rng.normal(size=(6, 6)))[0]
    other, fallen = shapes[5].copy(), shapes.copy()
    shapes[5] = fallen[5] = shapes[4] + rng.uniform(0.2, 0.5) * other
    fallen[4] -= rng.uniform(0.3, 0.7) * other
    damping = np.full(6, 0.015)
    return System(hz, damping, shapes), System(hz * [1, 1, 1, 1, rng.uniform(0.9, 0.96), 1], damping, fallen)


@pytest.mark.parametrize("seed", range(20))
def test_a_fallen_mode_is_not_taken_for_a_neighbour_that_was_seldom_seen(seed):
    healthy, damaged = hinge(seed)
    series = [(healthy.frequency_hz[:5], healthy.shapes[:5])] * 9
    series += [(damaged.frequency_hz[seen], damaged.shapes[seen]) for seen in ([0, 1, 2, 3, 5], slice(6))]
    without_it, with_it = track(series)[-2:]
    assert 4 not in (without_it[-1], with_it[-1])


@pytest.mark.parametrize("seed", range(8))
def test_a_window_follows_a_fallen_mode_or_misses_it_but_reports_no_rise(seed):
    healthy, damaged = hinge(seed)
    five = (part[:5] for part in (healthy.frequency_hz, healthy.damping_ratio, healthy.shapes))
    window = Window(Setup(*five, np.ones(6), np.eye(6, dtype=np.float32), 12), 100, 50, 12)
    for number, hop in enumerate(np.split(damaged.ambient(60_000, 100, seed), 12)):
        window.push(number, hop)
    found = window.identify().described()
    assert found.keys() >= {1, 2, 3, 4}
    assert 5 not in found or found[5].frequency_hz == pytest.approx(damaged.frequency_hz[4], rel=0.01)
