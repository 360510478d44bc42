"""A deep belief network: restricted Boltzmann machines, pretrained one on another, under a linear layer."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from spanwatch.models.network import forward
from spanwatch.samples import Array

BATCH = 128
MOMENTUM = 0.9
WEIGHT_DECAY = 1e-5


class DBN(nn.Module):
    """The first machine has Gaussian visible units, so inputs should have unit variance.

    Without pretraining it is a plain multilayer perceptron, which may have another activation.
    """

    def __init__(self, sizes: Sequence[int], activation: str = "sigmoid") -> None:
        super().__init__()
        self._activation = activation
        self.layers = [nn.Linear(inputs, outputs) for inputs, outputs in pairwise(sizes)]
        self.stack = nn.ModuleList(self.layers)
        self._weights: list[Tensor] = [part for layer in self.layers for part in (layer.weight, layer.bias)]
        nn.init.zeros_(self.layers[-1].weight)

    def forward(self, inputs: Tensor) -> Tensor:
        return forward(self._weights, inputs, self._activation)

    @torch.no_grad()
    def pretrain(self, inputs: Tensor, steps: int, k: int = 1) -> None:
        for depth, layer in enumerate(self.layers[:-1]):
            contrastive_divergence(layer, inputs, gaussian=depth == 0, steps=steps, k=k)
            inputs = torch.sigmoid(layer(inputs))

    def arrays(self) -> list[Array]:
        return [parameter.detach().cpu().numpy().copy() for parameter in self.parameters()]


@torch.no_grad()
def contrastive_divergence(layer: nn.Linear, data: Tensor, *, gaussian: bool, steps: int, k: int) -> Tensor:
    """Train `layer` as a restricted Boltzmann machine by CD-k (Hinton, 2002). Returns its visible bias."""
    visible_bias = torch.zeros_like(data[0]) if gaussian else torch.logit(data.mean(dim=0), 1e-3)
    parameters = [layer.weight, layer.bias, visible_bias]
    velocities = [torch.zeros_like(parameter) for parameter in parameters]
    rate = 0.002 if gaussian else 0.01
    for _ in range(steps):
        visible = dreamt = data[torch.randint(len(data), (BATCH,), device=data.device)]
        hidden = dreamt_hidden = torch.sigmoid(layer(visible))
        for _ in range(k):
            fired = (torch.rand_like(hidden) < dreamt_hidden).float()
            dreamt = torch.addmm(visible_bias, fired, layer.weight)
            dreamt = dreamt + torch.randn_like(dreamt) if gaussian else torch.sigmoid(dreamt)
            dreamt_hidden = torch.sigmoid(layer(dreamt))
        gradients = (
            (hidden.T @ visible - dreamt_hidden.T @ dreamt) / BATCH - WEIGHT_DECAY * layer.weight,
            (hidden - dreamt_hidden).mean(dim=0),
            (visible - dreamt).mean(dim=0),
        )
        for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            parameter += velocity.mul_(MOMENTUM).add_(gradient, alpha=rate)
    return visible_bias
