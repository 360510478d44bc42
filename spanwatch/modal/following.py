"""Finds the known modes in a window's correlations."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from spanwatch.modal.bands import Band, level_of
from spanwatch.modal.realisation import (
    MAX_DAMPING,
    Estimates,
    Linearisation,
    Method,
    Poles,
    Realisation,
    spread_of,
)
from spanwatch.modal.tracking import Tracker
from spanwatch.samples import Array

SPARE_ORDERS = (2, 10)  # above the signal's order; the second is tried if the first misses a mode
MAX_FREQUENCY_SD = 0.01  # as a part of the frequency: more would hide all but gross damage
# A matrix that has lost sensors must still hold twice the model's order, or modes merge and are mistaken.
RANK_PER_MODE = 4
STRONG, OUTSTANDING = 1.5, 10  # times the sampling error of the Hankel matrix

# A model serves again while each pole and shape stays within this many of its standard deviations, and each
# mode's part of the correlations within this share.
NEAR, NEAR_SHARE = 0.5, 0.2


class Found(NamedTuple):
    tracks: Array  # which of the setup's modes
    modes: Estimates
    is_update: bool = False  # whether they were only moved on from an earlier window's


class Unfollowed(StrEnum):
    """Why a mode that was found is not followed."""

    UNCERTAIN = "uncertain"
    DOUBLE = "double"
    SELDOM = "seldom"
    CHOICE = "choice"


@dataclass(frozen=True)
class Setup:
    """The modes to follow, and how the channels are scaled and mixed to do it."""

    frequency_hz: Array
    damping_ratio: Array
    shapes: Array  # modes × sensors, real; NaN for a sensor that gave no signal
    scale: Array
    mix: Array
    order: int  # of the model that the signals supported
    # By mode, the level and block rows of the band that found it, if the modes made that band grow; or none.
    grown: tuple[tuple[int, int] | None, ...] = ()
    left_out: tuple[tuple[float, Unfollowed], ...] = ()  # each with its frequency in Hz

    def subset(self, modes: Array) -> Setup:
        return replace(
            self,
            frequency_hz=self.frequency_hz[modes],
            damping_ratio=self.damping_ratio[modes],
            shapes=self.shapes[modes],
            grown=tuple(self.grown[i] for i in np.arange(len(self.shapes))[modes]) if self.grown else (),
        )

    def without(self, modes: Array, reason: Unfollowed) -> Setup:
        """`modes` says of each whether to leave it out."""
        left_out = [*self.left_out, *((hz, reason) for hz in self.frequency_hz[modes].tolist())]
        return replace(self.subset(~modes), left_out=tuple(sorted(left_out)))

    def sizes(self, fs: float) -> Array:
        """Modes × 2: the level of the band that each is followed in, and the block rows that it needs."""
        grown = self.grown or (None,) * len(self.shapes)
        return np.array(
            [size or (level_of(hz, fs), 0) for size, hz in zip(grown, self.frequency_hz, strict=True)]
        )


@dataclass(frozen=True)
class Tracks:
    """Where the followed modes have lately been, and how the sensors are thought to be wired."""

    frequency_hz: Array
    shapes: Array  # modes × sensors, complex
    wiring: Array  # channels × sensors


class _Held:
    """The model of one window, which serves those that differ little from it."""

    def __init__(self, scope: object, linearisation: Linearisation, found: Found, sensors: Array) -> None:
        self.scope, self._linearisation, self._found, self._sensors = scope, linearisation, found, sensors
        self._pole_reach = NEAR * spread_of(found.modes.s_influence)
        self._shape_reach = NEAR**2 * np.square(spread_of(found.modes.shape_influence)) @ sensors

    def update(self, total: Array) -> Found | None:
        modes, (s, shapes, growth) = self._found.modes, self._linearisation.step(total)
        shapes = shapes * self._sensors
        near = (np.abs(s) < self._pole_reach) & (np.vecdot(shapes, shapes).real <= self._shape_reach)
        if not (near & (np.abs(growth - 1) < NEAR_SHARE)).all():
            return None
        moved = Estimates(
            modes.s + s, modes.shapes + shapes, modes.s_influence, modes.shape_influence, modes.share
        )
        return Found(self._found.tracks, moved, True)


class Follower:
    def __init__(self, setup: Setup, fs: float, method: Method) -> None:
        self._setup, self._method = setup, method
        self.levels = setup.sizes(fs)[:, 0]  # each mode's band
        self.wiring = np.eye(len(setup.scale))  # channels × sensors
        self._tracker = Tracker(setup.frequency_hz, np.nan_to_num(setup.shapes))
        self._held: dict[int, _Held] = {}  # by level

    @property
    def tracks(self) -> Tracks:
        return Tracks(self._tracker.hz.copy(), self._tracker.shapes.copy(), self.wiring)

    def resume(self, tracks: Tracks) -> None:
        self._tracker.hz, self._tracker.shapes = tracks.frequency_hz.copy(), tracks.shapes.copy()
        self.wiring = tracks.wiring

    def rewire(self, wiring: Array) -> None:
        self.wiring, self._held = wiring, {}

    def update(self, total: Array, band: Band, scope: object) -> Found | None:
        """One band's modes from the sum of its groups, if those found in this `scope` are still near."""
        held = self._held.get(band.level)
        return held.update(total) if held and held.scope == scope else None

    def find(self, sums: Array, band: Band, sensors: Array, scope: object = None) -> Found | None:
        """One band's modes. Given a `scope`, the model is held for `update`."""
        wanted, kept = self.levels == band.level, None if sensors.all() else sensors
        if scope is not None:
            self._held.pop(band.level, None)
        rank = band.rows * min(int(sensors.sum()), band.references)
        if kept is not None and rank < RANK_PER_MODE * wanted.sum():
            return None
        realisation = Realisation(sums, self._setup.mix, band, self._method, kept)
        subspace = realisation.subspace
        least, most = max(subspace.signal_order, 2 * int(wanted.sum())), realisation.max_order
        models = []
        for order in (min(least + spare, most) for spare in SPARE_ORDERS):
            models.append(poles := realisation.poles(order))
            tracks, chosen = self._recognise(
                poles, self._plausible(realisation, poles, wanted), wanted, sensors
            )
            if len(tracks) < wanted.sum():
                continue
            linearisation = realisation.linearised(poles, chosen)
            if _is_sure(modes := linearisation.estimates(sums)).all():
                if scope is not None:
                    self._held[band.level] = _Held(scope, linearisation, Found(tracks, modes), sensors)
                return Found(tracks, modes)
        found = (self._sifted(realisation, poles, wanted, sensors) for poles in models)
        return max(filter(None, found), key=lambda part: len(part.tracks), default=None)

    def follow(self, tracks: Array, modes: Estimates) -> None:
        """Seek these modes, given in the sensors' own units, nearer to where they now are."""
        self._tracker.follow(tracks, np.abs(modes.s) / (2 * np.pi), modes.shapes @ self.wiring)

    def _sifted(self, realisation: Realisation, poles: Poles, wanted: Array, sensors: Array) -> Found | None:
        """The slow way, in which every pole is first weighed, so that no vague one takes a mode's place.

        A load that keeps time with a mode, as walkers do, hides its damping. Its frequency may still be sure.
        """
        if not len(candidates := self._plausible(realisation, poles, wanted, -MAX_FREQUENCY_SD)):
            return None
        modes = realisation.estimates(poles, candidates)
        outstanding = realisation.strengths(poles, candidates) > OUTSTANDING
        placed = modes.spread < MAX_FREQUENCY_SD * np.abs(modes.s)
        tracks, chosen = self._recognise(
            poles, candidates[_is_sure(modes) | outstanding & placed], wanted, sensors
        )
        return Found(tracks, modes.subset(np.searchsorted(candidates, chosen))) if len(tracks) else None

    def _plausible(
        self, realisation: Realisation, poles: Poles, wanted: Array, least_damping: float = 0
    ) -> Array:
        """The poles that are strong, and near enough to the `wanted` modes in frequency and damping."""
        setup, damping = self._setup, poles.damping_ratio
        shifts: Array = np.log(poles.frequency_hz[:, None] / setup.frequency_hz[wanted] + 1e-30)
        near = (np.abs(shifts) < 0.4).any(axis=1)
        ceiling = min(4 * setup.damping_ratio[wanted].max() + 0.01, MAX_DAMPING)
        damped = (damping > least_damping) & (damping < ceiling)
        candidates = np.flatnonzero((poles.z.imag > 0) & near & damped)
        strong: Array = candidates[realisation.strengths(poles, candidates) > STRONG]
        return strong

    def _recognise(
        self, poles: Poles, candidates: Array, wanted: Array, sensors: Array
    ) -> tuple[Array, Array]:
        """Those of the `wanted` modes that are among the candidates, and which poles they are."""
        shapes = poles.shapes[candidates] * self._setup.scale @ self.wiring
        matched = self._tracker.match(poles.frequency_hz[candidates], shapes, sensors)
        tracks = np.flatnonzero(wanted & (matched >= 0))
        return tracks, candidates[matched[tracks]]


def _is_sure(modes: Estimates) -> Array:
    """Whether each pole's damping can be told from zero."""
    sure: Array = modes.spread < -0.6 * modes.s.real
    return sure
