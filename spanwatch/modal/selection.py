"""Which poles are modes: those that recur through the model orders, and then look like a structure's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spanwatch.modal.bands import Band
from spanwatch.modal.realisation import MAX_ORDER, Estimates, Poles, Realisation
from spanwatch.modal.results import Spurious
from spanwatch.modal.shapes import collinearity, mac
from spanwatch.modal.spectrum import Spectrum
from spanwatch.modal.subspace import Subspace
from spanwatch.samples import Array

ORDERS = 7
MIN_DAMPING, HEAVY_DAMPING, MAX_DAMPING = 0.0005, 0.07, 0.15
CLEAR = 0.2  # the relative standard deviation of a damping that is well known
LOAD_PEAKS = {Spurious.TOO_STEEP, Spurious.FAINT, Spurious.TRAVELLING, Spurious.REPEATED_SHAPE}
FLANKS = np.arange(-5.0, 6.0)  # in half-power half-widths


@dataclass(frozen=True)
class Candidate:
    """A pole that recurs. It is a mode unless `reason` says why not."""

    band: Band
    estimate: Estimates  # of this pole alone
    strength: float
    members: Array  # its frequency in Hz and the order, for each order that has it
    reason: Spurious | None = None
    height: float = 0.0  # of its spectral peak
    steepness: float = 1.0  # of that peak's flanks

    @property
    def s(self) -> complex:
        return complex(self.estimate.s[0])

    @property
    def shape(self) -> Array:
        shape: Array = self.estimate.shapes[0]
        return shape

    @property
    def frequency_hz(self) -> float:
        return abs(self.s) / (2 * np.pi)

    @property
    def damping_ratio(self) -> float:
        return -self.s.real / abs(self.s)

    @cached_property
    def relative_decay_sd(self) -> float:
        """The pole's standard deviation, as a part of its rate of decay."""
        return float(self.estimate.spread[0] / (abs(self.s.real) + 1e-30))

    def rejected(self, reason: Spurious | None) -> Candidate:
        """Unchanged, if there is no reason."""
        return replace(self, reason=reason) if reason else self


def model_orders(subspace: Subspace) -> list[int]:
    """From the order that the data clearly support, upwards."""
    highest = min(MAX_ORDER, len(subspace.singular_values) * 3 // 4)
    step = 2 if subspace.signal_order < 24 else 4
    lowest = max(min(subspace.signal_order + 2, highest - step * (ORDERS - 1)), 2)
    return list(range(lowest, lowest + step * ORDERS, step))


def recurring(realisation: Realisation, models: list[Poles], band: Band) -> list[Candidate]:
    """Cluster the poles of all orders, taking at most one from each order, so that close modes stay apart."""
    (every, orders), (low, high) = Poles.pooled(models), band.reach_hz
    found = np.flatnonzero(every.oscillating & (every.frequency_hz > low) & (every.frequency_hz < high))
    model = np.searchsorted([len(poles.z) for poles in models], orders[found])
    index, s, shapes = found - np.searchsorted(orders, orders[found]), every.s[found], every.shapes[found]
    places = np.array([every.frequency_hz[found], orders[found]]).T
    tolerance = np.clip(-0.5 * s.real, 0.003 * np.abs(s), 0.015 * np.abs(s))
    distance = np.abs(s[:, None] - s) / tolerance[:, None] + (1 - mac(shapes, shapes)) / 0.15
    by_model = np.where((model == np.arange(len(models))[:, None])[..., None], distance.T, np.inf)

    clusters = []
    while len(s):
        nearest = by_model.min(axis=1).T
        seed = np.minimum(nearest, 1).sum(axis=1).argmin()
        members = by_model[:, :, seed].argmin(axis=1)[nearest[seed] < 1]
        if len(members) < 3:
            break
        by_model[:, members] = by_model[:, :, members] = np.inf
        clusters.append(members)

    # Take as many as possible from one order: the lowest at which they have settled.
    candidates = []
    while clusters:
        fit = np.zeros((len(clusters), len(models)))
        for row, members in zip(fit, clusters, strict=True):
            row[model[members]] = 2 - np.sort(distance[members][:, members])[:, len(members) // 2]
        best = np.argmax(fit.sum(axis=0) - 0.02 * np.arange(len(models)))
        best = best if fit[:, best].any() else np.argmax(fit.sum(axis=0))
        here = [members for members, row in zip(clusters, fit, strict=True) if row[best]]
        clusters = [members for members, row in zip(clusters, fit, strict=True) if not row[best]]
        chosen = np.array([index[m[model[m] == best][0]] for m in here])
        estimates, strengths = (
            realisation.estimates(models[best], chosen),
            realisation.strengths(models[best], chosen),
        )
        for i, members in enumerate(here):
            candidates.append(
                Candidate(band, estimates.subset(slice(i, i + 1)), strengths[i], places[members])
            )
    return candidates


def judged(candidates: list[Candidate], spectrum: Spectrum) -> list[Candidate]:
    """The candidates of one band, each with the first reason against it, if there is one."""
    candidates = [c.rejected(_against_pole(c)) for c in candidates]
    machines_hz = [c.frequency_hz for c in candidates if c.damping_ratio < MIN_DAMPING]
    candidates = [c.rejected(c.reason or _against_line(c, spectrum, machines_hz)) for c in candidates]
    if not (hopeful := [c for c in candidates if not c.reason]):
        return candidates
    hz, half_width = np.array([(c.frequency_hz, -c.s.real / (2 * np.pi)) for c in hopeful]).T
    around = hz[:, None] + np.outer(np.maximum(half_width, spectrum.hz[1]), FLANKS)
    around = np.minimum(
        np.maximum(around, 0.4 * hz[:, None]), np.maximum(0.47 * hopeful[0].band.fs, hz)[:, None]
    )
    power, total = spectrum.along(np.array([c.shape for c in hopeful]), around, half_width)

    # A broad hump is easily the load's or a filter's, so it must stand out without the help of its shape.
    peak, middle = np.where((half_width > HEAVY_DAMPING * hz)[:, None], total, power), len(FLANKS) // 2
    above = peak[:, middle:].min(axis=1) * (around[:, -1] > hz + 2 * half_width)
    lower, higher = np.sort([peak[:, :middle].min(axis=1), above], axis=0)
    crowded = np.sort(np.abs(hz - hz[:, None]), axis=1)[:, 1:2].sum(axis=1) / half_width  # 0 if alone
    filled = (crowded > 0) & (crowded < 12) & (half_width < 0.01 * hz)  # a valley, by a neighbour
    valley = np.where(filled, 1.1, 2)
    flat = peak[:, middle] < np.maximum(2 * lower, valley * higher)
    judged = [c for c in candidates if c.reason]
    for candidate, height, is_flat in zip(hopeful, power[:, middle], flat, strict=True):
        steepness = spectrum.steepness(candidate.frequency_hz)
        reason = Spurious.NO_PEAK if is_flat else Spurious.TOO_STEEP if steepness > 50 else None
        judged.append(replace(candidate, reason=reason, height=height, steepness=steepness))
    return judged


def _against_pole(candidate: Candidate) -> Spurious | None:
    # In a short record even the clearest pole is little stronger than the noise, but the groups agree on it.
    if candidate.strength < (1.0 if candidate.relative_decay_sd < CLEAR else 1.5):
        return Spurious.NOISE
    if len(candidate.members) <= ORDERS // 2:
        return Spurious.UNSTABLE
    if candidate.damping_ratio > MAX_DAMPING:
        return Spurious.OVERDAMPED
    if candidate.damping_ratio < MIN_DAMPING:
        return Spurious.UNDAMPED
    if candidate.relative_decay_sd > 0.6:
        return Spurious.VAGUE_DAMPING
    return None


def _against_line(candidate: Candidate, spectrum: Spectrum, machines_hz: list[float]) -> Spurious | None:
    """Noise can lend a harmonic some damping. A line that has a pole of its own says nothing of another."""
    hz = candidate.frequency_hz
    unexplained = all(abs(hz - line_hz) > 2 * spectrum.hz[1] for line_hz in machines_hz)
    unresolved = -candidate.s.real / (2 * np.pi) < 3 * spectrum.hz[1]
    steady = (
        unexplained
        and candidate.relative_decay_sd > CLEAR
        and unresolved
        and spectrum.is_steady(candidate.shape, hz)
    )
    return Spurious.STEADY if steady else None


def distinct(candidates: list[Candidate]) -> list[Candidate]:
    """By frequency, with what two bands both found listed once, from the band that resolves it better."""

    def rank(candidate: Candidate) -> tuple[bool, bool]:
        low, high = candidate.band.own_hz
        return bool(candidate.reason), not low <= candidate.frequency_hz < high

    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=rank):
        if not any(other.band != candidate.band and _same(candidate, other) for other in kept):
            kept.append(candidate)
    return sorted(kept, key=lambda candidate: candidate.frequency_hz)


def without_echoes(candidates: list[Candidate]) -> list[Candidate]:
    """A model with orders to spare puts a vague second pole under a strong mode, with that mode's shape."""
    modes = [c for c in candidates if not c.reason]
    estimates = Estimates.joined([mode.estimate for mode in modes])
    s, spread = estimates.s, estimates.spread
    apart = np.abs(s.imag - s.imag[:, None]) / -(s.real + s.real[:, None])
    alike, vaguer = mac(estimates.shapes, estimates.shapes), spread[:, None] / spread
    echoes = ((alike > 0.8) & (((apart < 1.5) & (vaguer > 2.5)) | ((apart < 0.5) & (vaguer > 1)))).any(axis=1)
    reason = Spurious.ECHO
    return [c.rejected(reason if c.s in s[echoes] else None) for c in candidates]


def without_forced(candidates: list[Candidate], skews_s: Array) -> list[Candidate]:
    """A load that peaks far below a mode moves the structure weakly, and not in a standing shape of its own.

    A repeated shape shows this only where the sensors tell three modes apart, and none lies between the two.
    """
    modes = [c for c in candidates if not c.reason]
    shapes = np.array([m.shape * np.exp(m.s * skews_s) for m in modes])
    alike, standing = mac(shapes, shapes), collinearity(shapes)
    resolved = (np.triu(alike, 1).max(axis=0) < 0.5).sum() >= 3
    reasons, weak = {}, []
    for i, low in enumerate(modes):
        stronger = np.array(
            [m.height / low.height * (m.frequency_hz > 2 * low.frequency_hz) for m in modes[i:]]
        )
        above = stronger > 30
        if stronger.max() > 1e4:
            reasons[low.s] = Spurious.FAINT
        elif above.any() and low.steepness > 6:
            reasons[low.s] = Spurious.TOO_STEEP
        elif above.any() and standing[i] < 0.7:
            reasons[low.s] = Spurious.TRAVELLING
        elif resolved and (above & np.minimum.accumulate(alike[i, i:] > 0.85)).any():
            reasons[low.s] = Spurious.REPEATED_SHAPE
        elif above.any():
            weak.append(low)
    loads = [c.frequency_hz for c in candidates if reasons.get(c.s, c.reason) in LOAD_PEAKS]
    for low in weak:
        if any(abs(hz / low.frequency_hz - 1) < 0.15 for hz in loads):
            reasons[low.s] = Spurious.BESIDE_LOAD
    return [c.rejected(reasons.get(c.s)) for c in candidates]


def _same(first: Candidate, second: Candidate) -> bool:
    near = abs(abs(first.s) - abs(second.s)) < max(-first.s.real, -second.s.real, 0.01 * abs(first.s))
    return bool(near and mac(first.shape[None], second.shape[None])[0, 0] > 0.6)
