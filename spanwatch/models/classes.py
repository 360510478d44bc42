"""The three classes of condition, and how a classifier is scored on them."""

from dataclasses import dataclass

import numpy as np

from spanwatch.samples import Array

CLASSES = ("undamaged", "light", "severe")
SEVERE = 0.15  # the loss from which damage is severe
MARGIN = 0.33  # by which the likeliest class must lead the next
TOLERANCE = 0.05  # of the loss, within which soft accuracy forgives a mistake


@dataclass(frozen=True)
class Score:
    """Each class counts alike, however many rows it has."""

    strict: float
    soft: float
    uncertain: float
    confusion: list[list[int]]  # true class × predicted class


def class_of(severities: Array) -> Array:
    classes: Array = (severities > 1e-9).astype(int) + (severities > SEVERE - 1e-9)
    return classes


def is_uncertain(probabilities: Array) -> Array:
    ordered = np.sort(probabilities, axis=-1)
    uncertain: Array = ordered[..., -1] - ordered[..., -2] < MARGIN
    return uncertain


def score(probabilities: Array, severities: Array) -> Score:
    true, predicted = class_of(severities), probabilities.argmax(axis=1)
    weights = 1 / np.bincount(true)[true]
    # Damage within the tolerance of a border may take the class across it.
    forgiven = (class_of(severities - TOLERANCE) <= predicted) & (
        predicted <= class_of(severities + TOLERANCE)
    )
    shares = (true == predicted, forgiven & ((true > 0) | (predicted == 0)), is_uncertain(probabilities))
    strict, soft, uncertain = (float(np.average(share, weights=weights)) for share in shares)
    return Score(
        strict, soft, uncertain, np.bincount(3 * true + predicted, minlength=9).reshape(3, 3).tolist()
    )
