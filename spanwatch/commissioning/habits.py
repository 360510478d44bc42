"""Learns how cables and slow channels follow the weather, from healthy readings or from stored results."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from spanwatch.analyses.baseline import CABLE, Habit, SlowBaseline
from spanwatch.analyses.cables import CableState, CableWatch, log_force
from spanwatch.analyses.course import ROW_S
from spanwatch.analyses.tracker import Track, Tracker
from spanwatch.commissioning.consistency import OVERRULE
from spanwatch.commissioning.review import Period
from spanwatch.config import Config, Structure
from spanwatch.detection.history import History
from spanwatch.detection.thermometry import Thermometry
from spanwatch.errors import InputError
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import NS, Array, Hop, Scalar, Stream
from spanwatch.store.store import Store
from spanwatch.streams.align import aligned
from spanwatch.wording import clock_time

WILD = 8  # usual steps from the median of its neighbours, at which a reading is a glitch
NEIGHBOURS = 5
TEACHING_ROWS = 96  # the first two days, against which the rest of a new baseline is checked


@dataclass(frozen=True)
class Value:
    sensor: str
    time_ns: int
    value: float
    temperatures: dict[str, Array]


def quantities_of(structure: Structure) -> dict[str, str]:
    """By sensor, for all that has a habit to learn."""
    return {each.id: each.quantity for each in structure.slow_sensors} | {
        c.sensor: CABLE for c in structure.cables
    }


def learn_habits(
    structure: Structure,
    values: Iterable[Value],
    extending: SlowBaseline | None = None,
    excluded: Sequence[Period] = (),
) -> SlowBaseline:
    """A sensor that has no values has no habit."""
    kept: dict[str, list[Value]] = defaultdict(list)
    for value in sorted(_one_in_each_row(values), key=lambda value: value.time_ns):
        kept[value.sensor].append(value)
    habits = {}
    for sensor, quantity in quantities_of(structure).items():
        old = extending.habit(sensor, quantity) if extending else None
        history = _history(kept[sensor]) if kept[sensor] else None
        if old:
            history = old.history.joined(history) if history else old.history
        for period in excluded:
            history = history and history.rows(~history.overlaps(*period))
        if history and len(history.time_ns):
            habits[sensor] = Habit.of(quantity, history)
    return SlowBaseline(habits)


def require_steady(baseline: SlowBaseline, old: SlowBaseline | None) -> None:
    """Refuse data in which the monitor would have found a step. What `old` has had is not asked again."""
    for sensor, habit in baseline.habits.items():
        history, known = habit.history, old and old.habit(sensor, habit.quantity)
        new = (
            ~np.isin(history.time_ns, known.history.time_ns)
            if known
            else np.arange(len(history.time_ns)) >= TEACHING_ROWS
        )
        if new.all() or not new.any():
            continue
        earlier = Habit.of(habit.quantity, history.rows(~new))
        tracker, rows = Tracker(earlier, Track.resumed(None, earlier)), history.rows(new)
        for time_ns, [value], temperatures in zip(
            rows.time_ns.tolist(), rows.values, rows.temperatures, strict=True
        ):
            tracker.follow(time_ns, value, temperatures)
            if tracker.track.change and tracker.track.change.kind == "step":
                raise InputError(
                    f"{sensor} changes in a step before {clock_time(time_ns)}, and may not be healthy. "
                    f"If the sensor was set anew, learn from the time after it with --relearn. {OVERRULE}"
                )


def recorded(structure: Structure, streams: Sequence[Stream]) -> list[Value]:
    """Recordings without timestamps are taken to follow one another."""
    values: list[Value] = []
    for stream in streams:
        after_ns = 0 if stream.timed or not values else values[-1].time_ns + ROW_S * NS
        values += _one_in_each_row(
            replace(each, time_ns=each.time_ns + after_ns) for each in measured(structure, stream)
        )
    return values


def stored(config: Config, structure: Structure, period: Period) -> list[Value]:
    """From the journal, and from the results where that does not reach back."""
    with Store(config.state_dir) as store:
        first = next(store.journal.between(structure.name, *period), None)
        before_ns = first.time_ns if first else period[1]
        results = store.results(structure.name, period[0], before_ns)
        earliest = results.first()
        count = (before_ns - earliest.time_ns) // (ROW_S * NS) + 1 if earliest else 0
        journal = Stream("the journal", True, lambda: store.journal.between(structure.name, *period))
        return [*_recalled(structure, results.spread(count)), *recorded(structure, [journal])]


def measured(structure: Structure, stream: Stream) -> Iterator[Value]:
    """With the estimator that will later judge the cables."""
    state, quantities = CableState(), quantities_of(structure)
    cables, thermometry, waiting = CableWatch(structure, None, state), state.thermometry, list[Scalar]()
    items = aligned(structure, stream) if structure.cables else stream.readings()
    end_ns = 0

    def forces() -> Iterator[Value]:
        for cable in structure.cables:
            if force := state.forces.pop(cable.name, None):
                yield Value(
                    cable.sensor, state.time_ns, log_force(force.fundamental_hz), thermometry.lagged()
                )

    def readings() -> Iterator[Value]:
        thermometry.advance(max(waiting[0].time_ns, thermometry.time_ns))
        yield from (Value(each.sensor, each.time_ns, each.value, thermometry.lagged()) for each in waiting)
        waiting.clear()

    for item in items:
        if isinstance(item, Scalar):
            if waiting and item.time_ns > waiting[0].time_ns:  # a thermometer may read at the same moment
                yield from readings()
            cables.add(item)
            if quantities.get(item.sensor) == item.quantity:
                waiting.append(item)
        elif isinstance(item, Hop):
            cables.push(item)
            end_ns = item.end_ns
            yield from forces()
    cables.finish(end_ns)
    yield from forces()
    yield from readings() if waiting else ()


def _recalled(structure: Structure, results: Iterable[Assessment]) -> Iterator[Value]:
    """From assessments, which outlast their samples."""
    thermometry = Thermometry()
    for each in results:
        for name, celsius in each.thermometers_c.items():
            thermometry.follow(Scalar(name, "temperature", each.time_ns, celsius))
        thermometry.advance(each.time_ns)
        values = {sensor: position.value for sensor, position in each.slow.items()}
        values |= {
            c.sensor: log_force(each.cables[c.name].fundamental_hz)
            for c in structure.cables
            if c.name in each.cables
        }
        yield from (
            Value(sensor, each.time_ns, value, thermometry.lagged()) for sensor, value in values.items()
        )


def _one_in_each_row(values: Iterable[Value]) -> list[Value]:
    return list({(value.sensor, value.time_ns // (ROW_S * NS)): value for value in values}.values())


def _history(rows: list[Value]) -> History:
    values = np.array([row.value for row in rows])
    history = History.of(
        [row.time_ns for row in rows],
        np.full(len(rows), float(ROW_S)),
        values[:, None],
        [row.temperatures for row in rows],
    )
    errors = np.abs(values - median_filter(values, NEIGHBOURS, mode="mirror"))
    usual = np.median(np.abs(np.diff(values))) if len(values) > NEIGHBOURS else np.inf
    return history.rows(errors <= WILD * (usual or np.inf))
