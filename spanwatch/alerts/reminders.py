"""When a critical alert that nobody has answered is repeated."""

from collections.abc import Iterable

from spanwatch.alerts.alert import Alert


class Reminders:
    """People live by this machine's clock, not the samples'. A restart begins the wait anew."""

    def __init__(self, repeat_s: float) -> None:
        self._repeat_s = repeat_s
        self._heard_s: dict[tuple[int | None, int], float] = {}  # when each alert's latest news last went out

    def due(self, open_alerts: Iterable[Alert], steady_s: float) -> list[Alert]:
        """Those to repeat now. `steady_s` is the time on a clock that is never set."""
        heard_s, due = {}, []
        for alert in open_alerts:
            key = alert.id, alert.told_ns
            heard_s[key] = self._heard_s.get(key, steady_s)
            if _is_unanswered(alert) and steady_s - heard_s[key] >= self._repeat_s:
                heard_s[key] = steady_s
                due.append(alert)
        self._heard_s = heard_s
        return due


def _is_unanswered(alert: Alert) -> bool:
    handled = alert.acknowledged_ns is not None or alert.silenced_until_ns is not None
    return alert.finding.level == "critical" and not handled
