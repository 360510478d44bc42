"""The baseline and the model that were in force at some past time."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from spanwatch.analyses.baseline import SlowBaseline
from spanwatch.commissioning.files import EARLIER, baseline_path, model_path, slow_baseline_path
from spanwatch.config import Config, Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.errors import InputError
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment


@dataclass(frozen=True)
class Filed[T]:
    content: T
    path: Path

    @property
    def made_ns(self) -> int:
        return self.path.stat().st_mtime_ns


Pair = tuple[Filed[Baseline] | None, Filed[Model] | None]


def behind(config: Config, structure: Structure, verdict: Assessment) -> Pair:
    """Those that gave a verdict, if their files are still there and fit the config."""
    baselines = _readable(baseline_path(config, structure), lambda path: Baseline.load(path, structure))
    baseline = next((each for each in baselines if each.content.fingerprint == verdict.baseline), None)
    if baseline is None or not (verdict.model or verdict.advice):
        return baseline, None
    models = _models(config, structure, baseline.content)
    return baseline, next(
        (each for each in models if verdict.model in (None, each.content.fingerprint)), None
    )


def in_force_at(
    config: Config, structure: Structure, time_ns: int
) -> tuple[Baseline | None, Model | None, SlowBaseline | None]:
    """By the dates of their files. For a time before the first, they are the present ones."""
    modal = _version_at(baseline_path(config, structure), time_ns)
    slow = _version_at(slow_baseline_path(config, structure), time_ns)
    baseline = Baseline.load(modal, structure) if modal and structure.deck_ids else None
    models = list(_models(config, structure, baseline)) if baseline else []
    made_before = [each for each in models if each.made_ns <= time_ns]
    model = next((each.content for each in made_before or models), None)
    return baseline, model, SlowBaseline.load(slow) if slow else None


def _models(config: Config, structure: Structure, baseline: Baseline) -> Iterator[Filed[Model]]:
    """Those that fit the baseline, the newest first."""
    return _readable(model_path(config, structure), lambda path: Model.load(path, structure, baseline))


def _versions(path: Path) -> list[Path]:
    """The newest first."""
    earlier = [each for each in path.parent.glob(f"{EARLIER}/*") if each.name.partition("-")[2] == path.name]
    return [path] * path.exists() + sorted(earlier, reverse=True)


def _version_at(path: Path, time_ns: int) -> Path | None:
    made_before = (each for each in _versions(path) if each.stat().st_mtime_ns <= time_ns)
    return next(made_before, path if path.exists() else None)


def _readable[T](path: Path, load: Callable[[Path], T]) -> Iterator[Filed[T]]:
    for each in _versions(path):
        with suppress(InputError):
            yield Filed(load(each), each)
