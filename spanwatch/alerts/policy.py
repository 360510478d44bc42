"""From findings, which repeat every hop, to alerts, which a person hears of once."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from spanwatch.config import Structure
from spanwatch.monitor.assessment import Assessment, Finding
from spanwatch.samples import NS

SELF_CLEARING = ("sensor", "silence")
MATERIAL_LOSS = 0.03  # a smaller rise is not worth a message, nor one below
MATERIAL_SHARE = 0.25  # this share of the loss last reported

# Alerts about the daemon itself go under a name that no structure can have. They clear after 15 minutes.
DAEMON, DISK = Structure("#daemon", 1, (), window_s=3600), "disk"

News = Literal["opened", "located", "worsened", "unacknowledged"]


class Alert(Struct, frozen=True):
    """Times are the samples' own, but for what a person does."""

    id: int | None  # None until it is stored
    structure: str
    finding: Finding  # the latest, at the highest level so far
    opened_ns: int
    seen_ns: int
    told: Finding | None = None  # what the last notification said
    told_ns: int = 0
    closed_ns: int | None = None
    close_reason: str | None = None
    acknowledged_ns: int | None = None
    silenced_until_ns: int | None = None  # the daemon clears it when the time has come
    note: str | None = None  # of whoever acknowledged or silenced it

    @property
    def kind(self) -> str:
        return self.finding.kind


class Notice(Struct, frozen=True):
    """An alert that people should now hear of."""

    alert: Alert
    news: News
    assessment: Assessment | None = None  # the evidence


def review(
    structure: Structure, alerts: Sequence[Alert], assessment: Assessment
) -> Iterator[tuple[Alert, News | None]]:
    """The alerts that the assessment changes, each with its news if it has any.

    `alerts` are the open ones and those last seen within a window, oldest first.
    """
    now, window = assessment.time_ns, round(structure.window_s * NS)
    current = {(alert.kind, alert.finding.subject): alert for alert in alerts}
    for finding in _worst(assessment.findings):
        key = (finding.kind, finding.subject)
        alert = current.get(key)
        if alert and alert.closed_ns is not None and not _closed_knowingly(alert, finding):
            alert = None
        if alert is None and finding.subject and finding.kind == "damage":
            unlocated = current.get(("damage", ""))
            if unlocated and unlocated.closed_ns is None:
                alert = current.pop(("damage", ""))
        if alert is None and _is_covered(finding, list(current.values()), range(now - window, now)):
            continue
        alert = alert or Alert(None, structure.name, finding, now, now)
        level = "critical" if alert.finding.level == "critical" else finding.level
        current[key] = replace(alert, finding=replace(finding, level=level), seen_ns=now)

    silent = any(finding.kind == "silence" for finding in assessment.findings)
    for alert in current.values():
        news = None
        if alert.closed_ns is None:
            if alert.seen_ns > now or (silent and alert.kind == "sensor"):
                alert = replace(alert, seen_ns=now)  # a backlog has turned time back, or nothing can be seen
            if alert.kind in SELF_CLEARING and now - alert.seen_ns >= window / 4:
                alert = replace(alert, closed_ns=now, close_reason="cleared by itself")
            elif news := _news(structure, alert, now):
                alert = replace(alert, told=alert.finding, told_ns=now)
                alert = replace(alert, acknowledged_ns=None, silenced_until_ns=None, note=None)
        if alert not in alerts:
            yield alert, news


def is_silent(assessment: Assessment) -> bool:
    """Whether no sensor sends."""
    return any((finding.kind, finding.subject) == ("silence", "") for finding in assessment.findings)


def _worst(findings: Sequence[Finding]) -> list[Finding]:
    """One finding for each kind and subject, the located ones first."""
    by_level = sorted(findings, key=lambda finding: finding.level == "critical")
    worst = {(finding.kind, finding.subject): finding for finding in by_level}
    return sorted(worst.values(), key=lambda finding: not finding.subject)


def _closed_knowingly(alert: Alert, finding: Finding) -> bool:
    """Whether a person closed the alert on this very evidence, and so needs no new one."""
    known = alert.told or alert.finding
    return alert.kind not in SELF_CLEARING and not (_escalated(known, finding) or _grown(known, finding))


def _is_covered(finding: Finding, alerts: Sequence[Alert], lately_ns: range) -> bool:
    """Damage that loses its location for a while is still the damage already reported."""
    return (finding.kind, finding.subject) == ("damage", "") and any(
        alert.kind == "damage"
        and alert.finding.subject
        and alert.seen_ns in lately_ns
        and not _escalated(alert.finding, finding)
        for alert in alerts
    )


def _news(structure: Structure, alert: Alert, now: int) -> News | None:
    finding, window = alert.finding, structure.window_s * NS
    if alert.told is None:
        locatable = bool(structure.watched_zones) and (finding.kind, finding.subject) == ("damage", "")
        wait = locatable and finding.level == "warning" and 0 <= now - alert.opened_ns < window / 16
        return None if wait else "opened"
    if _escalated(alert.told, finding):
        return "worsened"
    if alert.silenced_until_ns is not None:
        return None
    if finding.subject != alert.told.subject:
        return "located"
    # A loss can take a window to show in full, so that is how long to wait for its size.
    return "worsened" if _grown(alert.told, finding) and now - alert.told_ns >= window else None


def _escalated(before: Finding, after: Finding) -> bool:
    return (before.level, after.level) == ("warning", "critical")


def _grown(before: Finding, after: Finding) -> bool:
    known = before.loss or 0.0
    return (after.loss or 0.0) - known >= max(MATERIAL_LOSS, MATERIAL_SHARE * known)
