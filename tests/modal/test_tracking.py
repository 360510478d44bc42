import numpy as np
import pytest

from spanwatch.modal.tracking import track
from testbed.signals import simple_span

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
