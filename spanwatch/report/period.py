"""The report on a period, for an engineer to read, print and file."""

import time
from collections.abc import Sequence
from importlib.metadata import version

from spanwatch.commissioning.earlier import behind
from spanwatch.config import Config, Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.models.model import Model
from spanwatch.models.sensitivity import BLIND_LOSS, BLIND_M, blind_spots, limits_by_kind
from spanwatch.report import limits
from spanwatch.report.availability import Availability
from spanwatch.report.figures import Evidence
from spanwatch.report.plots import Axis
from spanwatch.report.rendering import render
from spanwatch.report.status import Badge, is_stale, last_known_damage
from spanwatch.report.vibration import vibration_of
from spanwatch.samples import NS
from spanwatch.store.store import Store

HISTORY_POINTS = 500


def period_report(
    config: Config, structure: Structure, store: Store, from_ns: int, to_ns: int, sources: Sequence[str] = ()
) -> str:
    """`sources` name the recordings, where the store was filled from such."""
    results = store.results(structure.name, from_ns, to_ns)
    history = results.spread(HISTORY_POINTS)
    verdict = history[-1] if history else None
    damaged = last_known_damage(store, structure.name, verdict, to_ns)
    stale = bool(verdict and is_stale(structure, verdict, (to_ns - verdict.time_ns) / NS))
    silent = bool(verdict and verdict.is_silent)
    judged = next(
        (each for each in reversed(history) if each.baseline and not each.is_silent and not each.is_early),
        None,
    )
    baseline, model = behind(config, structure, judged) if judged else (None, None)
    alerts = [
        alert for alert in store.alerts.as_at(structure.name, to_ns) if (alert.closed_ns or to_ns) >= from_ns
    ]
    return render(
        "report.html",
        structure=structure,
        results=results,
        verdict=verdict,
        badge=Badge.of(verdict, damaged is not None, silent, stale),
        stale=stale,
        evidence=Evidence(structure, verdict, history, baseline.path if baseline else None, damaged, silent),
        alerts=alerts,
        steps={a.id: [step for step in store.alerts.history(a) if step.time_ns <= to_ns] for a in alerts},
        availability=Availability.of(structure, results),
        vibration=vibration_of(structure, store.peaks, from_ns, to_ns),
        sources=sources,
        judged=judged,
        baseline=baseline,
        model=model,
        now_ns=time.time_ns(),
        version=version("spanwatch"),
        **_limits(structure, baseline.content, model.content) if baseline and model else {},
    )


def _limits(structure: Structure, baseline: Baseline, model: Model) -> dict[str, object]:
    """What the baseline and the model cannot see."""
    singles, supports, deck = limits_by_kind(structure, baseline, model)
    is_frame = structure.frame and model.physics.surface is None
    return {
        "deck_limits": singles if deck else [],
        "other_limits": supports if deck or is_frame else singles,
        "blind_spots": blind_spots(singles) if deck else [],
        "blind_loss": BLIND_LOSS,
        "blind_m": BLIND_M,
        "limit_axis": Axis(120 * BLIND_LOSS, 0),
        "grades": list(limits.GRADES),
        "element_grades": limits.grades(singles) if is_frame else [],
        "frame_summary": list(limits.summary(structure, singles)) if is_frame else [],
    }
