"""Trains the condition classifier: its noise filter, a search for its architecture, and its weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from torch import Tensor, nn

from spanwatch.models.classes import CLASSES, class_of
from spanwatch.models.classifier import Architecture, Classifier, Examples, Filter
from spanwatch.models.network import ACTIVATIONS
from spanwatch.models.training.fitting import Fit, Schedule, fit
from spanwatch.samples import Array

KEPT_VARIANCE = {"N1": 1.0, "N2": 0.90, "N3": 0.95}  # of the healthy shapes, by the PCA filter
HOLD_OUT = 0.2  # of each class's scenarios
WIDEST = 64
TRIED_FIRST = Architecture((30, 30), "tanh"), Architecture((30, 30), "relu")


@dataclass(frozen=True)
class Search:
    candidates: int  # those of `TRIED_FIRST`, and then random ones
    fold_steps: int
    final_steps: int
    folds: int = 3

    @property
    def steps(self) -> int:
        return self.candidates * self.folds * self.fold_steps * (self.candidates > 1) + self.final_steps


def fit_filter(healthy: Array, frequencies: int, kind: str) -> Filter:
    centre, sd = healthy.mean(axis=0), healthy.std(axis=0) + 1e-12
    shapes = ((healthy - centre) / sd)[:, frequencies:]
    if KEPT_VARIANCE[kind] == 1:
        return Filter(centre, np.diag(1 / sd), shapes.shape[1])
    power, loadings = np.linalg.eigh(shapes.T @ shapes)
    count = int(np.searchsorted(np.cumsum(power[::-1]) / power.sum(), KEPT_VARIANCE[kind])) + 1
    kept = loadings[:, -count:]
    return Filter(centre, block_diag(np.eye(frequencies), kept @ kept.T) / sd[:, None], count)


def hold_out(examples: Examples, rng: np.random.Generator) -> Array:
    """The rows of whole scenarios, of every class, that no training or search may see."""
    classes = class_of(examples.severities)
    by_class = (rng.permutation(np.unique(examples.groups[classes == i])) for i in range(len(CLASSES)))
    held = [groups[: int(np.ceil(HOLD_OUT * len(groups)))] for groups in by_class]
    return np.isin(examples.groups, np.concatenate(held))


def train_classifier(
    examples: Examples, kind: str, search: Search, seed: int, advance: Callable[[], object] = lambda: None
) -> Classifier:
    """The architecture with the least loss over K folds, trained afresh on all of `examples`."""
    classes, rng = class_of(examples.severities), np.random.default_rng(seed)
    noise_filter = fit_filter(examples.features[classes == 0], examples.frequencies, kind)
    inputs = noise_filter.inputs(examples.features)

    def fitted(architecture: Architecture, folds: int, steps: int) -> Fit:
        sizes, schedule = (inputs.shape[1], *architecture.hidden, len(CLASSES)), Schedule(0, steps, 0, folds)
        return fit(
            sizes,
            inputs,
            classes,
            examples.groups,
            _objective,
            schedule,
            seed,
            advance,
            architecture.activation,
        )

    drawn = (_draw(inputs.shape[1], rng) for _ in range(search.candidates))
    best, *others = [*TRIED_FIRST, *drawn][: search.candidates]
    if others:
        best = min(
            best, *others, key=lambda each: sum(fitted(each, search.folds, search.fold_steps).fold_losses)
        )
    return Classifier(noise_filter, best, fitted(best, 1, search.final_steps).network.arrays())


def _draw(inputs: int, rng: np.random.Generator) -> Architecture:
    """One or two hidden layers, each between the output and the input in size."""
    sizes = rng.integers(len(CLASSES), np.clip(inputs, len(CLASSES), WIDEST) + 1, rng.integers(1, 3))
    return Architecture(tuple(sizes.tolist()), str(rng.choice(list(ACTIVATIONS))))


def _objective(outputs: Tensor, classes: Tensor) -> Tensor:
    return nn.functional.cross_entropy(outputs, classes.long())
