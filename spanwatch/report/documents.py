"""Verdicts and alerts as the JSON that commands print."""

from typing import Any

from msgspec.structs import asdict

from spanwatch.alerts.alert import Alert, Step
from spanwatch.finding import Finding
from spanwatch.monitor.assessment import Assessment
from spanwatch.report.status import Status
from spanwatch.wording import iso_time


def assessment_document(assessment: Assessment) -> dict[str, Any]:
    document = asdict(assessment)
    document["time"] = iso_time(document.pop("time_ns"))
    document["modes"] = [{"mode": number, **asdict(mode)} for number, mode in assessment.modes.items()]
    document["findings"] = [finding_document(finding) for finding in assessment.findings]
    return document


def finding_document(finding: Finding) -> dict[str, Any]:
    return {key: getattr(finding, key) for key in ("kind", "subject", "level", "summary", "loss")}


def alert_document(alert: Alert) -> dict[str, Any]:
    return {
        "id": alert.id,
        "structure": alert.label,
        **finding_document(alert.finding),
        "open": alert.is_open,
        "opened": iso_time(alert.opened_ns),
        "last_seen": iso_time(alert.seen_ns),
        "acknowledged": _time(alert.acknowledged_ns),
        "silenced_until": _time(alert.silenced_until_ns),
        "note": alert.note,
        "handled_by": alert.handled_by,
        "closed": _time(alert.closed_ns),
        "close_reason": alert.close_reason,
    }


def step_document(step: Step) -> dict[str, Any]:
    facts = {"time": iso_time(step.time_ns), "action": step.action, "by": step.by, "reason": step.reason}
    return facts | finding_document(step.alert.finding)


def status_document(status: Status) -> dict[str, Any]:
    if status.assessment:
        document = assessment_document(status.assessment)
    else:
        document = {"structure": status.structure.name, "state": "inconclusive", "reason": status.waiting_for}
    alerts = [alert_document(alert) for alert in status.open_alerts]
    damaged_ns = status.last_damaged.time_ns if status.last_damaged else None
    document |= {
        "last_sample": _time(status.last_sample_ns) if status.is_silent else None,
        "last_damaged": _time(damaged_ns),
    }
    return document | {"age_s": status.age_s, "stale": status.stale, "alerts": alerts}


def _time(time_ns: int | None) -> str | None:
    return None if time_ns is None else iso_time(time_ns)
