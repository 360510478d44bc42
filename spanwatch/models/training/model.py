"""Trains a structure's DBN and its classifier, on the same scenarios."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import torch
from scipy.linalg import eigh
from torch import Tensor
from tqdm import tqdm

from spanwatch.config import Device, Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.errors import InputError
from spanwatch.modal.change import FREE, Layout
from spanwatch.models import indicator
from spanwatch.models.approximation import fit_approximation_error
from spanwatch.models.classes import CLASSES, class_of
from spanwatch.models.classifier import Adviser, Examples
from spanwatch.models.device import chosen_gpu
from spanwatch.models.model import Model
from spanwatch.models.network import outputs
from spanwatch.models.physics import from_cases, from_model
from spanwatch.models.training.classifier import Search, hold_out, train_classifier
from spanwatch.models.training.fitting import Schedule, fit, relu_errors
from spanwatch.samples import Array
from spanwatch.structures.cases import Cases
from spanwatch.structures.scenarios import FEW_ZONES, TRAINED_FLOOR, Scenarios, observe

HIDDEN = (192, 128)
MAX_INPUTS = 32
FULL = 6000, Schedule(pretrain_steps=300, fold_steps=1000, final_steps=20_000), Search(4, 250, 2000)
QUICK = 2000, Schedule(pretrain_steps=100, fold_steps=300, final_steps=4000), Search(1, 150, 800)
MOST_SCENARIOS = 2.5  # times as many, for many zones
OBSERVATIONS = 300_000
CALIBRATION_CASES = 2000
ROWS_PER_CLASS = 15_000
SLIGHTEST = 0.025  # a smaller loss is neither health nor light damage, and is not taught


def train(
    structure: Structure,
    baseline: Baseline,
    seed: int = 0,
    quick: bool = False,
    cases: Cases | None = None,
    candidates: int | None = None,
    device: Device = "auto",
) -> Model:
    """Train on `cases`, or else on scenarios from the structural model, measured with the baseline's noise.

    `candidates` is the number of architectures that are tried for the classifier.
    """
    structure = baseline.narrowed(structure)
    (count, schedule, search), rng = QUICK if quick else FULL, np.random.default_rng(seed)
    count = round(count * np.clip(len(structure.watched_zones) / FEW_ZONES, 1, MOST_SCENARIOS))
    search, layout = replace(search, candidates=candidates or search.candidates), baseline.layout
    usual = baseline.usual_error(baseline.window_seconds(structure))
    error = usual + TRAINED_FLOOR * layout.floor
    extended = structure.network == "extended"
    gpu = chosen_gpu(device)
    with (
        torch.device(gpu) if gpu else nullcontext(),
        tqdm(
            total=count * (cases is None) + schedule.steps + search.steps,
            desc=f"Training {structure.name}",
            disable=None,
            bar_format="{l_bar}{bar}| {remaining}",
        ) as bar,
    ):
        physics, scenarios = (
            from_cases(structure, cases, count, rng)
            if cases
            else from_model(structure, baseline, count, rng, bar.update)
        )
        rows = rng.integers(len(scenarios.changes), size=min(OBSERVATIONS, 10**7 // layout.size))
        changes = observe(scenarios.changes[rows], error, layout, extended, rng)
        if extended:
            matrix = indicator.extended(structure.deck_sensors, layout, physics.pairing.measured.tolist())
            matrix = _without_temperature(matrix, changes, error, layout.uniform)
        else:
            matrix = indicator.published(structure.deck_sensors, layout)[1]
        centre, projection = changes.mean(axis=0), matrix / (changes @ matrix.T).std(axis=0)[:, None]
        inputs, losses = (changes - centre) @ projection.T, scenarios.losses[rows]
        sizes = (inputs.shape[1], *HIDDEN, losses.shape[1])
        result = fit(sizes, inputs, losses, scenarios.families[rows], _objective, schedule, seed, bar.update)
        adviser = _train_adviser(
            scenarios, physics.entries, error, layout, structure.classifier, search, seed, bar.update
        )

    held = scenarios.rows(rng.permutation(np.unique(rows[result.held_out]))[:CALIBRATION_CASES])
    weights = result.network.arrays()
    noise = rng.multivariate_normal(np.zeros(layout.size), usual, len(held.changes), check_valid="ignore")
    exact, noisy = (
        outputs(weights, (held.changes + added - centre) @ projection.T).clip(0, 1) for added in (0, noise)
    )
    taught = scenarios.rows(np.unique(rows[~result.held_out]))
    linear = _linear_estimate(taught, error, layout, held.changes + noise)
    return Model(
        structure.beam,
        structure.frame,
        structure.watched_zones,
        structure.network,
        baseline.fingerprint,
        physics,
        adviser,
        error,
        centre,
        projection,
        weights,
        result.fold_losses,
        float(np.sqrt(np.mean((noisy - held.losses) ** 2))),
        fit_approximation_error(exact, held.losses),
        float(np.sqrt(np.mean((linear - held.losses) ** 2))),
    )


def _linear_estimate(taught: Scenarios, error: Array, layout: Layout, changes: Array) -> Array:
    """The losses by the best linear filter (Wiener's) on the same scenarios: what the network must beat."""
    mean, mean_loss = taught.changes.mean(axis=0), taught.losses.mean(axis=0)
    centred = taught.changes - mean
    covariance = centred.T @ centred / len(centred) + error + layout.any_shift
    gain = np.linalg.solve(covariance, centred.T @ (taught.losses - mean_loss) / len(centred))
    return np.asarray((mean_loss + (changes - mean) @ gain).clip(0, 1))


def _train_adviser(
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


def _without_temperature(matrix: Array, changes: Array, error: Array, uniform: Array) -> Array:
    """The mixtures of the indicator's components that say most, none of which a shared shift can move."""
    noise = matrix @ (error + FREE * np.outer(uniform, uniform)) @ matrix.T
    ratios, mixtures = eigh(np.cov(matrix @ changes.T), noise + 1e-14 * np.eye(len(noise)))
    telling: Array = mixtures[:, ratios > 1][:, -MAX_INPUTS:].T @ matrix
    if not len(telling):
        raise InputError("these sensors and modes cannot tell damage from temperature: add sensors")
    return telling


def _objective(outputs: Tensor, losses: Tensor) -> Tensor:
    """Squared for small errors and linear beyond, so that hopeless cases do not drown the exact ones."""
    return (relu_errors(outputs, losses).square() + 0.004**2).sqrt().mean() - 0.004
