import numpy as np
import pytest

from spanwatch.models.classes import class_of, is_uncertain, score
from spanwatch.models.classifier import Examples
from spanwatch.models.training.classifier import Search, fit_filter, hold_out, train_classifier


def test_classes_and_the_uncertain_rule():
    assert class_of(np.array([0, 0.025, 0.149, 0.15, 1])).tolist() == [0, 1, 1, 2, 2]
    assert is_uncertain(np.array([[0.1, 0.6, 0.3], [0.1, 0.65, 0.25]])).tolist() == [True, False]


def test_soft_accuracy_forgives_only_damage_near_a_border():
    severities, predicted = np.array([0, 0, 0.025, 0.1, 0.175, 0.4]), [0, 1, 0, 0, 1, 1]
    result = score(np.eye(3)[predicted], severities)
    assert (result.strict, result.soft) == pytest.approx((1 / 6, 3 / 6))
    assert result.confusion == [[1, 1, 0], [2, 0, 0], [0, 2, 0]]


def test_the_filter_keeps_the_frequencies_and_the_shapes_main_components():
    rng = np.random.default_rng(0)
    common = rng.normal(size=(5000, 1))
    healthy = np.hstack([rng.normal(size=(5000, 2)), common + 0.01 * rng.normal(size=(5000, 2))])
    plain, filtered = (fit_filter(healthy, 2, kind) for kind in ("N1", "N2"))
    assert (plain.components, filtered.components) == (2, 1)
    odd = healthy.mean(axis=0) + np.array([1, 0, 1, -1])
    assert np.sinh(plain.inputs(odd)) == pytest.approx([1, 0, 1, -1], abs=0.05)
    assert np.sinh(filtered.inputs(odd)) == pytest.approx([1, 0, 0, 0], abs=0.05)


def test_a_searched_network_nears_the_bayes_accuracy_on_scenarios_held_out():
    rng, groups = np.random.default_rng(0), np.arange(9000) // 30
    features = rng.normal(size=(9000, 6)) + 2 * (groups % 3)[:, None] * np.eye(6)[0]
    examples = Examples(features, 2, np.array([0, 0.1, 0.3])[groups % 3], groups)
    held = hold_out(examples, rng)
    assert np.bincount(groups[held] % 3).tolist() == [600] * 3
    assert not set(groups[held]) & set(groups[~held])
    classifier = train_classifier(examples.rows(~held), "N1", Search(3, 40, 300), 0)
    assert classifier.score(examples.rows(held)).strict == pytest.approx(1 - 4 / 3 * 0.1587, abs=0.03)
