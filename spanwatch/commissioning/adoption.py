"""Puts a new baseline in force."""

import logging
import shutil
import time
from pathlib import Path

from spanwatch.alerts.alert import Alert
from spanwatch.analyses.baseline import SlowBaseline
from spanwatch.commissioning.consistency import OVERRULE
from spanwatch.commissioning.files import EARLIER, baseline_path, model_path, slow_baseline_path
from spanwatch.config import Config, Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.errors import InputError
from spanwatch.finding import LOSSES
from spanwatch.models.model import Model
from spanwatch.samples import NS
from spanwatch.store.store import Store
from spanwatch.wording import clock_time, listed

log = logging.getLogger(__name__)


def adopt_baseline(
    config: Config, structure: Structure, baseline: Baseline, timed: bool, accepted: bool = False
) -> None:
    """Save it, unless its data may hold known damage. What it replaces is kept in the folder `earlier`."""
    with Store(config.state_dir) as store:
        if not accepted:
            _require_no_damage(store, structure, baseline, timed)
        _warn_of_former_sensors(store, structure, baseline)
    for old in (baseline_path(config, structure), model_path(config, structure)):
        _keep_earlier(old)
    baseline.save(baseline_path(config, structure))


def adopt_model(config: Config, structure: Structure, model: Model) -> None:
    _keep_earlier(path := model_path(config, structure))
    model.save(path)


def adopt_slow_baseline(config: Config, structure: Structure, baseline: SlowBaseline) -> None:
    _keep_earlier(path := slow_baseline_path(config, structure))
    baseline.save(path)


def require_no_movement(config: Config, structure: Structure, baseline: SlowBaseline) -> None:
    """Refuse data that reaches into an open alert of a cable or a slow channel."""
    sensors = {cable.name: cable.sensor for cable in structure.cables}
    with Store(config.state_dir) as store:
        for alert in store.alerts.open(structure.name):
            subject = alert.finding.subject
            habit = baseline.habits.get(sensors.get(subject, subject) if alert.kind == "cable" else subject)
            if (
                alert.kind in ("cable", "movement")
                and habit
                and alert.opened_ns <= habit.history.time_ns.max()
            ):
                raise _not_healthy(alert)


def _keep_earlier(old: Path) -> None:
    if old.exists():
        made = time.strftime("%Y%m%dT%H%M%S", time.gmtime(old.stat().st_mtime))
        (old.parent / EARLIER).mkdir(exist_ok=True)
        shutil.copy2(old, old.parent / EARLIER / f"{made}.{old.stat().st_mtime_ns % NS:09d}-{old.name}")


def _not_healthy(alert: Alert) -> InputError:
    return InputError(
        f"{alert.kind} alert {alert.id} has been open since {clock_time(alert.opened_ns)}, so this "
        "data may not be healthy. Choose an earlier period, or close it with `spanwatch alerts`. " + OVERRULE
    )


def _require_no_damage(store: Store, structure: Structure, baseline: Baseline, timed: bool) -> None:
    """Data without timestamps could be from any time, so any open alert stands against it."""
    for alert in store.alerts.open(structure.name):
        during = not timed or alert.opened_ns <= baseline.history.time_ns.max() + structure.window_s * NS
        if alert.finding.cause in LOSSES and during:
            raise _not_healthy(alert)


def _warn_of_former_sensors(store: Store, structure: Structure, baseline: Baseline) -> None:
    ends_ns = baseline.history.time_ns
    from_ns = int(ends_ns.min()) - round(structure.window_s * NS)
    if former := store.former_sensors(structure, from_ns, int(ends_ns.max())):
        log.warning(
            "samples of that period are stored for sensor %s, which the config lacks, and were not used. "
            "If it was renamed, learn the baseline with its old name in the config, and then rename it",
            listed(former),
        )
