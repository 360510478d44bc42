"""The trained networks of one structure: how much stiffness each zone has lost, and the condition's class."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from spanwatch import archive
from spanwatch.config import Beam, Structure, Zone
from spanwatch.config.structure_frame import Frame
from spanwatch.detection.baseline import Baseline
from spanwatch.errors import InputError
from spanwatch.modal.change import cholesky
from spanwatch.models import network
from spanwatch.models.approximation import ApproximationError
from spanwatch.models.classifier import Adviser
from spanwatch.models.physics import Physics
from spanwatch.models.scan import Scan
from spanwatch.samples import Array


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
    approximation_error: ApproximationError
    linear_error: float | None = (
        None  # as `held_out_error`, of the best linear filter in place of the network
    )

    @property
    def scan(self) -> Scan:
        return self.physics.scan

    @cached_property
    def _unprojection(self) -> Array:
        return np.linalg.pinv(self.projection)

    @cached_property
    def fingerprint(self) -> str:
        parts = self.centre, self.projection, self.scan.changes, self.approximation_error.weights
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:12]

    def on(self, device: str | None) -> Model:
        """The same model, with its DBN on a device of torch's. With None it stays with NumPy."""
        return replace(self, weights=network.on_device(self.weights, device)) if device else self

    def predict(self, changes: Array) -> Array:
        """The losses, as changes × zones."""
        return network.outputs(self.weights, (changes - self.centre) @ self.projection.T).clip(0, 1)

    def estimate(self, change: Array, spread: Array) -> tuple[Array, Array]:
        """Each zone's loss, and the variance that an error of covariance `spread` in the inputs gives it."""
        steps = (self._unprojection @ cholesky(spread + 1e-12 * np.eye(len(spread)))).T
        losses = self.predict(change + np.concatenate([np.zeros_like(steps[:1]), steps]))
        return losses[0], np.square(losses[1:] - losses[0]).sum(axis=0)

    def half_widths(self, losses: Array, variance: Array) -> Array:
        """Of the 95 % intervals: measurement error and the network's own, together."""
        half_widths: Array = np.hypot(1.96 * np.sqrt(variance), self.approximation_error.half_widths(losses))
        return half_widths

    def save(self, path: Path) -> None:
        archive.save(self, path)

    @staticmethod
    def load(path: Path, structure: Structure, baseline: Baseline) -> Model:
        model, remedy = archive.load(path, Model), "run `spanwatch train` again"
        archive.require_same(model, structure, ("beam", "frame", "watched_zones", "network"), path, remedy)
        if model.baseline != baseline.fingerprint:
            raise InputError(f"{path} was trained for another baseline: {remedy}")
        return model
