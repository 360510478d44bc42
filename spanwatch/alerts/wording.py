"""Verdicts and alerts in words, the same in the terminal, on the page and in notifications."""

from spanwatch.alerts.policy import DISK, Alert
from spanwatch.monitor.assessment import Advice, Assessment, Finding, Loss
from spanwatch.wording import clock_time, percent

HEADLINES = {
    "damage": "damage",
    "stiffness": "change of stiffness",
    "event": "strong event",
    "sensor": "sensor fault",
    "silence": "not being watched",
}


def interval(loss: Loss) -> str:
    return f"{100 * loss.low:z.1f} to {percent(loss.high)}"


def headline(finding: Finding) -> str:
    if (finding.kind, finding.subject) == ("silence", DISK):
        return "out of disk space"
    place = f" at {finding.subject}" if finding.subject and finding.kind != "silence" else ""
    return HEADLINES[finding.kind] + place


def advice(advice: Advice) -> str:
    caveat = ", uncertain" if advice.uncertain else ""
    return (
        f"classifier's advice: {advice.condition} ({percent(advice.probabilities[advice.condition])}{caveat})"
    )


def verdict(assessment: Assessment) -> str:
    """The assessment on one line."""
    parts = [assessment.state + (f" ({assessment.reason})" if assessment.reason else "")]
    parts += [f"{zone} {percent(loss.loss)} ({interval(loss)})" for zone, loss in assessment.zones.items()]
    if assessment.location_m is not None:
        parts.append(f"likeliest at {assessment.location_m:.1f} m")
    if assessment.advice:
        parts.append(advice(assessment.advice))
    if assessment.modes and not assessment.zones:
        parts.append(", ".join(f"{mode.frequency_hz:.3f}" for mode in assessment.modes.values()) + " Hz")
    parts += [f"sensor {fault.sensor}: {fault.kind}" for fault in assessment.faults]
    return "; ".join(parts)


def handling(alert: Alert) -> list[str]:
    """What people have done about it."""
    if alert.closed_ns is not None:
        return [f"closed {clock_time(alert.closed_ns)}: {alert.close_reason}"]
    times = {"acknowledged": alert.acknowledged_ns, "silenced until": alert.silenced_until_ns}
    done = [f"{what} {clock_time(time_ns)}" for what, time_ns in times.items() if time_ns is not None]
    return [", ".join(done) + (f": {alert.note}" if alert.note else "")] if done else []


def alert_text(alert: Alert) -> str:
    finding = alert.finding
    text = f"alert {alert.id}, {finding.level}, opened {clock_time(alert.opened_ns)}: "
    text += f"{alert.structure}, {headline(finding)}"
    return "\n    ".join([text, finding.summary, *handling(alert)])
