"""Which single damage or load, anywhere on the deck or at a support, best explains a change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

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
    SiteKind.ADDED_MASS: (0, 0.005, 0.01, 0.02, 0.03, 0.045, 0.07, 0.12, 0.2),  # of the deck's own mass
}
# A model errs alike at neighbouring sensors, so χ² overstates how well it tells one extent from another.
# At this factor the intervals held 94 % of the losses in the stand-in grillage's development cases.
TEMPER = 4.0
RARITY = 2.0  # the χ² by which a support must fit better than a loss in the deck
# A right site leaves about this χ² for each entry. Where the best leaves more, as just after a step, the
# differences between sites count for less.
USUAL_MISFIT, MOST_NOISE = 0.2, 3.0


@dataclass(frozen=True)
class Explanation:
    site: Site
    severity: float
    change: Array
    misfit: float  # χ²
    shares: Array  # how much of the site lies in each zone


@dataclass(frozen=True)
class Sizing:
    """The mean and the variance, over every loss in the deck as far as it fits."""

    losses: Array  # by zone
    variance: Array
    least_severity: float  # of the loss where it lies, however short that stretch: its lower decile


@dataclass(frozen=True)
class Scan:
    sites: tuple[Site, ...]  # the single elements come first
    singles: int  # how many those are
    changes: Array  # sites × severities × entries
    shares: Array  # sites × zones
    losses: Array = field(default_factory=lambda: np.zeros(0))  # sites × severities × zones, if known

    @property
    def signatures(self) -> Array:
        """The change that a slight loss in each single element makes."""
        return self.changes[: self.singles, 1]

    @cached_property
    def severities(self) -> Array:
        return np.array([SEVERITIES[site.kind] for site in self.sites])

    @cached_property
    def is_load(self) -> Array:
        return np.array([site.kind == SiteKind.ADDED_MASS for site in self.sites])

    @cached_property
    def is_support(self) -> Array:
        return np.array([site.is_support for site in self.sites])

    @cached_property
    def is_in_deck(self) -> Array:
        """Whether each site is a loss that is at no support."""
        return np.array([site.is_loss and not site.is_support for site in self.sites])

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


class Fits:
    """For each site, the point on its path of growing severity that is nearest to a change."""

    def __init__(self, scan: Scan, value: Array, whiten: Array) -> None:
        self._scan, self._freedom, changes = scan, len(whiten), scan.changes
        paths = (changes.reshape(-1, len(value)) @ whiten.T).reshape(*changes.shape[:2], -1)
        offsets, legs = whiten @ value - paths[:, :-1], np.diff(paths, axis=1)
        lengths = np.vecdot(legs, legs) + 1e-30
        along = np.clip(np.vecdot(offsets, legs) / lengths, 0, 1)
        misfits = np.square(offsets - along[..., None] * legs).sum(axis=-1)
        self._at = np.arange(len(paths)), misfits.argmin(axis=1)
        self._misfits, self._along, self._along_sd = (
            misfits[self._at],
            along[self._at],
            lengths[self._at] ** -0.5,
        )

    def best(self, queue_lead: float = 0) -> Explanation:
        """A queue is taken unless another site fits better by the χ² `queue_lead`."""
        scan = self._scan
        handicaps = np.where(scan.is_load, -queue_lead, RARITY * scan.is_support)
        noise = np.clip(self._misfits.min() / self._freedom / USUAL_MISFIT, 1, MOST_NOISE)
        i = int(np.argmin(self._misfits / noise + handicaps))
        severity, change = self._there(scan.severities)[0][i], self._there(scan.changes)[0][i]
        return Explanation(scan.sites[i], float(severity), change, float(self._misfits[i]), scan.shares[i])

    def sizing(self) -> Sizing:
        """Each site weighs by its likelihood (Laplace's approximation). A poor best fit counts as noise."""
        misfits = np.where(self._scan.is_in_deck, self._misfits, np.inf)
        noise = TEMPER * max(misfits.min() / self._freedom, 1)
        along_sd = np.minimum(self._along_sd * np.sqrt(noise), 1)
        (severities, widths), (losses, steps) = (
            self._there(self._scan.severities),
            self._there(self._scan.losses),
        )
        weights = np.exp((misfits.min() - misfits) / (2 * noise)) * widths * along_sd
        weights /= weights.sum()
        mean = weights @ losses
        variance = weights @ (np.square(losses - mean) + np.square(steps * along_sd[:, None]))
        return Sizing(
            mean, variance, float(np.quantile(severities, 0.1, weights=weights, method="inverted_cdf"))
        )

    def _there(self, table: Array) -> tuple[Array, Array]:
        """Of a table by site and severity: each site's value at its nearest point, and the step there."""
        sites, legs = self._at
        step = table[sites, legs + 1] - table[sites, legs]
        return table[sites, legs] + (self._along * step.T).T, step


def tabulate(twin: Twin) -> Scan:
    model, sites, changes, damages = twin.model, [], [], []
    none = twin.change(model.intact())  # every site's first severity is 0
    for site, where in model.sites(twin.zones):
        sites.append(site)
        damages.append(np.outer(SEVERITIES[site.kind], where))
        changes.append([none, *map(twin.change, damages[-1][1:])])
    for site, mass in model.loads():
        sites.append(site)
        damages.append(0 * damages[-1])
        changes.append(
            [none, *(twin.change(model.intact(), share * mass) for share in SEVERITIES[site.kind][1:])]
        )
    chosen = np.array(damages)[:, 1] > 0
    shares = chosen @ twin.covers.T / np.maximum(chosen.sum(axis=1, keepdims=True), 1)
    losses = np.stack([model.zone_loss(np.array(damages), zone) for zone in twin.zones], axis=-1)
    return Scan(tuple(sites), model.elements, np.array(changes), shares, losses)


def tabulate_zones(zones: Sequence[Zone], zone_change: Callable[[Array], Array]) -> Scan:
    """Without a structural model, nothing is known but the zones."""
    sites = tuple(Site(SiteKind.DECK, zone.name, zone.from_m, zone.to_m) for zone in zones)
    each = np.eye(len(zones))
    losses = np.array([np.outer(SEVERITIES[SiteKind.DECK], where) for where in each])
    return Scan(sites, len(sites), np.apply_along_axis(zone_change, -1, losses), each, losses)
