"""What is known of how damage changes a structure's modes, from its model or from imported cases."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.models.scan import Scan, tabulate, tabulate_zones
from spanwatch.samples import Array
from spanwatch.structures.cases import Cases, Surface
from spanwatch.structures.mirror import find_mirror
from spanwatch.structures.pairing import Pairing
from spanwatch.structures.scenarios import Scenarios, draw_scenarios
from spanwatch.structures.twin import Twin, pair


@dataclass(frozen=True)
class Physics:
    pairing: Pairing
    entries: Array  # those of a change vector that it can predict
    scan: Scan
    mirrored: bool
    surface: Surface | None = None  # stands in for the structural model

    def predictor(self, structure: Structure, baseline: Baseline) -> Callable[[Array], Array]:
        """From the zones' losses to a change vector."""
        return (self.surface or Twin(structure, baseline, self.pairing)).zone_change


def from_model(
    structure: Structure,
    baseline: Baseline,
    count: int,
    rng: np.random.Generator,
    advance: Callable[[], object],
) -> tuple[Physics, Scenarios]:
    pairing = pair(structure, baseline)
    twin, whole = Twin(structure, baseline, pairing), baseline.layout.shapes.any(axis=0).all()
    mirror = find_mirror(structure, twin.model, pairing.condition) if whole else None
    physics = Physics(pairing, twin.reference.entries, tabulate(twin), mirror is not None)
    return physics, draw_scenarios(twin, mirror, count, rng, advance)


def from_cases(
    structure: Structure, cases: Cases, count: int, rng: np.random.Generator
) -> tuple[Physics, Scenarios]:
    surface = cases.surface(structure)
    scan = tabulate_zones(structure.watched_zones, surface.zone_change)
    return Physics(cases.pairing, cases.entries, scan, cases.mirrored, surface), cases.scenarios(
        surface, count, rng
    )
