"""Whether the daemon does its job, for /healthz, the heartbeat and systemd."""

import time
from collections.abc import Iterable
from threading import Event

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
        self.unreachable: set[str] = set()  # destinations whose last delivery failed

    def pulse(self, thread: str) -> None:
        self.pulses[thread] = time.monotonic()

    def stalled(self) -> list[str]:
        """The threads that a restart might free. One that waits for room on the disk is not among them."""
        late = [name for name, at in self.pulses.items() if time.monotonic() - at > STALL_S]
        return [] if self.disk.blocked else late

    def silent(self) -> list[str]:
        return [name for name, at in self.heard.items() if time.monotonic() - at > FLOW_S]

    def problems(self) -> list[str]:
        """What keeps all data from flowing. One silent structure among several has its own alert."""
        problems = [f"the {name} is stalled" for name in self.stalled()]
        if not self.subscribed.is_set():
            problems.append("not subscribed at the broker")
        if self.disk.blocked:
            problems.append("the disk takes no writes")
        if len(self.silent()) == len(self.heard):
            problems.append("no samples are analysed")
        return problems
