"""Notifications, through Apprise."""

import logging
from collections.abc import Sequence

from apprise import Apprise, NotifyFormat, NotifyType

from spanwatch.alerts.notification import notification
from spanwatch.alerts.policy import DAEMON, Notice
from spanwatch.config import Alerts, Route
from spanwatch.credentials import secret
from spanwatch.errors import InputError
from spanwatch.monitor.assessment import Level
from spanwatch.outputs.delivery import Undelivered
from spanwatch.store.outbox import Item

logging.getLogger("apprise").disabled = True  # it would log URLs, which hold tokens

TYPES = {"warning": NotifyType.WARNING, "critical": NotifyType.FAILURE}


class Recipient:
    """Named by its place in the list, so that what waits for a mistyped URL goes to the mended one."""

    kinds: tuple[type[Item], ...] = (Notice,)
    batch = 1

    def __init__(self, name: str, url: str, route: Route, page_url: str | None) -> None:
        self.name, self._route, self._page_url = name, route, page_url
        self._apprise = Apprise()
        if not self._apprise.add(url):
            raise InputError(f"{name}: Apprise does not understand this URL; try it with `apprise --dry-run`")

    def hears(self, structure_name: str, level: Level) -> bool:
        """Trouble with the daemon itself concerns every structure."""
        names = self._route.structures
        concerned = not names or structure_name in (*names, DAEMON.name)
        return concerned and level in ("critical", self._route.level)

    def send(self, items: Sequence[Item]) -> None:
        for notice in items:
            assert isinstance(notice, Notice)
            alert, level = notice.alert, notice.alert.finding.level
            if self.hears(alert.structure, level):
                self._notify(f"alert {alert.id}", *notification(notice, self._page_url), TYPES[level])

    def test(self) -> None:
        body = f"A test from `spanwatch check`, to {self.name}. It is no alert.\nStatus: {self._page_url}"
        self._notify("the test", "Spanwatch: test", body, NotifyType.INFO)

    def _notify(self, what: str, title: str, body: str, kind: NotifyType) -> None:
        if not self._apprise.notify(body, title, kind, NotifyFormat.TEXT):
            raise Undelivered(f"{what} was not accepted")


def recipients(alerts: Alerts, page_url: str | None = None) -> list[Recipient]:
    def listed(route: Route, key: str, variable: str) -> list[Recipient]:
        lists = {key: route.notify, f"SPANWATCH_{variable}": (secret(variable) or "").split()}
        return [
            Recipient(f"{name}[{i}]", url, route, page_url)
            for name, urls in lists.items()
            for i, url in enumerate(urls)
        ]

    found = listed(Route("all", alerts.notify), "alerts.notify", "NOTIFY")
    for route in alerts.routes:
        key, variable = f"alerts.routes.{route.name}", f"{route.name.upper()}_NOTIFY"
        if not (own := listed(route, key, variable)):
            raise InputError(f"{key}: has no recipient; add notify, or set SPANWATCH_{variable}")
        found += own
    return found
