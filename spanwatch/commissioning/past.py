"""A baseline over a period of the store, whose samples may be gone."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from spanwatch.commissioning.choosing import Choice
from spanwatch.commissioning.consistency import require_no_jump, require_undamaged
from spanwatch.commissioning.files import baseline_path
from spanwatch.commissioning.learning import MIN_ROWS, learn_baseline
from spanwatch.commissioning.review import Period, Review, without
from spanwatch.commissioning.summary import centred, relearned
from spanwatch.config import Config, Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.history import History
from spanwatch.detection.thermometry import Thermometry
from spanwatch.errors import InputError
from spanwatch.modal.change import Change
from spanwatch.modal.tracking import Tracker
from spanwatch.samples import NS, Array, Scalar, Stream
from spanwatch.store.store import Store
from spanwatch.store.windows import KeptWindow

SAMPLED_WINDOWS = 24


def learn_stored(
    config: Config,
    structure: Structure,
    period: Period,
    extending: Baseline | None,
    choice: Choice,
    review: Review,
    shown: Callable[[Stream], Stream],
) -> Baseline:
    """From the samples of a period or, if they reach less far back, from its kept modes."""
    with Store(config.state_dir) as store:
        name, window_ns = structure.name, round(structure.window_s * NS)
        windows = list(store.windows.between(name, period[0] + window_ns, period[1]))
        first = next(store.journal.between(name, 0, period[1]), None)
        if not windows or (first and first.time_ns < windows[0].time_ns):
            return learn_baseline(structure, [shown(store.stream(name, *period))], extending, choice, review)
        if choice.relearn:
            raise InputError("--relearn needs samples, and those of that period are gone: choose a later one")
        known = extending or _present(config, structure, store, choice)
    return learn_past(structure, windows, known, extending is not None, review)


def _present(config: Config, structure: Structure, store: Store, choice: Choice) -> Baseline:
    """The modes to follow and the sensors' error: from the newest samples, or else the baseline in force."""
    end_ns, path = store.journal.end_ns(structure.name) or 0, baseline_path(config, structure)
    start_ns = end_ns - round(SAMPLED_WINDOWS * structure.renewal_s * NS)
    try:
        return learn_baseline(
            structure, [store.excerpt(structure.name, start_ns, end_ns)], None, choice, Review(True)
        )
    except InputError as error:
        if choice.only or choice.without or not path.exists():
            raise InputError(f"stored modes need some recent samples beside them: {error}") from error
        return Baseline.load(path, structure)


def learn_past(
    structure: Structure, windows: list[KeptWindow], known: Baseline, extending: bool, review: Review
) -> Baseline:
    """`known` gives the modes to follow and the sensors' error. Its windows stay if it is `extending`."""
    structure, excluded = known.narrowed(structure), review.excluded(known if extending else None)
    history = without(_history(structure, known, windows), excluded)
    if extending:
        if not review.accept:
            require_undamaged(structure, known, history, known.normal.sampling)
        return review.concluded(relearned(known, known.history.joined(history)), history)
    values = np.where(np.isfinite(history.values).any(axis=0), history.values, 0)  # what was never seen stays
    baseline = replace(known, setup=centred(known.setup, values, history.seconds), decisions=())
    baseline = relearned(baseline, without(_history(structure, baseline, windows), excluded))
    if not review.accept:
        rows = zip(baseline.history.values, baseline.history.seconds, strict=True)
        changes = [Change(value, known.normal.sampling / seconds) for value, seconds in rows]
        require_no_jump(structure, baseline, changes, ["the stored modes"] * len(changes))
    return review.concluded(baseline, baseline.history)


def _history(structure: Structure, baseline: Baseline, windows: list[KeptWindow]) -> History:
    setup, layout = baseline.setup, baseline.layout
    tracker, values = Tracker(setup.frequency_hz, layout.shapes), np.full((len(windows), layout.size), np.nan)
    for window, value in zip(windows, values, strict=True):
        hz, pairs = window.table[:, 0], zip(structure.deck_sensors, baseline.sensor_places, strict=True)
        shapes = np.column_stack([window.shapes_at(sensor, old.id) for sensor, old in pairs])
        sensors = shapes.any(axis=0) & layout.shapes.any(axis=0)
        same = tracker.match(hz, shapes, sensors) if sensors.any() else np.full(layout.modes, -1)
        if sensors.all():
            tracker.follow(np.flatnonzero(same >= 0), hz[same[same >= 0]], shapes[same[same >= 0]])
        hz = np.where(same < 0, np.nan, hz[same])
        shapes = np.where(np.outer(same >= 0, sensors), shapes[same], np.nan)
        value[:] = layout.with_gains(
            np.append(np.log(hz / setup.frequency_hz), shapes - layout.shapes), 1.0 * sensors
        )
    seconds, usable = np.array([window.seconds for window in windows]), np.isfinite(values).any(axis=1)
    if usable.sum() < MIN_ROWS:
        raise InputError(
            f"too little data: {usable.sum()} stored windows hold the modes, and {MIN_ROWS} are needed"
        )
    return History.of([window.time_ns for window in windows], seconds, values, _lagged(windows)).rows(usable)


def _lagged(windows: Iterable[KeptWindow]) -> list[dict[str, Array]]:
    """In the middle of each window. Its last temperature stands for all of it."""
    thermometry, lagged = Thermometry(), []
    for window in windows:
        middle_ns = window.time_ns - round(window.seconds / 2 * NS)
        for name, celsius in window.thermometers_c.items():
            thermometry.add(Scalar(name, "temperature", middle_ns, celsius))
        thermometry.advance(middle_ns)
        lagged.append(thermometry.lagged())
        thermometry.advance(window.time_ns)
    return lagged
