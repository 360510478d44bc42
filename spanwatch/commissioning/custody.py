"""The baseline and model that a daemon is to use, with a spare copy against a lost or damaged file."""

import filecmp
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from spanwatch.alerts.wording import alert_numbers
from spanwatch.analyses.baseline import SlowBaseline
from spanwatch.commissioning.files import BASELINE, baseline_path, model_path, slow_baseline_path
from spanwatch.config import Config, Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.roster import Roster
from spanwatch.errors import InputError
from spanwatch.files import replacing
from spanwatch.finding import Cause, Finding, Level
from spanwatch.models.model import Model
from spanwatch.store.store import Store

SPARE = "spare"


@dataclass(frozen=True)
class InForce:
    baseline: Baseline | None = None
    model: Model | None = None
    troubles: tuple[Finding, ...] = ()  # what is wrong with the files
    slow: SlowBaseline | None = None


class Custody:
    def __init__(self, config: Config, structure: Structure) -> None:
        self._structure, self._held = structure, InForce()
        self._baseline_file, self._model_file = (
            baseline_path(config, structure),
            model_path(config, structure),
        )
        self._slow_file = slow_baseline_path(config, structure)
        self._paths = self._baseline_file, self._model_file, self._slow_file
        self._watched = *self._paths, *map(_spare, self._paths)
        self._modified: dict[Path, int | None] = {}

    def has_changed(self) -> bool:
        """Since the last call."""
        before = self._modified
        self._modified = _modified_ns(self._watched)
        return self._modified != before

    def load(self, expected: bool) -> InForce:
        """A baseline is `expected` where verdicts have been given against one."""
        slow, troubles = _load(self._slow_file, SlowBaseline.load, self._held.slow, Cause.BASELINE_UNUSABLE)
        troubles = troubles if slow or _has_been(self._slow_file) else ()
        modal = self._best(expected) if self._structure.deck_ids else InForce()
        self._held = replace(modal, troubles=modal.troubles + troubles, slow=slow)
        self._modified |= _modified_ns(map(_spare, self._paths))  # to have renewed them is no change
        return self._held

    def _best(self, expected: bool) -> InForce:
        structure, held = self._structure, self._held
        baseline_file, model_file = self._baseline_file, self._model_file
        baseline, troubles = _load(
            baseline_file, lambda path: Baseline.load(path, structure), held.baseline, Cause.BASELINE_UNUSABLE
        )
        if baseline is None:
            return InForce(troubles=troubles if expected or _has_been(baseline_file) else ())
        fitting = held.model if held.model and held.model.baseline == baseline.fingerprint else None
        model, more = _load(
            model_file, lambda path: Model.load(path, structure, baseline), fitting, Cause.MODEL_UNUSABLE
        )
        return InForce(baseline, model, troubles + (more if model or _has_been(model_file) else ()))


def has_had_baseline(store: Store, structure: Structure) -> bool:
    """Whether its last verdict was given against one, or told of the loss of one."""
    if (latest := store.latest(structure.name)) is None:
        return False
    lost = any(finding.cause == Cause.BASELINE_UNUSABLE for finding in latest.assessment.findings)
    return lost or latest.assessment.baseline is not None


def abandoned(config: Config, store: Store) -> list[Finding]:
    """The structures that have verdicts or a baseline in `state_dir`, and that the config lacks."""
    commissioned = {path.parent.name for path in Path(config.state_dir).glob(f"*/{BASELINE}")}
    findings = []
    for name in sorted((store.structure_names() | commissioned) - {s.name for s in config.structures}):
        latest, alerts = store.latest(name), store.alerts.open(name)
        summary = f"{name} is no longer in the config, so it is not watched"
        summary += f"; it has the open {alert_numbers(alerts)}" if alerts else ""
        level: Level = "critical" if any(each.finding.level == "critical" for each in alerts) else "warning"
        event_ns = latest.assessment.time_ns if latest else None  # it may come back, and go again
        findings.append(Finding(Cause.STRUCTURE_REMOVED, name, level, summary, event_ns=event_ns))
    return findings


def sensor_changes(structure: Structure, baseline: Baseline) -> list[Finding]:
    """The sensors in which the config differs from the baseline."""
    roster = Roster(baseline.sensor_places, structure)
    findings = [
        Finding(Cause.SENSOR_RENAMED, new, "warning", f"sensor {new} is taken for the baseline's {old}")
        for old, new in roster.renamed.items()
    ]
    changed = dict.fromkeys(roster.gone, "has left the config, and the others go on without it")
    for sensor in roster.others:
        if sensor not in baseline.useless:
            what = "has moved" if sensor.id in roster.gone else "is new"
            changed[sensor.id] = f"{what}, and is not used until the baseline is extended"
    return findings + [
        Finding(Cause.SENSORS_CHANGED, name, "warning", f"sensor {name} {what}")
        for name, what in changed.items()
    ]


def _load[T](
    path: Path, read: Callable[[Path], T], held: T | None, unusable: Cause
) -> tuple[T | None, tuple[Finding, ...]]:
    """What the file holds, or else its spare, or else what is `held` in memory; and what is wrong."""
    spare = _spare(path)
    try:
        loaded = read(path)
    except (InputError, OSError) as error:
        summary = f"{path} is missing" if isinstance(error, FileNotFoundError) else str(error)
        cause = unusable
        try:
            held, cause = read(spare), Cause.SPARE_IN_USE
            summary += f". The copy in {spare.parent} is used meanwhile"
        except InputError, OSError:
            if held:
                cause = Cause.ONLY_IN_MEMORY
                summary += ". No spare is left: the daemon goes on with what it had loaded, until it restarts"
        return held, (Finding(cause, path.stem, "warning", summary),)
    with suppress(InputError, OSError):  # a full disk has its own alert
        if not (spare.exists() and filecmp.cmp(path, spare, shallow=False)):
            spare.parent.mkdir(exist_ok=True)
            with replacing(spare) as file:
                file.write(path.read_bytes())
    return loaded, ()


def _spare(path: Path) -> Path:
    return path.parent / SPARE / path.name


def _has_been(path: Path) -> bool:
    return path.exists() or _spare(path).exists()


def _modified_ns(paths: Iterable[Path]) -> dict[Path, int | None]:
    times: dict[Path, int | None] = dict.fromkeys(paths)
    for path in times:
        with suppress(OSError):
            times[path] = path.stat().st_mtime_ns
    return times
