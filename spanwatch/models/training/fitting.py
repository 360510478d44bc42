"""Pretraining and fine-tuning, with K-fold validation over whole groups and the best checkpoint kept."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from spanwatch.models.training.dbn import DBN, WEIGHT_DECAY
from spanwatch.samples import Array

BATCH = 256
CHECKS = 20  # of the validation loss, at most, in each run
LEARNED_PER_CHECKED = 8  # rows at least; a checked row costs a third of a learned one, so checks add 4 %
MAX_VALIDATION = 8192

Objective = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Schedule:
    pretrain_steps: int  # for each machine
    fold_steps: int
    final_steps: int  # more for the best fold's network
    folds: int = 3
    learning_rate: float = 0.01
    decay_in_loss: bool = False  # far stronger: it keeps a network of few records close to linear

    @property
    def steps(self) -> int:
        return self.folds * self.fold_steps + self.final_steps


@dataclass(frozen=True)
class Fit:
    network: DBN
    fold_losses: list[float]
    held_out: Array  # the rows that the network never learned from


def split_folds(groups: Array, folds: int, rng: np.random.Generator) -> list[Array]:
    """Each fold's validation rows. Rows of one record or scenario stay together, or they would leak."""
    if folds == 1:
        return [np.zeros(len(groups), bool)]
    return [np.isin(groups, part) for part in np.array_split(rng.permutation(np.unique(groups)), folds)]


def fit(
    sizes: Sequence[int],
    inputs: Array,
    targets: Array,
    groups: Array,
    objective: Objective,
    schedule: Schedule,
    seed: int,
    advance: Callable[[], object] = lambda: None,
    activation: str = "sigmoid",
) -> Fit:
    """With a single fold, the network learns from every row."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    x, y = (torch.tensor(array, dtype=torch.float32) for array in (inputs, targets))

    def tuned(network: DBN, held_out: Array, steps: int) -> float:
        learn: Any = np.flatnonzero(~held_out)
        check: Any = rng.permutation(np.flatnonzero(held_out) if held_out.any() else learn)[:MAX_VALIDATION]
        return _fine_tune(
            network, (x[learn], y[learn]), (x[check], y[check]), objective, steps, schedule, advance
        )

    folds, networks, losses = split_folds(groups, schedule.folds, rng), [], []
    for held_out in folds:
        networks.append(DBN(sizes, activation))
        if schedule.pretrain_steps:
            rows: Any = rng.permutation(np.flatnonzero(~held_out))[:20_000]
            networks[-1].pretrain(x[rows], schedule.pretrain_steps)
        losses.append(tuned(networks[-1], held_out, schedule.fold_steps))
    best = int(np.argmin(losses))
    if schedule.final_steps:
        tuned(networks[best], folds[best], schedule.final_steps)
    return Fit(networks[best], losses, folds[best])


def relu_errors(outputs: Tensor, losses: Tensor) -> Tensor:
    """The errors of a ReLU output layer, except that a unit which is wrongly off still feels its error."""
    return torch.where(losses > 0, outputs - losses, outputs.relu())


class _Adam:
    """By torch's function, because its optimiser classes spend two seconds on importing its compiler."""

    def __init__(self, parameters: list[Tensor], decay_in_loss: bool) -> None:
        self._parameters, self._decay_in_loss = parameters, decay_in_loss
        self._means = [torch.zeros_like(parameter) for parameter in parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._steps = [parameter.new_zeros(()) for parameter in parameters]

    def descend(self, loss: Tensor, rate: float) -> None:
        gradients = [each.contiguous() for each in torch.autograd.grad(loss, self._parameters)]
        with torch.no_grad():
            adam(
                self._parameters,
                gradients,
                self._means,
                self._squares,
                max_exp_avg_sqs=[],
                state_steps=self._steps,
                lr=rate,
                beta1=0.9,
                beta2=0.99,
                eps=1e-8,
                weight_decay=WEIGHT_DECAY,
                decoupled_weight_decay=not self._decay_in_loss,
                fused=True,
                amsgrad=False,
                maximize=False,
            )


def _fine_tune(
    network: DBN,
    learn: tuple[Tensor, Tensor],
    check: tuple[Tensor, Tensor],
    objective: Objective,
    steps: int,
    schedule: Schedule,
    advance: Callable[[], object],
) -> float:
    """Leaves the network at its best checkpoint, and returns that checkpoint's validation loss."""
    optimiser = _Adam(list(network.parameters()), schedule.decay_in_loss)
    check_every = max(steps // CHECKS, LEARNED_PER_CHECKED * len(check[0]) // BATCH, 1)
    best, checkpoint = float("inf"), network.state_dict()
    for step in range(1, steps + 1):
        rate = schedule.learning_rate * min(20 * step / steps, 1.001 - step / steps)
        rows = torch.randint(len(learn[0]), (BATCH,))
        optimiser.descend(objective(network(learn[0][rows]), learn[1][rows]), rate)
        advance()
        if (steps - step) % check_every == 0:
            with torch.no_grad():
                loss = float(objective(network(check[0]), check[1]))
            if loss < best:
                best, checkpoint = loss, copy.deepcopy(network.state_dict())
    network.load_state_dict(checkpoint)
    return best
