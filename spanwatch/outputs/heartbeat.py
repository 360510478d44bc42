"""Signs of life, for those who notice when they stop: an outside URL, and systemd."""

import logging
import os
import socket
import time
from contextlib import suppress
from threading import Event

import urllib3
from urllib3.exceptions import HTTPError

from spanwatch.config import Alerts
from spanwatch.credentials import secret
from spanwatch.errors import InputError
from spanwatch.outputs.health import Health
from spanwatch.outputs.metrics import Metrics

log = logging.getLogger(__name__)
logging.getLogger("urllib3").setLevel(logging.ERROR)  # its warnings hold URLs, which hold tokens

PING_S = 60.0
WATCHDOG_S = 5.0
GRACE_S = 300  # for one step of a repair, and for the start that follows it


def heartbeat_url(alerts: Alerts) -> str | None:
    url = secret("HEARTBEAT") or alerts.heartbeat
    if url and not url.startswith(("http://", "https://")):
        raise InputError("alerts.heartbeat or SPANWATCH_HEARTBEAT: not a URL; start it with https://")
    return url


def ping(url: str, health: Health, metrics: Metrics, stop: Event) -> None:
    """All is well while data flows and alerts can reach people."""
    due = 0.0
    while not stop.wait(min(PING_S, 1)):
        if time.monotonic() < due or health.problems() or any(list(health.refusing.values())):
            continue
        due, answer = time.monotonic() + PING_S, "nothing"
        with suppress(HTTPError):
            response = urllib3.request("GET", url, timeout=10, retries=False, preload_content=False)
            response.close()
            answer = str(response.status)
        if not answer.startswith("2"):
            metrics.trouble(
                metrics.delivery_failures, ("heartbeat",), f"the heartbeat's URL answered {answer}"
            )


def tell_systemd(health: Health, stop: Event) -> None:
    """Ready does not wait for the broker, whose absence the daemon must be running to report."""
    _notify("READY=1")
    while not stop.wait(WATCHDOG_S):
        if not health.stalled():
            _notify(f"WATCHDOG=1\nSTATUS={'; '.join(health.problems()) or 'watching'}")


def tell_systemd_repairing() -> None:
    """A repair may outlast both the time to start and the watchdog's."""
    _notify(f"WATCHDOG=1\nEXTEND_TIMEOUT_USEC={GRACE_S * 10**6}\nSTATUS=repairing the database")


def tell_systemd_waiting() -> None:
    """A restart would bring nothing but another message to everyone."""
    _notify(f"READY=1\nWATCHDOG=1\nEXTEND_TIMEOUT_USEC={GRACE_S * 10**6}\nSTATUS=the store cannot be used")


def tell_systemd_stopping() -> None:
    _notify("STOPPING=1")


def exit_when_stalled(health: Health, stop: Event) -> None:
    """For a supervisor that restarts only a process which has ended. A stalled thread cannot be stopped."""
    while not stop.wait(WATCHDOG_S):
        if stalled := health.stalled():
            log.critical("the %s is stalled, so the daemon ends to be started again", stalled[0])
            os._exit(1)


def _notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            abstract = address.startswith("@")
            sender.sendto(state.encode(), socket.MSG_DONTWAIT, f"\0{address[1:]}" if abstract else address)
