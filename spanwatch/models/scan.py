"""Which single damage, anywhere on the deck or at a support, best explains a change."""

from dataclasses import dataclass

import numpy as np

from spanwatch.models.twin import Twin
from spanwatch.samples import Array

SEVERITIES = {
    "deck": (0, 0.1, 0.2, 0.32, 0.45, 0.6, 0.75, 0.88, 0.96),
    "softened support": (0, 0.001, 0.003, 0.01, 0.025, 0.06, 0.15, 0.3, 0.6),
    "seized support": (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 0.98),
}
STRETCHES = (1, 2, 4, 8)  # in elements
RARITY = 2.0  # the χ² by which a support must fit better than the deck


@dataclass(frozen=True)
class Site:
    kind: str
    name: str
    from_m: float
    to_m: float

    @property
    def x_m(self) -> float:
        return (self.from_m + self.to_m) / 2


@dataclass(frozen=True)
class Explanation:
    site: Site
    severity: float
    change: Array
    misfit: float  # χ²


@dataclass(frozen=True)
class Scan:
    sites: tuple[Site, ...]  # the single elements come first
    changes: Array  # sites × severities × entries

    def explain(self, value: Array, whiten: Array) -> Explanation:
        """The nearest point on any site's path of growing damage."""
        paths = (self.changes.reshape(-1, len(value)) @ whiten.T).reshape(*self.changes.shape[:2], -1)
        offsets, legs = whiten @ value - paths[:, :-1], np.diff(paths, axis=1)
        along = np.clip(
            np.einsum("sle,sle->sl", offsets, legs) / (np.einsum("sle,sle->sl", legs, legs) + 1e-30), 0, 1
        )
        misfits = np.square(offsets - along[..., None] * legs).sum(axis=-1)
        handicaps = np.array([0 if site.kind == "deck" else RARITY for site in self.sites])
        i, leg = np.unravel_index(np.argmin(misfits + handicaps[:, None]), misfits.shape)
        mix, site = np.array([1 - along[i, leg], along[i, leg]]), self.sites[i]
        severity = float(mix @ SEVERITIES[site.kind][leg : leg + 2])
        return Explanation(site, severity, mix @ self.changes[i, leg : leg + 2], float(misfits[i, leg]))


def tabulate(twin: Twin) -> Scan:
    beam, sites, parts = twin.beam, [], []
    for size in STRETCHES:
        for first in range(0, beam.elements - size + 1, max(size // 2, 1)):
            sites.append(Site("deck", "", float(beam.nodes_m[first]), float(beam.nodes_m[first + size])))
            parts.append(np.arange(first, first + size))
    for i, part in enumerate(beam.parts[beam.elements :], beam.elements):
        sites.append(Site(part.kind, part.name, part.x_m, part.x_m))
        parts.append(np.array([i]))
    numbers = np.arange(len(beam.parts))
    changes = [
        [twin.change(severity * np.isin(numbers, chosen)) for severity in SEVERITIES[site.kind]]
        for site, chosen in zip(sites, parts, strict=True)
    ]
    return Scan(tuple(sites), np.array(changes))
