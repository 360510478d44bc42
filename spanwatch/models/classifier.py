"""A multilayer perceptron from frequencies and shapes to the class of a structure's condition."""

from dataclasses import dataclass

import numpy as np

from spanwatch.models import network
from spanwatch.models.classes import Score, score
from spanwatch.samples import Array


@dataclass(frozen=True)
class Architecture:
    hidden: tuple[int, ...]
    activation: str


@dataclass(frozen=True)
class Examples:
    features: Array  # rows × (frequencies, and then shapes)
    frequencies: int
    severities: Array
    groups: Array  # rows of one scenario share a number

    def rows(self, chosen: Array) -> Examples:
        return Examples(self.features[chosen], self.frequencies, self.severities[chosen], self.groups[chosen])


@dataclass(frozen=True)
class Filter:
    """Standardises by the healthy state, and keeps the shapes' leading principal components."""

    centre: Array
    matrix: Array
    components: int

    def inputs(self, features: Array) -> Array:
        # Damage can be thousands of standard deviations from health; asinh leaves small values alone.
        inputs: Array = np.arcsinh((features - self.centre) @ self.matrix)
        return inputs


@dataclass(frozen=True)
class Classifier:
    filter: Filter
    architecture: Architecture
    weights: list[Array]

    def probabilities(self, features: Array) -> Array:
        logits = network.outputs(self.weights, self.filter.inputs(features), self.architecture.activation)
        probabilities: Array = np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))
        return probabilities

    def score(self, examples: Examples) -> Score:
        return score(self.probabilities(examples.features), examples.severities)


@dataclass(frozen=True)
class Adviser:
    """The classifier of one structure, applied to its change vectors."""

    features: Array  # entries × features: the frequencies less their shared shift, and the shapes
    classifier: Classifier
    held_out: Score

    def probabilities(self, change: Array) -> Array:
        return self.classifier.probabilities(change @ self.features)
