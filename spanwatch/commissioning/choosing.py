"""Which modes a baseline follows, and which sensors show them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanwatch.commissioning.healthy import Row
from spanwatch.config import Structure
from spanwatch.errors import InputError
from spanwatch.modal.change import zeroed
from spanwatch.modal.discovery import Found, search
from spanwatch.modal.following import Setup, Unfollowed
from spanwatch.modal.shapes import mac
from spanwatch.samples import Array, Hop

DOUBLE_MAC, DOUBLE_GAP = 0.98, 0.15
MIN_PRESENCE = 0.7  # the share of windows in which a mode must be found to be followed
NAMING_ERROR = 0.03  # by which a frequency that the user gives may miss its mode


@dataclass(frozen=True)
class Choice:
    """The user's word on the modes, each named by its frequency in Hz, and on the sensors."""

    only: Sequence[float] = ()  # to follow, however unsure or seldom; none means every clear mode
    without: Sequence[float] = ()
    relearn: Sequence[str] = ()  # sensors that were replaced, and of which nothing learned still holds


def found_in(structure: Structure, hops: Sequence[Hop]) -> Found:
    if (found := search(structure, hops)) is None:
        raise InputError(
            "no modes were found: check the sensors, and try `spanwatch identify` on a recording"
        )
    return found


def chosen(found: Found, choice: Choice) -> Setup:
    setup, doubts = found.setup, found.doubts
    unwanted, listed = _named(setup, choice.without), _listed(setup)
    if choice.only:
        unwanted, doubts = unwanted | ~_named(setup, choice.only), np.zeros_like(doubts)
    setup = setup.without(unwanted, Unfollowed.CHOICE).without(doubts[~unwanted], Unfollowed.UNCERTAIN)
    if not len(setup.shapes):
        raise InputError(f"no modes are left to follow: use more data, or choose with --modes from {listed}")
    return setup


def _named(setup: Setup, frequencies_hz: Sequence[float]) -> Array:
    """Whether each mode is the nearest to one of these frequencies."""
    named = np.zeros(len(setup.shapes), bool)
    for hz in frequencies_hz:
        errors = np.abs(hz / setup.frequency_hz - 1)
        if not errors.min() < NAMING_ERROR:
            raise InputError(f"no mode was found near {hz:g} Hz: choose from {_listed(setup)}")
        named[errors.argmin()] = True
    return named


def _listed(setup: Setup) -> str:
    return ", ".join(f"{hz:.4g}" for hz in setup.frequency_hz) + " Hz"


def doubles(setup: Setup, rows: list[Row]) -> Array:
    """A mode that moved during the first windows shows twice: with one shape, and seldom both in a window."""
    seen = np.array([np.isin(np.arange(len(setup.shapes)), row.observed.tracks) for row in rows])
    shapes, hz = zeroed(setup.shapes), setup.frequency_hz
    alike = (mac(shapes, shapes).diagonal(1) > DOUBLE_MAC) & (hz[1:] < (1 + DOUBLE_GAP) * hz[:-1])
    return np.append(False, alike & ((seen[:, 1:] & seen[:, :-1]).mean(axis=0) < 0.5))


def without_seldom(setup: Setup, rows: list[Row], presence: float) -> tuple[Setup, list[Row]]:
    """Keep the modes that are found in that share of the windows."""
    tracks = np.concatenate([row.observed.tracks for row in rows])
    seldom = np.bincount(tracks, minlength=len(setup.shapes)) < max(presence * len(rows), 1)
    kept = np.flatnonzero(~seldom)
    if not len(kept):
        raise InputError("inconsistent data: no mode is found in most windows")
    setup, narrowed = setup.without(seldom, Unfollowed.SELDOM), []
    for row in rows:
        if len(present := np.flatnonzero(np.isin(row.observed.tracks, kept))):
            tracks = np.searchsorted(kept, row.observed.tracks[present])
            modes = row.observed.modes.subset(present)
            narrowed.append(replace(row, observed=replace(row.observed, tracks=tracks, modes=modes)))
    return setup, narrowed
