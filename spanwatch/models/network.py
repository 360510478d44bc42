"""The forward pass of a multilayer network, for NumPy's arrays and torch's tensors alike."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spanwatch.samples import Array

# A tensor has a method of each of these names.
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}


def forward[Values: Any](weights: Sequence[Values], inputs: Values, activation: str) -> Values:
    """`weights` holds each layer's matrix, as outputs × inputs, and then its bias. The last is linear."""
    activate = (
        ACTIVATIONS[activation] if isinstance(inputs, np.ndarray) else getattr(type(inputs), activation)
    )
    values: Values = inputs @ weights[0].T + weights[1]
    for matrix, bias in zip(weights[2::2], weights[3::2], strict=True):
        values = activate(values) @ matrix.T + bias
    return values


def outputs(weights: Sequence[Any], inputs: Array, activation: str = "sigmoid") -> Array:
    """Apply a network wherever its weights are: in NumPy's arrays, or in tensors on any device."""
    if isinstance(weights[0], np.ndarray):
        return np.asarray(forward(weights, inputs.astype(np.float32), activation), float)
    return np.asarray(forward(weights, weights[0].new_tensor(inputs), activation).numpy(force=True), float)


def on_device(weights: Sequence[Array], device: str) -> list[Any]:
    """The weights as tensors on a device of torch's."""
    import torch

    return [torch.tensor(array, device=device) for array in weights]
