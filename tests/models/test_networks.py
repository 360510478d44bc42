import numpy as np
import pytest
import torch
from torch import nn

from spanwatch.errors import InputError
from spanwatch.models import network
from spanwatch.models.device import chosen_gpu
from spanwatch.models.training.dbn import contrastive_divergence
from spanwatch.models.training.fitting import Schedule, fit, relu_errors, split_folds


def squared(outputs, losses):
    return relu_errors(outputs, losses).square().mean()


@pytest.mark.parametrize("gaussian", [True, False])
def test_a_boltzmann_machine_learns_to_reconstruct_its_patterns(gaussian):
    torch.manual_seed(0)
    patterns = (torch.rand(3, 16) < 0.5).float()
    data = (4 * patterns - 2 if gaussian else patterns).repeat(50, 1)
    layer = nn.Linear(16, 12)
    bias = contrastive_divergence(layer, data, gaussian=gaussian, steps=600, k=1)
    dreamt = (torch.sigmoid(layer(data)) @ layer.weight + bias).detach()
    error = ((dreamt if gaussian else dreamt.sigmoid()) - data).square().mean()
    assert error < 0.1 * data.var(dim=0).mean()


def test_folds_never_split_a_group():
    groups = np.random.default_rng(0).integers(20, size=300)
    folds = split_folds(groups, 4, np.random.default_rng(0))
    assert (np.sum(folds, axis=0) == 1).all()
    assert not any(set(groups[fold]) & set(groups[~fold]) for fold in folds)


def test_training_generalises_and_repeats():
    inputs = np.random.default_rng(0).normal(size=(2000, 3))
    targets = np.maximum(0.2 * inputs[:, :1] * np.tanh(inputs[:, 1:] + 1), 0)
    first, second = (
        fit((3, 24, 16, 2), inputs, targets, np.arange(2000) // 10, squared, Schedule(20, 50, 600), 1)
        for _ in range(2)
    )
    outputs, held = network.outputs(first.network.arrays(), inputs), first.held_out
    assert np.array_equal(outputs, network.outputs(second.network.arrays(), inputs))
    assert np.mean((outputs.clip(0)[held] - targets[held]) ** 2) < 0.15 * targets.var()


@pytest.mark.parametrize("activation", network.ACTIVATIONS)
@pytest.mark.parametrize("device", [None, "cpu", *filter(None, [chosen_gpu("auto")])])
def test_the_forward_pass_is_that_of_torchs_own_layers(activation, device):
    torch.manual_seed(0)
    unit = {"sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "relu": nn.ReLU}[activation]
    layers = nn.Sequential(nn.Linear(4, 20), unit(), nn.Linear(20, 10), unit(), nn.Linear(10, 3))
    inputs = 50 * np.random.default_rng(0).normal(size=(200, 4)) ** 3
    weights = [parameter.detach().numpy() for parameter in layers.parameters()]
    applied = network.outputs(network.on_device(weights, device) if device else weights, inputs, activation)
    np.testing.assert_allclose(applied, layers(torch.tensor(inputs).float()).detach(), rtol=1e-4, atol=1e-4)


def test_a_gpu_that_is_asked_for_must_be_there(monkeypatch):
    monkeypatch.setattr("spanwatch.models.device._has_gpu", lambda: False)
    assert chosen_gpu("auto") is None
    with pytest.raises(InputError, match="no NVIDIA GPU"):
        chosen_gpu("cuda")
    monkeypatch.setattr("spanwatch.models.device._has_gpu", lambda: True)
    assert [chosen_gpu(setting) for setting in ("auto", "cpu", "cuda")] == ["cuda", None, "cuda"]


def test_an_output_that_is_wrongly_off_still_has_an_error():
    errors = relu_errors(torch.tensor([-0.2, -0.2, 0.1]), torch.tensor([0.3, 0.0, 0.0]))
    assert errors.tolist() == pytest.approx([-0.5, 0, 0.1])
