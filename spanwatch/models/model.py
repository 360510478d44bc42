"""The trained networks of one structure: how much stiffness each zone has lost, and the condition's class."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.linalg import eigh
from torch import Tensor
from tqdm import tqdm

from spanwatch.config import Beam, Structure, Zone
from spanwatch.config.structure_frame import Frame
from spanwatch.errors import InputError
from spanwatch.models import archive, indicator
from spanwatch.models.adviser import Adviser, train_adviser
from spanwatch.models.baseline import Baseline
from spanwatch.models.cases import Cases
from spanwatch.models.change import FREE
from spanwatch.models.classifier import Search
from spanwatch.models.dbn import DBN
from spanwatch.models.physics import Physics, from_cases, from_model
from spanwatch.models.roughness import Roughness, measure_roughness
from spanwatch.models.scan import Scan
from spanwatch.models.scenarios import TRAINED_FLOOR, observe
from spanwatch.models.training import Schedule, fit, relu_errors
from spanwatch.samples import Array

HIDDEN = (192, 128)
MAX_INPUTS = 32
FULL = 6000, Schedule(pretrain_steps=300, fold_steps=1000, final_steps=20_000), Search(4, 250, 2000)
QUICK = 2000, Schedule(pretrain_steps=100, fold_steps=300, final_steps=4000), Search(1, 150, 800)
OBSERVATIONS = 300_000
CALIBRATION_CASES = 2000


@dataclass(frozen=True)
class Model:
    beam: Beam | None
    frame: Frame | None
    watched_zones: tuple[Zone, ...]
    network: str
    baseline: str  # its fingerprint
    physics: Physics
    adviser: Adviser
    error: Array  # the covariance of the measurement error that it was trained with
    centre: Array
    projection: Array  # inputs × entries: the indicator, then decorrelation
    weights: list[Array]
    fold_errors: list[float]  # about the mean absolute error, after the short run of each fold
    held_out_error: float  # root mean square, at the baseline's noise
    roughness: Roughness

    @property
    def scan(self) -> Scan:
        return self.physics.scan

    @cached_property
    def _unprojection(self) -> Array:
        return np.linalg.pinv(self.projection)

    @cached_property
    def _network(self) -> DBN:
        return DBN.from_arrays(self.weights)

    def predict(self, changes: Array) -> Array:
        """The losses, as changes × zones."""
        return _losses(self._network, self.centre, self.projection, changes)

    def estimate(self, change: Array, error: Array) -> tuple[Array, Array]:
        """Each zone's loss, and the variance that a measurement error of covariance `error` gives it."""
        spread = self.projection @ error @ self.projection.T
        steps = (self._unprojection @ np.linalg.cholesky(spread + 1e-12 * np.eye(len(spread)))).T
        losses = self.predict(change + np.concatenate([np.zeros_like(steps[:1]), steps]))
        return losses[0], np.square(losses[1:] - losses[0]).sum(axis=0)

    def half_widths(self, losses: Array, variance: Array) -> Array:
        """Of the 95 % intervals: measurement error and the network's own, together."""
        half_widths: Array = np.hypot(1.96 * np.sqrt(variance), self.roughness.half_widths(losses))
        return half_widths

    def save(self, path: Path) -> None:
        archive.save(self, path)

    @staticmethod
    def load(path: Path, structure: Structure, baseline: Baseline) -> "Model":
        model, remedy = archive.load(path, Model), "run `spanwatch train` again"
        archive.require_same(model, structure, ("beam", "frame", "watched_zones", "network"), path, remedy)
        if model.baseline != baseline.fingerprint:
            raise InputError(f"{path} was trained for another baseline: {remedy}")
        return model


def train(
    structure: Structure,
    baseline: Baseline,
    seed: int = 0,
    quick: bool = False,
    cases: Cases | None = None,
    candidates: int | None = None,
) -> Model:
    """Train on `cases`, or else on scenarios from the structural model, measured with the baseline's noise.

    `candidates` is the number of architectures that are tried for the classifier.
    """
    (count, schedule, search), rng = QUICK if quick else FULL, np.random.default_rng(seed)
    search, layout = replace(search, candidates=candidates or search.candidates), baseline.layout
    error = baseline.usual_error(structure.window_s) + TRAINED_FLOOR * layout.floor
    extended = structure.network == "extended"
    with tqdm(
        total=count * (cases is None) + schedule.steps + search.steps,
        desc=f"Training {structure.name}",
        disable=None,
        bar_format="{l_bar}{bar}| {remaining}",
    ) as bar:
        physics, scenarios = (
            from_cases(structure, cases, count, rng)
            if cases
            else from_model(structure, baseline, count, rng, bar.update)
        )
        rows = rng.integers(len(scenarios.changes), size=min(OBSERVATIONS, 10**7 // layout.size))
        changes = observe(scenarios.changes[rows], error, layout, extended, rng)
        if extended:
            matrix = indicator.extended(structure.sensors, layout, physics.pairing.measured.tolist())
            matrix = _without_temperature(matrix, changes, error, layout.uniform)
        else:
            matrix = indicator.published(structure.sensors, layout)[1]
        centre, projection = changes.mean(axis=0), matrix / (changes @ matrix.T).std(axis=0)[:, None]
        inputs, losses = (changes - centre) @ projection.T, scenarios.losses[rows]
        sizes = (inputs.shape[1], *HIDDEN, losses.shape[1])
        result = fit(sizes, inputs, losses, scenarios.families[rows], _objective, schedule, seed, bar.update)
        adviser = train_adviser(
            scenarios, physics.entries, error, layout, structure.classifier, search, seed, bar.update
        )

    held = scenarios.rows(rng.permutation(np.unique(rows[result.held_out]))[:CALIBRATION_CASES])
    usual = baseline.usual_error(structure.window_s)
    noise = rng.multivariate_normal(np.zeros(layout.size), usual, len(held.changes), check_valid="ignore")
    exact, noisy = (_losses(result.network, centre, projection, held.changes + added) for added in (0, noise))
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
        result.network.arrays(),
        result.fold_losses,
        float(np.sqrt(np.mean((noisy - held.losses) ** 2))),
        measure_roughness(exact, held.losses),
    )


def _losses(network: DBN, centre: Array, projection: Array, changes: Array) -> Array:
    return network.outputs((changes - centre) @ projection.T).clip(0, 1)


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
