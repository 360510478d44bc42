"""Verdicts and alerts as the JSON that commands print."""

from typing import Any

from msgspec.structs import asdict

from spanwatch.monitor.alerts import Alert
from spanwatch.monitor.assessment import Assessment
from spanwatch.report.wording import iso_time


def assessment_document(assessment: Assessment) -> dict[str, Any]:
    document = asdict(assessment)
    document["time"] = iso_time(document.pop("time_ns"))
    document["modes"] = [{"mode": number, **asdict(mode)} for number, mode in assessment.modes.items()]
    return document


def alert_document(alert: Alert) -> dict[str, Any]:
    return {
        "id": alert.id,
        "structure": alert.structure,
        **asdict(alert.finding),
        "open": alert.closed_ns is None,
        "opened": iso_time(alert.opened_ns),
        "last_seen": iso_time(alert.seen_ns),
        "closed": None if alert.closed_ns is None else iso_time(alert.closed_ns),
        "close_reason": alert.close_reason,
    }
