"""The trained network of one structure, which says how much stiffness each zone has lost."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.linalg import eigh
from torch import Tensor
from tqdm import tqdm

from spanwatch.config import Beam, Structure, Zone
from spanwatch.errors import InputError
from spanwatch.models import archive, indicator
from spanwatch.models.baseline import Baseline
from spanwatch.models.change import FREE
from spanwatch.models.dbn import DBN, device
from spanwatch.models.mirror import find_mirror
from spanwatch.models.scan import Scan, tabulate
from spanwatch.models.scenarios import NOISE_RANGE, TRAINED_FLOOR, draw_scenarios, observe
from spanwatch.models.training import Schedule, fit
from spanwatch.models.twin import Pairing, Twin, pair
from spanwatch.samples import Array

HIDDEN = (192, 128)
MAX_INPUTS = 32
FULL = 6000, Schedule(pretrain_steps=300, fold_steps=1000, final_steps=20_000)
QUICK = 2000, Schedule(pretrain_steps=100, fold_steps=300, final_steps=4000)
OBSERVATIONS = 300_000
USUAL_SD = 0.01


@dataclass(frozen=True)
class Model:
    beam: Beam | None
    watched_zones: tuple[Zone, ...]
    network: str
    baseline: str  # its fingerprint
    pairing: Pairing
    scan: Scan
    mirrored: bool
    error: Array  # the covariance of the measurement error that it was trained with
    centre: Array
    projection: Array  # inputs × entries: the indicator, then decorrelation
    weights: list[Array]
    widening: float  # a 95 % interval is this many of the network's standard deviations to each side
    fold_errors: list[float]  # root mean square, after the short run of each fold
    held_out_error: float  # root mean square, at the baseline's noise

    @cached_property
    def _network(self) -> DBN:
        return DBN.from_arrays(self.weights)

    def predict(self, changes: Array, noise_levels: Array) -> tuple[Array, Array]:
        """Changes × zones: the losses, and the half-widths of their 95 % intervals."""
        inputs = _inputs(changes, noise_levels, self.centre, self.projection)
        with torch.inference_mode():
            outputs = self._network.forward(torch.from_numpy(inputs).to(device())).cpu().numpy().astype(float)
        losses, log_sd = np.split(outputs, 2, axis=1)
        beyond = np.maximum(noise_levels / NOISE_RANGE[1], 1)[:, None]
        return np.clip(losses, 0, 1), self.widening * USUAL_SD * np.exp(log_sd) * beyond

    def save(self, path: Path) -> None:
        archive.save(self, path)

    @staticmethod
    def load(path: Path, structure: Structure, baseline: Baseline) -> "Model":
        model, remedy = archive.load(path, Model), "run `spanwatch train` again"
        archive.require_same(model, structure, ("beam", "watched_zones", "network"), path, remedy)
        if model.baseline != baseline.fingerprint:
            raise InputError(f"{path} was trained for another baseline: {remedy}")
        return model


def train(structure: Structure, baseline: Baseline, seed: int = 0, quick: bool = False) -> Model:
    """Train on scenarios from the structural model, measured with the baseline's noise."""
    (count, schedule), rng, layout = QUICK if quick else FULL, np.random.default_rng(seed), baseline.layout
    pairing = pair(structure, baseline)
    twin = Twin(structure, baseline, pairing)
    mirror = find_mirror(structure, twin.beam, pairing.condition) if layout.shapes.any(axis=0).all() else None
    error = baseline.usual_error(structure.window_s) + TRAINED_FLOOR * layout.floor
    extended = structure.network == "extended"
    with tqdm(total=count + schedule.steps, desc=f"Training {structure.name}", bar_format="{l_bar}{bar}| {remaining}") as bar:
        scan = tabulate(twin)
        scenarios = draw_scenarios(structure, twin, mirror, count, rng, bar.update)
        rows = rng.integers(len(scenarios.changes), size=min(OBSERVATIONS, 10**7 // layout.size))
        changes, levels = observe(scenarios.changes[rows], error, layout, extended, rng)
        if extended:
            matrix = indicator.extended(structure.sensors, layout, pairing.measured.tolist())
            matrix = _without_temperature(matrix, changes, error, layout.uniform)
        else:
            matrix = indicator.published(structure.sensors, layout)[1]
        centre, projection = changes.mean(axis=0), matrix / (changes @ matrix.T).std(axis=0)[:, None]
        inputs, losses = _inputs(changes, levels, centre, projection), scenarios.losses[rows]
        sizes = (inputs.shape[1], *HIDDEN, 2 * losses.shape[1])
        result = fit(sizes, inputs, losses, scenarios.families[rows], _objective, schedule, seed, bar.update)

    def model(widening: float, held_out_error: float) -> Model:
        return Model(
            structure.beam, structure.watched_zones, structure.network, baseline.fingerprint, pairing, scan,
            mirror is not None, error, centre, projection, result.network.arrays(), widening,
            np.sqrt(result.fold_losses).tolist(), held_out_error,
        )  # fmt: skip

    held = np.flatnonzero(result.held_out)[:30_000]
    predicted, sd = model(1, 0).predict(changes[held], levels[held])
    misses = np.abs(predicted - losses[held])
    usual = np.sqrt(np.mean(misses[levels[held] < 1.5] ** 2))
    return model(float(np.quantile((misses / sd)[losses[held] > 0], 0.95)), float(usual))


def _without_temperature(matrix: Array, changes: Array, error: Array, uniform: Array) -> Array:
    """The mixtures of the indicator's components that say most, none of which a shared shift can move."""
    noise = matrix @ (error + FREE * np.outer(uniform, uniform)) @ matrix.T
    ratios, mixtures = eigh(np.cov(matrix @ changes.T), noise + 1e-14 * np.eye(len(noise)))
    telling: Array = mixtures[:, ratios > 1][:, -MAX_INPUTS:].T @ matrix
    if not len(telling):
        raise InputError("these sensors and modes cannot tell damage from temperature: add sensors")
    return telling


def _inputs(changes: Array, noise_levels: Array, centre: Array, projection: Array) -> Array:
    levels = np.log(np.clip(noise_levels, *NOISE_RANGE))
    return np.column_stack([(changes - centre) @ projection.T, levels]).astype(np.float32)


def _objective(outputs: Tensor, losses: Tensor) -> Tensor:
    """A Laplace likelihood with a predicted spread, so that hopeless cases do not drown the exact ones."""
    predicted, log_sd = outputs.chunk(2, dim=1)
    misses = torch.where(losses > 0, predicted - losses, predicted.relu())
    sd = USUAL_SD * log_sd.exp()
    spread = ((misses.detach().abs() + 3e-4) / sd + log_sd).mean()
    return (misses.square() / (sd.detach() + 0.003)).mean() + 0.003 * spread
