"""The condition classifier of one structure, trained on the same scenarios as its DBN."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spanwatch.models.change import Layout
from spanwatch.models.classes import CLASSES, Score, class_of
from spanwatch.models.classifier import Classifier, Examples, Search, hold_out, train_classifier
from spanwatch.models.scenarios import Scenarios, observe
from spanwatch.samples import Array

ROWS_PER_CLASS = 15_000
SLIGHTEST = 0.025  # a smaller loss is neither health nor light damage, and is not taught


@dataclass(frozen=True)
class Adviser:
    features: Array  # entries × features: the frequencies less their shared shift, and the shapes
    classifier: Classifier
    held_out: Score

    def probabilities(self, change: Array) -> Array:
        return self.classifier.probabilities(change @ self.features)


def train_adviser(
    scenarios: Scenarios,
    entries: Array,
    error: Array,
    layout: Layout,
    kind: str,
    search: Search,
    seed: int,
    advance: Callable[[], object],
) -> Adviser:
    rng, classes = np.random.default_rng(seed), class_of(scenarios.severities)
    taught = (classes == 0) | (scenarios.severities >= SLIGHTEST)
    rows = [rng.choice(np.flatnonzero(taught & (classes == i)), ROWS_PER_CLASS) for i in range(len(CLASSES))]
    drawn, uniform = scenarios.rows(np.concatenate(rows)), layout.uniform * entries
    features = (np.eye(layout.size) - np.outer(uniform, uniform) / uniform.sum())[:, entries]
    observed = observe(drawn.changes, error, layout, False, rng) @ features
    examples = Examples(observed, int(uniform.sum()), drawn.severities, drawn.families)
    held = hold_out(examples, rng)
    classifier = train_classifier(examples.rows(~held), kind, search, seed, advance)
    return Adviser(features, classifier, classifier.score(examples.rows(held)))
