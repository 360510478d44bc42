"""The live status page."""

from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from spanwatch.config import Structure
from spanwatch.monitor.alerts import DAEMON
from spanwatch.monitor.assessment import Assessment
from spanwatch.report import wording
from spanwatch.report.plots import Axis
from spanwatch.report.status import Status, status_of
from spanwatch.samples import NS
from spanwatch.store.store import Store

HISTORY_NS = 86_400 * NS
HISTORY_POINTS = 240

_templates = Environment(
    loader=PackageLoader("spanwatch.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Deck:
    along: Axis
    loss: Axis  # in per cent
    supports_m: list[float]


@dataclass(frozen=True)
class Trend:
    mode: int
    frequency: Axis
    points: list[tuple[float, float]]  # the place in time, in per cent, and the frequency


def status_page(structures: Sequence[Structure], store: Store, now_s: float, connected: bool) -> str:
    sections = []
    for structure in structures:
        status = status_of(structure, store, now_s)
        end_ns = status.assessment.time_ns if status.assessment else 0
        history = store.history(structure.name, end_ns - HISTORY_NS, end_ns, HISTORY_POINTS)
        sections.append((status, _deck(status), history, _trends(history)))
    page = _templates.get_template("status.html")
    own = status_of(DAEMON, store, now_s).open_alerts
    return page.render(sections=sections, own=own, connected=connected, now_ns=round(now_s * NS), say=wording)


def _deck(status: Status) -> Deck:
    structure = status.structure
    supports = structure.supports_m
    places = [*supports, *map(structure.place_m, structure.sensors)]
    places += [end for zone in structure.watched_zones for end in (zone.from_m, zone.to_m)]
    margin = 0.02 * (max(places) - min(places)) or 1.0
    losses = list(status.assessment.zones.values()) if status.assessment else []
    top = 118 * max([0.2, *(loss.high for loss in losses)])
    return Deck(Axis(min(places) - margin, max(places) + margin), Axis(top, 0), supports)


def _trends(history: Sequence[Assessment]) -> list[Trend]:
    if len(history) < 2:
        return []
    time = Axis(history[0].time_ns, history[-1].time_ns)
    trends = []
    for mode in sorted({mode for assessment in history for mode in assessment.modes}):
        points = [(time.at(a.time_ns), a.modes[mode].frequency_hz) for a in history if mode in a.modes]
        trends.append(Trend(mode, Axis.upward((hz for _, hz in points), 0.005 * points[0][1]), points))
    return trends
