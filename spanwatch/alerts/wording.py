"""Verdicts and alerts in words, the same in the terminal, on the page and in notifications."""

from collections.abc import Iterable

from spanwatch.alerts.alert import Alert, Step
from spanwatch.finding import Cause, Finding
from spanwatch.monitor.assessment import Advice, Assessment, Loss
from spanwatch.wording import clock_time, kilonewtons, listed, percent

HEADLINES = {
    Cause.DAMAGE: "damage",
    Cause.SUPPORT_DAMAGE: "damage",
    Cause.UNIFORM_LOSS: "change of stiffness",
    Cause.ADDED_MASS: "added mass",
    Cause.STIFFENING: "stiffening",
    Cause.UNEXPLAINED: "unexplained change",
    Cause.STRONG_MOTION: "strong event",
    Cause.AFTER_MOTION: "before and after a strong event",
    Cause.VIBRATION: "vibration beyond its limit",
    Cause.CABLE_FORCE: "change of force",
    Cause.CABLE_UNMEASURED: "a cable is not being watched",
    Cause.MOVEMENT: "movement",
    Cause.SEIZED: "no thermal movement",
    Cause.BEYOND_LIMIT: "a limit is passed",
    Cause.SENSOR_FAULT: "sensor fault",
    Cause.SENSOR_DEAD: "sensor fault",
    Cause.SENSOR_RENAMED: "new name",
    Cause.SENSORS_CHANGED: "a change of sensors",
    Cause.NO_DATA: "not being watched",
    Cause.MODES_LOST: "not being watched",
    Cause.NO_VERDICT: "no verdict",
    Cause.SPARE_IN_USE: "a spare copy is in use",
    Cause.ONLY_IN_MEMORY: "a file and its spare are lost",
    Cause.MODEL_UNUSABLE: "the model cannot be used",
    Cause.BASELINE_UNUSABLE: "the baseline cannot be used",
    Cause.ANALYSIS_FAILED: "not being watched",
    Cause.SAMPLES_LOST: "samples lost",
    Cause.DISK_FULL: "out of disk space",
    Cause.RETENTION_SHORT: "samples are not kept for long",
    Cause.STORE_DAMAGED: "the database was damaged",
    Cause.STORE_OUTAGE: "an outage of the store",
    Cause.STRUCTURE_REMOVED: "a structure is no longer watched",
    Cause.NOT_ANALYSED: "not being watched",
    Cause.RECIPIENT_FAILING: "a recipient is failing",
    Cause.RECIPIENT_REMOVED: "notifications were never delivered",
    Cause.INFLUXDB_FAILING: "InfluxDB is behind",
    Cause.POINTS_LOST: "results are missing from InfluxDB",
}


def interval(loss: Loss) -> str:
    return f"{100 * loss.low:z.1f} to {percent(loss.high)}"


def headline(finding: Finding) -> str:
    has_place = finding.subject and finding.kind in ("damage", "cable", "movement", "sensor")
    return HEADLINES[finding.cause] + (f" at {finding.subject}" if has_place else "")


def advice(advice: Advice) -> str:
    caveat = ", uncertain" if advice.uncertain else ""
    return (
        f"classifier's advice: {advice.condition} ({percent(advice.probabilities[advice.condition])}{caveat})"
    )


def verdict(assessment: Assessment) -> str:
    """The assessment on one line."""
    parts = [assessment.state + (f" ({assessment.reason})" if assessment.reason else "")]
    parts += [f"{zone} {percent(loss.loss)} ({interval(loss)})" for zone, loss in assessment.zones.items()]
    if assessment.sized_by == "scan":
        parts.append("sized by the scan")
    if assessment.location_m is not None:
        parts.append(f"likeliest at {assessment.location_m:.1f} m")
    if assessment.advice:
        parts.append(advice(assessment.advice))
    if assessment.modes and not assessment.zones:
        parts.append(", ".join(f"{mode.frequency_hz:.3f}" for mode in assessment.modes.values()) + " Hz")
    if levels := assessment.levels:
        loudest = max(levels, key=lambda sensor: levels[sensor].peak_m_s2)
        parts.append(f"peak {levels[loudest].peak_m_s2:.3g} m/s² at {loudest}")
    parts += [
        f"{name} {kilonewtons(each.force_kn, each.low, each.high)}"
        for name, each in assessment.cables.items()
    ]
    parts += [f"{name} reads {each.value:.4g}" for name, each in assessment.slow.items()]
    parts += [f"sensor {fault.sensor}: {fault.kind}" for fault in assessment.faults]
    return "; ".join(parts)


def handling(alert: Alert) -> list[str]:
    """What people have done about it."""
    if alert.closed_ns is not None:
        return [f"closed {clock_time(alert.closed_ns)}: {alert.close_reason}"]
    times = {"acknowledged": alert.acknowledged_ns, "silenced until": alert.silenced_until_ns}
    done = [f"{what} {clock_time(time_ns)}" for what, time_ns in times.items() if time_ns is not None]
    by = f" by {alert.handled_by}" if alert.handled_by else ""
    return [", ".join(done) + by + (f": {alert.note}" if alert.note else "")] if done else []


def alert_text(alert: Alert) -> str:
    finding = alert.finding
    text = f"alert {alert.id}, {finding.level}, opened {clock_time(alert.opened_ns)}: "
    text += f"{alert.label}, {headline(finding)}"
    return "\n    ".join([text, finding.summary, *handling(alert)])


def step_text(step: Step) -> str:
    """One line of an alert's history."""
    alert, by = step.alert, f" by {step.by}" if step.by else ""
    if step.action == "silenced":
        what = (
            f"silenced until {clock_time(alert.silenced_until_ns)}"
            if alert.silenced_until_ns
            else "silence ended"
        )
    else:
        what = step.action
    why = (
        step.reason
        if step.action in ("acknowledged", "silenced", "closed")
        else f"{alert.finding.level}, {alert.finding.summary}"
    )
    return f"{clock_time(step.time_ns)}: {what}{by}" + (f": {why}" if why else "")


def alert_numbers(alerts: Iterable[Alert]) -> str:
    numbers = [str(number) for number in dict.fromkeys(alert.id for alert in alerts)]
    return f"alert{'s' * (len(numbers) > 1)} {listed(numbers)}"
