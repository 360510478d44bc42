"""Notifications, through Apprise."""

import logging
from collections.abc import Sequence

from apprise import Apprise, NotifyFormat, NotifyType

from spanwatch.config import Alerts
from spanwatch.credentials import secret
from spanwatch.daemon.delivery import Undelivered
from spanwatch.errors import InputError
from spanwatch.monitor.alerts import Notice
from spanwatch.report.wording import notification
from spanwatch.store.outbox import Item

logging.getLogger("apprise").disabled = True  # it would log URLs, which hold tokens


class Recipient:
    """Named by its place in the list, so that what waits for a mistyped URL goes to the mended one."""

    kinds: tuple[type[Item], ...] = (Notice,)
    batch = 1

    def __init__(self, name: str, url: str) -> None:
        self.name = name
        self._apprise = Apprise()
        if not self._apprise.add(url):
            raise InputError(f"{name}: Apprise does not understand this URL; try it with `apprise --dry-run`")

    def send(self, items: Sequence[Item]) -> None:
        for notice in items:
            assert isinstance(notice, Notice)
            title, body = notification(notice)
            level = NotifyType.FAILURE if notice.alert.finding.level == "critical" else NotifyType.WARNING
            if not self._apprise.notify(body, title, level, NotifyFormat.TEXT):
                raise Undelivered(f"alert {notice.alert.id} was not accepted")


def recipients(alerts: Alerts) -> list[Recipient]:
    lists = {"alerts.notify": alerts.notify, "SPANWATCH_NOTIFY": (secret("NOTIFY") or "").split()}
    return [Recipient(f"{key}[{i}]", url) for key, urls in lists.items() for i, url in enumerate(urls)]
