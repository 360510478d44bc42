"""The live status page: the fleet, and one structure in full."""

from collections.abc import Mapping

from spanwatch.alerts.alert import Alert
from spanwatch.commissioning.files import baseline_path
from spanwatch.config import Config
from spanwatch.report.availability import HOUR_S
from spanwatch.report.figures import Evidence
from spanwatch.report.live import live_sensors
from spanwatch.report.rendering import render
from spanwatch.report.status import Status, status_of
from spanwatch.report.vibration import vibration_of
from spanwatch.samples import DAY_S, NS
from spanwatch.store.store import Store

PERIODS_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
HISTORY_POINTS = 240
SLOTS_S = {"minute": 60, "hour": HOUR_S}  # for the peaks of vibration, if a day is needlessly long
MOST_CLOSED = 10


def status_page(
    config: Config, store: Store, now_s: float, connected: bool, query: Mapping[str, str] = {}
) -> str:
    """`query` may name the `structure`, the `period` and an `alert` to lead with.

    By default it shows the structure that needs most care.
    """
    fleet = sorted((status_of(each, store, now_s, connected) for each in config.structures), key=_calm)
    linked = _linked(store, query)
    unknown = _unknown(config, query, linked)
    name = query.get("structure") or (linked and linked.structure) or fleet[0].structure.name
    status = None if unknown else next((each for each in fleet if each.structure.name == name), None)
    period = query["period"] if query.get("period") in PERIODS_DAYS else "day"
    own = store.alerts.open(None)
    closed = store.alerts.last_closed(name, MOST_CLOSED) if status else []
    shown = [*own, *closed, *(status.open_alerts if status else ()), *filter(None, [linked])]
    return render(
        "status.html",
        fleet=fleet,
        status=status,
        unknown=unknown,
        linked=linked,
        own=own,
        closed=closed[::-1],
        closed_count=store.alerts.closed_count(name),
        steps={alert.id: store.alerts.history(alert) for alert in shown},
        periods=PERIODS_DAYS,
        period=period,
        connected=connected,
        now_ns=round(now_s * NS),
        **_in_full(config, store, status, PERIODS_DAYS[period]) if status else {},
    )


def what_is_unknown(config: Config, store: Store, query: Mapping[str, str]) -> str | None:
    """What the query names, and the page does not have."""
    return _unknown(config, query, _linked(store, query))


def _unknown(config: Config, query: Mapping[str, str], linked: Alert | None) -> str | None:
    if "alert" in query:  # its structure may have left the config
        return None if linked else f"alert {query['alert']}"
    name = query.get("structure")
    return f"structure “{name}”" if name and all(each.name != name for each in config.structures) else None


def _linked(store: Store, query: Mapping[str, str]) -> Alert | None:
    number = query.get("alert", "")
    return store.alerts.get(int(number)) if number.isdecimal() and len(number) < 19 else None


def _in_full(config: Config, store: Store, status: Status, days: int) -> dict[str, object]:
    structure, verdict = status.structure, status.assessment
    to_ns = verdict.time_ns if verdict else 0
    history = store.results(structure.name, to_ns - days * DAY_S * NS, to_ns).spread(HISTORY_POINTS)
    from_ns = min([to_ns - HOUR_S * NS, *(each.time_ns for each in history[:1])])
    short_slots = (each for each in SLOTS_S.items() if to_ns - from_ns <= HISTORY_POINTS * each[1] * NS)
    slot, slot_s = next(short_slots, ("day", DAY_S))
    path = baseline_path(config, structure)
    return {
        "evidence": Evidence(structure, verdict, history, path, status.last_damaged, status.is_silent),
        "live": live_sensors(structure, store),
        "vibration": (vibration_of(structure, store.peaks, from_ns, to_ns, slot_s), from_ns, to_ns, slot),
    }


def _calm(status: Status) -> tuple[bool, ...]:
    """Sorts the structures that need most care to the front."""
    tone, alerts = status.badge.tone, status.open_alerts
    critical = any(alert.finding.level == "critical" for alert in alerts)
    return (
        not critical,
        tone != "damaged",
        not (status.stale or status.is_silent),
        not alerts,
        tone == "healthy",
    )
