"""Whether the daemon does its job, for /healthz, the heartbeat and systemd."""

import time
from collections.abc import Iterable
from threading import Event

from spanwatch.monitor.assessment import Finding
from spanwatch.store.disk import Disk

FLOW_S = 300.0  # without new samples
STALL_S = 120.0  # without a turn of a thread's loop


class Health:
    """Each thread writes what it knows."""

    def __init__(self, structures: Iterable[str], disk: Disk) -> None:
        self.disk, self.subscribed = disk, Event()
        self.subscribed_at = time.monotonic()
        self.heard = dict.fromkeys(structures, time.monotonic())  # when each stream's time last moved
        self.pulses = dict.fromkeys(("intake", "analysis"), time.monotonic())
        self.unwatched: set[str] = set()  # structures whose baseline is lost or refused
        self.refusing: dict[str, bool] = {}  # by recipient, whether a notice that it has refused still waits
        self.failing: dict[str, Finding | None] = {}  # by recipient, set once that has lasted

    def pulse(self, thread: str) -> None:
        self.pulses[thread] = time.monotonic()

    def stalled(self) -> list[str]:
        """The threads that a restart might free. One that waits for room on the disk is not among them."""
        late = [name for name, at in self.pulses.items() if time.monotonic() - at > STALL_S]
        return [] if self.disk.blocked else late

    def silent(self) -> list[str]:
        return [name for name, at in self.heard.items() if time.monotonic() - at > FLOW_S]

    def failing_recipients(self) -> list[Finding]:
        return [finding for finding in list(self.failing.values()) if finding]

    def problems(self) -> list[str]:
        """What keeps the daemon from its job. One structure in trouble among several has its own alert."""
        problems = [f"the {name} is stalled" for name in self.stalled()]
        if not self.subscribed.is_set():
            problems.append("not subscribed at the broker")
        if self.disk.blocked:
            problems.append("the disk takes no writes")
        if len(silent := self.silent()) == len(self.heard):
            problems.append("no samples are analysed")
        elif self.unwatched.union(silent) == set(self.heard):
            problems.append("no baseline can be used")
        return problems + [f"notifications do not reach {each.subject}" for each in self.failing_recipients()]
