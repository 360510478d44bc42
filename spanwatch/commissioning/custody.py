"""The baseline and model that a daemon is to use, with a spare copy against a lost or damaged file."""

import filecmp
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from spanwatch.commissioning.files import baseline_path, model_path
from spanwatch.config import Config, Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.errors import InputError
from spanwatch.files import replacing
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Cause, Finding
from spanwatch.store.store import Store

log = logging.getLogger(__name__)

SPARE = "spare"


@dataclass(frozen=True)
class InForce:
    baseline: Baseline | None = None
    model: Model | None = None
    trouble: str | None = None  # what is wrong with the files


class Custody:
    def __init__(self, config: Config, structure: Structure) -> None:
        self._structure = structure
        self._baseline_path, self._model_path = (
            baseline_path(config, structure),
            model_path(config, structure),
        )
        self._file_times: list[int | None] | None = None

    def has_changed(self) -> bool:
        """Since the last call."""
        before = self._file_times
        self._file_times = [_modified_ns(path) for path in (self._baseline_path, self._model_path)]
        return self._file_times != before

    def load(self, expected: bool) -> InForce:
        """A baseline is `expected` where verdicts have been given against one."""
        structure = self._structure
        baseline, trouble = _load(self._baseline_path, lambda path: Baseline.load(path, structure))
        if baseline is None:
            is_new = not (expected or self._baseline_path.exists())
            return InForce(trouble=None if is_new else trouble)
        model, problem = _load(self._model_path, lambda path: Model.load(path, structure, baseline))
        if model is None and self._model_path.exists():
            log.warning("%s: going on without losses by zone: %s", structure.name, problem)
        return InForce(baseline, model, trouble or (problem if model else None))


def has_had_baseline(store: Store, structure: Structure) -> bool:
    """Whether its last verdict was given against one, or told of the loss of one."""
    if (latest := store.latest(structure.name)) is None:
        return False
    lost = any(finding.cause == Cause.BASELINE_UNUSABLE for finding in latest.assessment.findings)
    return lost or latest.assessment.baseline is not None


def renamings(structure: Structure, baseline: Baseline) -> list[Finding]:
    """The sensors that the baseline knows by other names."""
    return [
        Finding(
            Cause.SENSOR_RENAMED, new.id, "warning", f"sensor {new.id} is taken for the baseline's {old.id}"
        )
        for old, new in zip(baseline.sensor_places, structure.sensors, strict=True)
        if old.id != new.id
    ]


def _load[T](path: Path, read: Callable[[Path], T]) -> tuple[T | None, str | None]:
    """What the file holds, or else its spare, and what is wrong with the file."""
    spare = path.parent / SPARE / path.name
    try:
        loaded = read(path)
    except (InputError, OSError) as error:
        problem = f"{path} is missing" if isinstance(error, FileNotFoundError) else str(error)
        with suppress(InputError, OSError):
            return read(spare), f"{problem}. The copy in {spare.parent} is used meanwhile"
        return None, problem
    with suppress(InputError, OSError):  # a full disk has its own alert
        if not (spare.exists() and filecmp.cmp(path, spare, shallow=False)):
            spare.parent.mkdir(exist_ok=True)
            with replacing(spare) as file:
                file.write(path.read_bytes())
    return loaded, None


def _modified_ns(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
