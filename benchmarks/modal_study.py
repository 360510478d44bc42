"""What the railway and frame studies share: noisy modes, and the best that any classifier could do."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from spanwatch.models.classes import CLASSES, Score, class_of, is_uncertain, score
from spanwatch.models.classifier import Classifier, Examples
from spanwatch.models.training.classifier import hold_out
from spanwatch.structures.pairing import Modes, follow, scaled

ROUNDING = 1e-6  # the least error of anything
ROWS_PER_CLASS = 80_000
HELD_ROWS = 10_000
HEALTHY_GROUPS = 100


@dataclass(frozen=True)
class Noise:
    frequency_cv: float = 0.01
    shape_cv: float = 0.05
    shape_spread: float = 0.004  # uniform, on shapes of unit length

    def added(self, exact, count, rng):
        """`count` is the number of frequencies among the features."""
        sd, spread = self._scales(exact, count)
        return exact + sd * rng.normal(size=exact.shape) + spread * rng.uniform(-1, 1, exact.shape)

    def log_likelihood(self, rows, exact, count):
        """Of normalised `rows`. Each shape's lost scale is integrated out."""
        sd, spread = self._scales(exact, count)
        variance, sensors = sd**2 + spread**2 / 3, (len(exact) - count) // count
        total = (
            -((rows[:, :count] - exact[:count]) ** 2 / variance[:count] + np.log(variance[:count])).sum(
                axis=1
            )
            / 2
        )
        scales = 1 + self.shape_cv * np.linspace(-1.5, 1.5, 7)
        for mode in np.arange(count, len(exact)).reshape(count, sensors):
            logs = (sensors - 1) * np.log(scales)[:, None]
            for i in mode:
                distance = np.abs(scales[:, None] * rows[:, i] - exact[i])
                if spread[i] < sd[i]:  # the sum of both errors is all but Gaussian
                    logs = logs - (distance**2 / variance[i] + np.log(2 * np.pi * variance[i])) / 2
                else:
                    inside = ndtr((spread[i] - distance) / sd[i]) - ndtr((-spread[i] - distance) / sd[i])
                    logs = logs + np.log(inside / (2 * spread[i]) + 1e-300)
            total += np.logaddexp.reduce(logs, axis=0)
        return total

    def _scales(self, exact, count):
        is_shape = np.arange(exact.shape[-1]) >= count
        sd = np.where(is_shape, self.shape_cv, self.frequency_cv) * np.abs(exact) + ROUNDING
        return sd, self.shape_spread * is_shape


def features(modes, healthy):
    """The frequencies and unit shapes of those of `modes` that continue the `healthy` ones."""
    same = modes.subset(follow(healthy, modes)[0])
    return normalised(np.append(same.hz, scaled(same.shapes, healthy.shapes)), len(same.hz))


def normalised(rows, count):
    """Identification gives no shape its scale."""
    shapes = rows[..., count:].reshape(*rows.shape[:-1], count, -1)
    shapes = shapes / np.linalg.norm(shapes, axis=-1, keepdims=True)
    return np.concatenate([rows[..., :count], shapes.reshape(*rows.shape[:-1], -1)], axis=-1)


def one_at_a_time(model, sensors, condition, healthy: Modes, elements, losses):
    """Exact features and severities: the healthy state, and then each loss in each element."""
    cases = [(0, 0.0), *((element, loss) for element in elements for loss in losses)]
    basis, exact = model.modes(condition, 2 * len(healthy.hz) + 6)[1], []
    for element, loss in cases:
        damaged = condition.copy()
        damaged[element] = 1 - (1 - condition[element]) * (1 - loss)
        hz, vectors = model.modes_near(damaged, basis)
        exact.append(features(Modes(hz, (sensors @ vectors).T), healthy))
    return np.array(exact), np.array([loss for _, loss in cases])


def data_sets(exact, severities, count, noise, rng, by_scenario=True) -> tuple[Examples, Examples, Score]:
    """For learning and held out, in classes of equal size, and the Bayes classifier's score there.

    That one knows the noise and every scenario, so only chance can beat it.
    Unless whole scenarios are held out, only the noise is new in the held-out rows, as in the paper.
    """
    classes, rows = class_of(severities), ROWS_PER_CLASS
    drawn = np.concatenate([rng.choice(np.flatnonzero(classes == i), rows) for i in range(len(CLASSES))])
    noisy = noise.added(exact[drawn], count, rng)
    groups = np.where(drawn, drawn, -rng.integers(HEALTHY_GROUPS, size=len(drawn)))
    if not by_scenario:
        groups = np.arange(len(drawn)) // 20
    examples = Examples(normalised(noisy, count), count, severities[drawn], groups)
    unseen = hold_out(examples, rng)
    held = rng.permutation(np.flatnonzero(unseen))[:HELD_ROWS]
    likelihood = np.array([noise.log_likelihood(examples.features[held], case, count) for case in exact])
    likelihood = np.exp(likelihood - likelihood.max(axis=0))
    posterior = np.column_stack([likelihood[classes == i].mean(axis=0) for i in range(len(CLASSES))])
    bound = score(posterior / posterior.sum(axis=1, keepdims=True), examples.severities[held])
    return examples.rows(~unseen), examples.rows(held), bound


def print_score(name, result: Score, note=""):
    print(
        f"  {name:6} strict {result.strict:6.1%}  soft {result.soft:6.1%}  "
        f"uncertain {result.uncertain:6.1%}  {result.confusion}  {note}",
        flush=True,
    )


def opinion(classifier: Classifier, row) -> str:
    """With a question mark if it is uncertain."""
    probabilities = classifier.probabilities(row)
    return CLASSES[probabilities.argmax()] + "?" * bool(is_uncertain(probabilities))


def advice(verdict) -> str:
    return verdict.advice.condition + "?" * verdict.advice.uncertain if verdict.advice else "none"
