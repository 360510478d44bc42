"""The smallest damage that a sensor layout can detect, along the deck and at the supports."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.detector import Detector
from spanwatch.detection.power import SURE
from spanwatch.modal.change import Change
from spanwatch.models.model import Model
from spanwatch.models.scan import SEVERITIES, Scan
from spanwatch.samples import Array
from spanwatch.structures.model import Site, SiteKind

BLIND_LOSS, BLIND_M = 0.25, 2.0  # a deck is blind where this loss over this length can go unseen


@dataclass(frozen=True)
class Limit:
    site: Site
    severity: float | None  # None where not even the greatest damage shows

    @property
    def standard_loss(self) -> float | None:
        """On a deck, the loss over `BLIND_M` that adds as much flexibility, whatever the elements' size."""
        if self.severity is None or self.site.kind != SiteKind.DECK:
            return self.severity
        flexibility = self.severity / (1 - self.severity) * (self.site.to_m - self.site.from_m) / BLIND_M
        return flexibility / (1 + flexibility)


def limits_by_kind(
    structure: Structure, baseline: Baseline, model: Model
) -> tuple[list[Limit], list[Limit], bool]:
    """Those of single parts, those of supports, and whether the parts lie in a row along a deck."""
    limits = detection_limits(structure, baseline, model.scan)
    supports: dict[tuple[str, str], Limit] = {}
    for limit in limits[model.scan.singles :]:  # of the ways in which a support may fail, the first is whole
        supports.setdefault((limit.site.kind, limit.site.name), limit)
    return (
        limits[: model.scan.singles],
        list(supports.values()),
        structure.beam is not None and model.physics.surface is None,
    )


def detection_limits(structure: Structure, baseline: Baseline, scan: Scan) -> list[Limit]:
    """Of single parts and of supports, for one window in the baseline's average weather."""
    environment, layout = baseline.normal.environment, baseline.layout
    detector = Detector(
        baseline.normal, layout, structure.renewal_s, structure.false_alarms_per_year, scan.signatures
    )
    drivers, usual = np.full((len(environment.gauges), 3), np.nan), environment.by_shift.value(0)
    for gauge in environment.gauges[:1]:
        celsius = np.nanmedian(
            baseline.history.temperatures[:, gauge.thermometers, 0, gauge.lag].mean(axis=1)
        )
        drivers[0], usual = (celsius, 0, celsius), gauge.curve.value(celsius)
    usual[layout.modes :][np.isnan(baseline.setup.shapes).ravel()] = np.nan

    def score(damage: Array) -> float:
        change = Change(usual + damage, baseline.normal.sampling / baseline.window_seconds(structure))
        expectation = environment.expect(change, layout, drivers)
        now = Change(expectation.residual, change.covariance)
        return detector.window_score(now, expectation.spread)[0]

    limits = []
    for i, (site, path) in enumerate(zip(scan.sites, scan.changes, strict=True)):
        if i >= scan.singles and not site.is_support:
            continue
        sizes = [0.0]
        while sizes[-1] < np.sqrt(SURE) and len(sizes) < len(path):
            sizes.append(np.sqrt(max(score(path[len(sizes)]), 0)))
        severity = np.interp(np.sqrt(SURE), sizes[-2:], SEVERITIES[site.kind][len(sizes) - 2 : len(sizes)])
        limits.append(Limit(site, float(severity) if sizes[-1] >= np.sqrt(SURE) else None))
    return limits


def blind_spots(elements: list[Limit]) -> list[tuple[float, float]]:
    """The stretches of deck, from and to in metres, where a local loss could go unseen."""
    runs = groupby(elements, lambda limit: (limit.standard_loss or 1) > BLIND_LOSS)
    return [
        (run[0].site.from_m, run[-1].site.to_m) for blind, group in runs if blind and (run := list(group))
    ]
