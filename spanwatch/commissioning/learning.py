"""Learns a baseline from healthy data, with the same estimator that will later judge the structure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanwatch.commissioning.consistency import require_consistent, require_unchanged
from spanwatch.commissioning.healthy import SHORTEST_S, Row, first_hops, healthy_rows
from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline, layout_of
from spanwatch.detection.detector import learn_normal
from spanwatch.detection.weather import History
from spanwatch.errors import InputError
from spanwatch.modal.change import Measurement, measure, zeroed
from spanwatch.modal.discovery import search
from spanwatch.modal.following import Setup, Unfollowed
from spanwatch.modal.shapes import mac
from spanwatch.samples import DAY_S, NS, Array, Hop, Stream

MIN_SECONDS = 300
MIN_CYCLES = 500  # of the lowest mode
MIN_ROWS = 4  # little data is cut into shorter windows, so that they can be compared
WILD = 5  # a window this many times less sure than the others says nothing of their error
DOUBLE_MAC, DOUBLE_GAP = 0.98, 0.15
MIN_PRESENCE = 0.7  # the share of windows in which a mode must be found to be followed
RARE_PEAKS = 2  # windows whose peaks may be accidents, however short the baseline
NAMING_ERROR = 0.03  # by which a frequency that the user gives may miss its mode


@dataclass(frozen=True)
class Choice:
    """The user's word on the modes, each named by its frequency in Hz."""

    only: Sequence[float] = ()  # to follow, however unsure or seldom; none means every clear mode
    without: Sequence[float] = ()


def learn_baseline(
    structure: Structure,
    streams: Sequence[Stream],
    extending: Baseline | None = None,
    choice: Choice | None = None,
) -> Baseline:
    """Refuses too little or inconsistent data. `extending` keeps an earlier baseline's modes and windows."""
    choice = choice or Choice()
    shortest = round(SHORTEST_S / structure.hop_s)
    first = first_hops(structure, streams, MIN_ROWS * max(structure.window_s, SHORTEST_S))
    _require_seconds(sum(len(hop.values) for hop in first) / structure.sample_rate_hz, MIN_SECONDS)
    setup = extending.setup if extending else _chosen(structure, first, choice)
    row_hops = min(structure.window_hops, max(-(-len(first) // MIN_ROWS), shortest))

    def rows_for(setup: Setup) -> list[Row]:
        return [row for stream in streams for row in healthy_rows(structure, setup, stream, row_hops)]

    rows = rows_for(setup)
    if not (extending or choice.only) and rows and (doubles := _doubles(setup, rows)).any():
        setup = setup.without(doubles, Unfollowed.DOUBLE)
        rows = rows_for(setup)
    _require_seconds(
        sum(row.observed.seconds for row in rows), max(MIN_SECONDS, MIN_CYCLES / setup.frequency_hz.min())
    )
    if not extending:
        setup, rows = _settled(setup, rows, 0 if choice.only else MIN_PRESENCE)
    baseline = _from_rows(structure, setup, rows, int(extending.history.time_ns.max()) if extending else 0)
    require_consistent(structure, baseline, rows)
    if not extending:
        return baseline
    require_unchanged(structure, extending, baseline)
    return _merged(extending, baseline)


def _chosen(structure: Structure, hops: Sequence[Hop], choice: Choice) -> Setup:
    if (found := search(structure, hops)) is None:
        raise InputError(
            "no modes were found: check the sensors, and try `spanwatch identify` on a recording"
        )
    setup, doubts = found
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


def _require_seconds(seconds: float, needed: float) -> None:
    if seconds < needed:
        raise InputError(f"too little data: {seconds:.0f} s are usable, and {needed:.0f} s are needed")


def _doubles(setup: Setup, rows: list[Row]) -> Array:
    """A mode that moved during the first windows shows twice: with one shape, and seldom both in a window."""
    seen = np.array([np.isin(np.arange(len(setup.shapes)), row.observed.tracks) for row in rows])
    shapes, hz = zeroed(setup.shapes), setup.frequency_hz
    alike = (mac(shapes, shapes).diagonal(1) > DOUBLE_MAC) & (hz[1:] < (1 + DOUBLE_GAP) * hz[:-1])
    return np.append(False, alike & ((seen[:, 1:] & seen[:, :-1]).mean(axis=0) < 0.5))


def _settled(setup: Setup, rows: list[Row], presence: float) -> tuple[Setup, list[Row]]:
    """Keep the modes that are found in that share of the windows, and move the reference to their mean."""
    tracks = np.concatenate([row.observed.tracks for row in rows])
    seldom = np.bincount(tracks, minlength=len(setup.shapes)) < max(presence * len(rows), 1)
    kept = np.flatnonzero(~seldom)
    if not len(kept):
        raise InputError("inconsistent data: no mode is found in most windows")
    setup, narrowed = setup.without(seldom, Unfollowed.SELDOM), []
    for row in rows:
        if len(present := np.flatnonzero(np.isin(row.observed.tracks, kept))):
            tracks, modes = (
                np.searchsorted(kept, row.observed.tracks[present]),
                row.observed.modes.subset(present),
            )
            narrowed.append(replace(row, observed=replace(row.observed, tracks=tracks, modes=modes)))
    values = np.array([measure(row.observed, setup).value for row in narrowed])
    seconds = np.array([row.observed.seconds for row in narrowed])
    known = seconds @ np.isfinite(values)
    mean = seconds @ zeroed(values) / np.where(known, known, np.nan)
    shapes = setup.shapes + mean[len(kept) :].reshape(setup.shapes.shape)
    shapes[:, np.isnan(shapes).any(axis=0)] = np.nan
    return replace(
        setup, frequency_hz=setup.frequency_hz * np.exp(mean[: len(kept)]), shapes=shapes
    ), narrowed


def _from_rows(structure: Structure, setup: Setup, rows: list[Row], latest_ns: int) -> Baseline:
    """Windows without timestamps are taken to follow one another, after `latest_ns`."""
    measurements = [measure(row.observed, setup) for row in rows]
    times = [
        latest_ns := row.time_ns if row.timed else latest_ns + round(row.observed.seconds * NS)
        for row in rows
    ]
    history = History(
        np.array(times),
        np.array([row.observed.seconds for row in rows]),
        np.array([measurement.value for measurement in measurements]),
        np.array([row.temperatures for row in rows]),
    )
    sampling = _sampling(measurements, history.seconds)
    bias_variance = np.median(np.array([measurement.bias_variance for measurement in measurements]), axis=0)
    return Baseline(
        structure.sample_rate_hz,
        structure.sensor_places,
        setup,
        learn_normal(history, sampling, layout_of(setup, sampling, history, bias_variance)),
        history,
        bias_variance=bias_variance,
        levels=np.median([row.levels for row in rows], axis=0),
        peaks=_usual_peaks(rows),
    )


def _merged(old: Baseline, new: Baseline) -> Baseline:
    columns = zip(vars(old.history).values(), vars(new.history).values(), strict=True)
    history = History(*map(np.concatenate, columns))
    history = history.rows(np.unique(history.time_ns, return_index=True)[1])
    share = min(new.history.seconds.sum() / history.seconds.sum(), 1)
    sampling = share * new.normal.sampling + (1 - share) * old.normal.sampling
    bias_variance = share * new.bias_variance + (1 - share) * old.bias_variance
    return replace(
        old,
        normal=learn_normal(history, sampling, layout_of(old.setup, sampling, history, bias_variance)),
        history=history,
        bias_variance=bias_variance,
        levels=share * new.levels + (1 - share) * old.levels,
        peaks=np.maximum(new.peaks, old.peaks),
    )


def _usual_peaks(rows: list[Row]) -> Array:
    """About a usual day's largest swings. An impact or two in the baseline must not hide later ones."""
    days = round(sum(row.observed.seconds for row in rows) / DAY_S)
    rank = min(max(days, RARE_PEAKS + 1), len(rows) // 2 + 1)
    return np.asarray(np.sort([row.peaks for row in rows], axis=0)[-rank])


def _sampling(measurements: list[Measurement], seconds: Array) -> Array:
    """The covariance of one second's sampling error, shrunk to its diagonal where the groups are few."""
    known = np.array([np.isfinite(m.value) for m in measurements])
    variances = np.array([m.covariance.diagonal() for m in measurements]) * seconds[:, None]
    usual = variances / (np.median(variances, axis=0) + 1e-30)
    kept = np.flatnonzero(usual.mean(axis=1) <= WILD * np.median(usual.mean(axis=1)))
    total = sum(measurements[i].covariance * seconds[i] ** 2 for i in kept.tolist())
    known, seconds = known[kept], seconds[kept]
    weight = np.sqrt(np.maximum(seconds @ known, 1))
    covariance = total / np.outer(weight, weight)
    shrink = len(covariance) / (len(covariance) + 20 * sum(m.groups for m in measurements))
    sampling: Array = (1 - shrink) * covariance + shrink * np.diag(np.diag(covariance))
    return sampling
