"""Ends silences, and repeats the critical alerts that nobody has acknowledged."""

import time
from functools import partial
from threading import Event

from msgspec.structs import replace

from spanwatch.alerts.policy import DAEMON, Alert, Notice
from spanwatch.config import Config
from spanwatch.store.disk import Disk
from spanwatch.store.store import Store

ROUND_S = 5.0


class Reminders:
    """People live by this machine's clock, not the samples'. A restart begins the wait anew."""

    def __init__(self, config: Config, store: Store, disk: Disk) -> None:
        self._store, self._disk, self._repeat_s = store, disk, config.alerts.repeat_s
        self._names = [structure.name for structure in (*config.structures, DAEMON)]
        self._heard: dict[tuple[int | None, int], float] = {}  # when each alert's latest news last went out

    def run(self, stop: Event) -> None:
        while not stop.wait(ROUND_S):
            self._disk.insist(partial(self.round, time.time_ns(), time.monotonic()), stop)

    def round(self, now_ns: int, steady_s: float) -> None:
        heard = {}
        with self._store.transaction():
            for alert in [alert for name in self._names for alert in self._store.open_alerts(name)]:
                if alert.silenced_until_ns is not None and alert.silenced_until_ns <= now_ns:
                    alert = self._store.save_alert(replace(alert, silenced_until_ns=None))
                key = alert.id, alert.told_ns
                heard[key] = self._heard.get(key, steady_s)
                if _is_unanswered(alert) and steady_s - heard[key] >= self._repeat_s:
                    self._store.outbox.put(Notice(alert, "unacknowledged", self._store.evidence(alert)))
                    heard[key] = steady_s
        self._heard = heard


def _is_unanswered(alert: Alert) -> bool:
    handled = alert.acknowledged_ns is not None or alert.silenced_until_ns is not None
    return alert.finding.level == "critical" and not handled
