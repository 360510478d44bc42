"""Which single damage, anywhere on the deck or at a support, best explains a change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.config import Zone
from spanwatch.samples import Array
from spanwatch.structures.model import Site, SiteKind
from spanwatch.structures.twin import Twin

SEVERITIES = {
    SiteKind.DECK: (0, 0.1, 0.2, 0.32, 0.45, 0.6, 0.75, 0.88, 0.96),
    SiteKind.MEMBER: (0, 0.1, 0.2, 0.32, 0.45, 0.6, 0.75, 0.88, 0.999),
    SiteKind.SOFTENED_SUPPORT: (0, 0.001, 0.003, 0.01, 0.025, 0.06, 0.15, 0.3, 0.6),
    SiteKind.SEIZED_SUPPORT: (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 0.98),
}
RARITY = 2.0  # the χ² by which a support must fit better than the deck


@dataclass(frozen=True)
class Explanation:
    site: Site
    severity: float
    change: Array
    misfit: float  # χ²
    shares: Array  # how much of the site lies in each zone


@dataclass(frozen=True)
class Scan:
    sites: tuple[Site, ...]  # the single elements come first
    singles: int  # how many those are
    changes: Array  # sites × severities × entries
    shares: Array  # sites × zones

    @property
    def signatures(self) -> Array:
        """The change that a slight loss in each single element makes."""
        return self.changes[: self.singles, 1]

    def at(self, loss: float) -> Array:
        """The change that this loss in each single element makes."""
        shares = [np.interp(loss, SEVERITIES[SiteKind.DECK], each) for each in np.eye(self.changes.shape[1])]
        return np.asarray(shares @ self.changes[: self.singles])

    def unevenness(self) -> Array:
        """The covariance of the changes that moving a loss of 1 about within its zone makes."""
        slopes, covariance = self.changes[: self.singles, 1] / SEVERITIES[SiteKind.DECK][1], 0.0
        for shares in self.shares[: self.singles].T:
            spread = (slopes - shares @ slopes / shares.sum()).T * np.sqrt(shares)
            covariance += spread @ spread.T
        return np.asarray(covariance)

    def explain(self, value: Array, whiten: Array) -> Explanation:
        """The nearest point on any site's path of growing damage."""
        paths = (self.changes.reshape(-1, len(value)) @ whiten.T).reshape(*self.changes.shape[:2], -1)
        offsets, legs = whiten @ value - paths[:, :-1], np.diff(paths, axis=1)
        along = np.clip(
            np.einsum("sle,sle->sl", offsets, legs) / (np.einsum("sle,sle->sl", legs, legs) + 1e-30), 0, 1
        )
        misfits = np.square(offsets - along[..., None] * legs).sum(axis=-1)
        handicaps = np.array([RARITY * site.is_support for site in self.sites])
        i, leg = np.unravel_index(np.argmin(misfits + handicaps[:, None]), misfits.shape)
        mix, site = np.array([1 - along[i, leg], along[i, leg]]), self.sites[i]
        severity = float(mix @ SEVERITIES[site.kind][leg : leg + 2])
        change = mix @ self.changes[i, leg : leg + 2]
        return Explanation(site, severity, change, float(misfits[i, leg]), self.shares[i])


def tabulate(twin: Twin) -> Scan:
    sites, parts = zip(*twin.model.sites(twin.zones), strict=True)
    chosen = np.array([np.isin(np.arange(len(twin.model.parts)), numbers) for numbers in parts])
    changes = [
        [twin.change(severity * where) for severity in SEVERITIES[site.kind]]
        for site, where in zip(sites, chosen, strict=True)
    ]
    shares = chosen @ twin.covers.T / chosen.sum(axis=1, keepdims=True)
    return Scan(sites, twin.model.elements, np.array(changes), shares)


def tabulate_zones(zones: Sequence[Zone], zone_change: Callable[[Array], Array]) -> Scan:
    """Without a structural model, nothing is known but the zones."""
    sites, each = (
        tuple(Site(SiteKind.DECK, zone.name, zone.from_m, zone.to_m) for zone in zones),
        np.eye(len(zones)),
    )
    changes = [[zone_change(severity * where) for severity in SEVERITIES[SiteKind.DECK]] for where in each]
    return Scan(sites, len(sites), np.array(changes), each)
