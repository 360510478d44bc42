"""Learns a baseline from healthy data, with the same estimator that will later judge the structure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from spanwatch.config import Structure
from spanwatch.errors import InputError
from spanwatch.modal.window import Setup, Sighting
from spanwatch.models.baseline import Baseline
from spanwatch.models.change import Change, Layout, Measurement, measure
from spanwatch.models.detector import Detector, Scorer, learn_normal
from spanwatch.models.environment import History
from spanwatch.models.thermometry import Thermometry
from spanwatch.models.wiring import find_repair
from spanwatch.monitor.align import Aligner
from spanwatch.monitor.discovery import discover, hop_number, new_window
from spanwatch.samples import NS, Array, Hop, Stream, Temperature

MIN_SECONDS = 300
MIN_CYCLES = 500  # of the lowest mode
MIN_ROWS = 4  # little data is cut into shorter windows, so that they can be compared
MIN_PRESENCE = 0.7  # the share of windows in which a mode must be found to be followed
INCONSISTENT = 3.0  # the score of a step that no healthy period holds


@dataclass(frozen=True)
class Row:
    """One healthy window."""

    source: str
    time_ns: int
    timed: bool
    sighting: Sighting
    temperatures: Array
    levels: Array
    peaks: Array


def learn_baseline(
    structure: Structure, streams: Sequence[Stream], extending: Baseline | None = None
) -> Baseline:
    """Refuses too little or inconsistent data. `extending` keeps an earlier baseline's modes and windows."""
    first = _first_hops(structure, streams)
    setup = extending.setup if extending else discover(structure, first)
    if setup is None:
        raise InputError(
            "no modes were found: check the sensors, and look at a recording with `spanwatch identify`"
        )
    row_hops = min(
        structure.window_hops, max(-(-len(first) // MIN_ROWS), round(MIN_SECONDS / 2 / structure.hop_s))
    )
    rows = [row for stream in streams for row in _rows(structure, setup, stream, row_hops)]
    seconds = np.array([row.sighting.seconds for row in rows])
    needed = max(MIN_SECONDS, MIN_CYCLES / setup.frequency_hz.min())
    if seconds.sum() < needed:
        raise InputError(
            f"too little data: modes were found in {seconds.sum():.0f} s, and {needed:.0f} s are needed"
        )
    if not extending:
        setup, rows = _settled(setup, rows)
    layout = Layout(setup.frequency_hz, setup.damping_ratio, setup.shapes)
    measurements = [measure(row.sighting, setup) for row in rows]
    history = History(
        _times(rows, extending),
        seconds,
        np.array([m.value for m in measurements]),
        np.array([row.temperatures for row in rows]),
    )
    sampling = _sampling(measurements, seconds)
    levels, peaks = (
        np.median([row.levels for row in rows], axis=0),
        np.max([row.peaks for row in rows], axis=0),
    )
    doubt = np.median(np.array([m.doubt for m in measurements]), axis=0)
    _require_consistent(structure, setup, rows, history, sampling, doubt, layout)
    if extending:
        _require_unchanged(structure, extending, history, sampling)
        old, share = extending.history, seconds.sum() / (seconds.sum() + extending.history.seconds.sum())
        history = History(*(np.concatenate([vars(old)[name], part]) for name, part in vars(history).items()))
        history = history.rows(np.unique(history.time_ns, return_index=True)[1])
        doubt = share * doubt + (1 - share) * extending.doubt
        sampling = share * sampling + (1 - share) * extending.normal.sampling
        levels, peaks = share * levels + (1 - share) * extending.levels, np.maximum(peaks, extending.peaks)
    normal = learn_normal(history, sampling, layout)
    return Baseline(
        structure.sample_rate_hz, structure.sensor_places, setup, normal, history, doubt, levels, peaks
    )


def _aligned(structure: Structure, stream: Stream) -> Iterator[Hop | Temperature]:
    aligner = Aligner(structure)
    for reading in stream.readings():
        yield from [reading] if isinstance(reading, Temperature) else aligner.feed(reading)
    yield from aligner.flush()


def _first_hops(structure: Structure, streams: Iterable[Stream]) -> list[Hop]:
    hops = (
        item for item in chain.from_iterable(_aligned(structure, s) for s in streams) if isinstance(item, Hop)
    )
    first = list(
        islice(hops, max(MIN_ROWS * structure.window_hops, round(MIN_SECONDS / structure.hop_s) + 1))
    )
    if len(first) * structure.hop_s < MIN_SECONDS:
        raise InputError(
            f"too little data: there are {len(first) * structure.hop_s:.0f} s, and {MIN_SECONDS} s are needed"
        )
    return first


def _rows(structure: Structure, setup: Setup, stream: Stream, row_hops: int) -> Iterator[Row]:
    """Windows that do not overlap. A short one, before a gap or at the end, counts if it is not too short."""
    window, thermometry = new_window(structure, setup), Thermometry()
    peaks, temperatures, end_ns = np.zeros(len(setup.scale)), [], 0

    def close() -> Iterator[Row]:
        if window.seconds >= min(row_hops * structure.hop_s / 2, MIN_SECONDS / 2) and (
            sighting := window.sight()
        ):
            yield Row(
                stream.source,
                end_ns,
                stream.timed,
                sighting,
                np.mean(temperatures, axis=0),
                window.levels(),
                peaks.copy(),
            )
        window.drop_before(window.last + 1)
        temperatures.clear()

    for item in _aligned(structure, stream):
        if isinstance(item, Temperature):
            thermometry.add(item)
            continue
        number = hop_number(structure, item)
        if temperatures and number - window.first >= row_hops:
            yield from close()
        peaks, end_ns = np.maximum(peaks, window.push(number, item.values)), item.end_ns
        temperatures.append(thermometry.advance(end_ns))
    yield from close()


def _settled(setup: Setup, rows: list[Row]) -> tuple[Setup, list[Row]]:
    """Keep the modes that are reliably found, and move the reference to their mean."""
    found = np.array([np.isin(np.arange(len(setup.frequency_hz)), row.sighting.tracks) for row in rows])
    kept = np.flatnonzero(found.mean(axis=0) >= MIN_PRESENCE)
    if not len(kept):
        raise InputError("inconsistent data: no mode is found in most windows")
    setup, narrowed = setup.subset(kept), []
    for row in rows:
        present = np.flatnonzero(np.isin(row.sighting.tracks, kept))
        tracks = np.searchsorted(kept, row.sighting.tracks[present])
        narrowed.append(
            replace(
                row, sighting=replace(row.sighting, tracks=tracks, modes=row.sighting.modes.subset(present))
            )
        )
    if not all(len(row.sighting.tracks) for row in narrowed):
        raise InputError("inconsistent data: some windows show none of the usual modes")
    values = np.ma.masked_invalid([measure(row.sighting, setup).value for row in narrowed])
    mean = np.ma.average(values, axis=0, weights=[row.sighting.seconds for row in rows]).filled(np.nan)
    shapes = setup.shapes + mean[len(kept) :].reshape(setup.shapes.shape)
    shapes[:, np.isnan(shapes).any(axis=0)] = np.nan
    return replace(
        setup, frequency_hz=setup.frequency_hz * np.exp(mean[: len(kept)]), shapes=shapes
    ), narrowed


def _times(rows: list[Row], extending: Baseline | None) -> Array:
    """Recordings without timestamps are taken to follow one another."""
    times, latest = [], int(extending.history.time_ns.max()) if extending else 0
    for row in rows:
        latest = row.time_ns if row.timed else latest + round(row.sighting.seconds * NS)
        times.append(latest)
    return np.array(times)


def _sampling(measurements: list[Measurement], seconds: Array) -> Array:
    """The covariance of one second's sampling error, shrunk to its diagonal where the groups are few."""
    known = np.array([np.isfinite(m.value) for m in measurements])
    total = sum(m.covariance * length**2 for m, length in zip(measurements, seconds, strict=True))
    weight = np.sqrt(np.maximum(seconds @ known, 1))
    covariance = total / np.outer(weight, weight)
    shrink = len(covariance) / (len(covariance) + 20 * sum(m.groups for m in measurements))
    sampling: Array = (1 - shrink) * covariance + shrink * np.diag(np.diag(covariance))
    return sampling


def _require_consistent(
    structure: Structure,
    setup: Setup,
    rows: list[Row],
    history: History,
    sampling: Array,
    doubt: Array,
    layout: Layout,
) -> None:
    """No sensor may have been rewired, and the modes may not jump between windows."""
    for row, following in zip(rows, [*rows[1:], rows[-1]], strict=True):
        faults, next_faults = (
            find_repair(r.sighting, setup, structure.sensor_ids).faults for r in (row, following)
        )
        if faults and next_faults:
            raise InputError(
                f"inconsistent data in {row.source}: sensor {faults[0].sensor}: {faults[0].detail}"
            )
    scorer = Scorer(layout, structure.window_s, structure.false_alarms_per_year)

    def score(step: Change) -> float:
        return scorer.score(step, np.diag(2 * doubt) + layout.shift(step.value) ** 2 * layout.uneven)[0]

    scores = np.zeros(len(rows) - 1)
    for i in range(1, len(rows)):
        reach = (
            min(3, i, len(rows) - i) if len(rows) > 12 else 1
        )  # the median of three ignores one wild window
        before, after = (
            np.ma.median(np.ma.masked_invalid(history.values[j : j + reach]), axis=0).filled(np.nan)
            for j in (i - reach, i)
        )
        if np.isfinite(after - before).any():
            scores[i - 1] = score(
                Change(after - before, sampling * (1 / history.seconds[i - 1 : i + 1]).sum())
            )
    if len(scores) and scores.max() > max(INCONSISTENT, 30 * np.quantile(scores, 0.4) * (len(rows) > 12)):
        i = int(scores.argmax()) + 1
        raise InputError(
            f"inconsistent data: the modes jump after {history.seconds[:i].sum():.0f} s, in {rows[i].source}, as they "
            "do with damage. Choose a period on one side of that"
        )


def _require_unchanged(structure: Structure, old: Baseline, history: History, sampling: Array) -> None:
    """Damage must not be learned as a new season."""
    detector = Detector(old.normal, old.layout, structure.window_s, structure.false_alarms_per_year)
    alarms = [
        detector.update(Change(value, sampling / seconds, doubt=old.doubt), temperatures, seconds).local > 1
        for value, seconds, temperatures in zip(
            history.values, history.seconds, history.temperatures, strict=True
        )
    ]
    if np.mean(alarms) > 0.05:
        raise InputError(
            f"inconsistent data: the present baseline finds damage in {sum(alarms)} of the {len(alarms)} new windows. "
            "After a repair or a change of sensors, make a new baseline rather than extend this one"
        )
