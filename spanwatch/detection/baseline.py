"""A structure's healthy state."""

import dataclasses
import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from spanwatch import archive
from spanwatch.config import Sensor, Structure
from spanwatch.detection.detector import Normal
from spanwatch.detection.weather import History
from spanwatch.modal.change import Change, Layout, Measurement
from spanwatch.modal.following import Setup
from spanwatch.samples import Array

LEARNING_DAYS = 14
PRIOR_GROUPS = 10  # the baseline's sampling error counts as this many groups beside a window's own


@dataclass(frozen=True)
class Baseline:
    sample_rate_hz: float
    sensor_places: tuple[Sensor, ...]
    setup: Setup
    normal: Normal
    history: History  # kept, so that the baseline can be extended
    bias_variance: Array  # that of a usual window; see `Change`
    levels: Array  # see `Window.levels`
    peaks: Array  # each sensor's largest swing, in multiples of its scale

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.setup, self.normal.sampling, self.history, self.bias_variance)

    @cached_property
    def fingerprint(self) -> str:
        parts = self.setup.frequency_hz, self.setup.shapes, self.normal.sampling, self.history.values
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:12]

    def change(self, measurement: Measurement, seconds: float) -> Change:
        """A window has too few groups to know its own error, so it borrows some from the baseline."""
        own, usual = measurement.covariance, self.normal.sampling / seconds
        # In a lull of the traffic a whole mode is less sure than usual, however few groups show it.
        modes, ratios = self.layout.modes, np.diag(own) / (np.diag(usual) + 1e-30)
        by_shape = ratios[modes:].reshape(modes, -1).mean(axis=1).repeat(len(self.sensor_places))
        worse = np.sqrt(np.maximum(np.append(ratios[:modes], by_shape) / 2, 1))
        borrowed = PRIOR_GROUPS / (PRIOR_GROUPS + measurement.groups)
        covariance = (1 - borrowed) * own + borrowed * usual * np.outer(worse, worse)
        # Once the baseline has seen the structure vary, the usual bias is part of what it has learned.
        learned = 1 - 1 / (1 + self.normal.environment.days / LEARNING_DAYS)
        usual_bias = self.bias_variance
        bias = np.maximum(measurement.bias_variance - learned * usual_bias, (1 - learned) * usual_bias)
        return Change(measurement.value, covariance * (1 + 8 / measurement.groups**2), bias_variance=bias)

    def window_seconds(self, structure: Structure) -> float:
        """How much data a usual window holds."""
        return float(np.median(self.history.seconds)) if structure.report_every_s else structure.window_s

    def usual_error(self, seconds: float) -> Array:
        """The covariance of a healthy window's residual, in the weather that the baseline has seen."""
        environment = self.normal.environment
        spreads = (environment.by_temperature or environment.by_shift).spreads
        return self.normal.sampling / seconds + np.mean(spreads, axis=0)  # type: ignore[no-any-return]

    def save(self, path: Path) -> None:
        archive.save(self, path)

    @staticmethod
    def load(path: Path, structure: Structure) -> Baseline:
        baseline = archive.load(path, Baseline)
        # A sensor may have a new name, but no name may have moved to another place.
        pairs = zip(baseline.sensor_places, structure.sensor_places, strict=False)
        known = {sensor.id for sensor in baseline.sensor_places}
        renamed = {old.id: new.id for old, new in pairs if new.id not in known}
        places = tuple(
            replace(sensor, id=renamed.get(sensor.id, sensor.id)) for sensor in baseline.sensor_places
        )
        keys, remedy = ("sample_rate_hz", "sensor_places"), "run `spanwatch baseline` again"
        archive.require_same(
            dataclasses.replace(baseline, sensor_places=places), structure, keys, path, remedy
        )
        return baseline


def layout_of(setup: Setup, sampling: Array, history: History, bias_variance: Array) -> Layout:
    variance = sampling.diagonal() / np.median(history.seconds) + bias_variance
    return Layout(setup.frequency_hz, setup.damping_ratio, setup.shapes, variance)
