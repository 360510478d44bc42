"""Applies a trained network. On a few rows NumPy is several times quicker than torch, and starts at once."""

from collections.abc import Callable, Sequence

import numpy as np

from spanwatch.samples import Array

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}


def outputs(weights: Sequence[Array], inputs: Array, activation: str = "sigmoid") -> Array:
    """`weights` holds each layer's matrix, as outputs × inputs, and then its bias. The last is linear."""
    values = inputs.astype(np.float32) @ weights[0].T + weights[1]
    for matrix, bias in zip(weights[2::2], weights[3::2], strict=True):
        values = ACTIVATIONS[activation](values) @ matrix.T + bias
    linear: Array = values.astype(float)
    return linear
