"""The thread that ends silences, and queues the reminders that are due."""

import time
from functools import partial
from threading import Event

from spanwatch.alerts.reminders import Reminders
from spanwatch.config import Config
from spanwatch.store.disk import Disk
from spanwatch.store.store import Store

ROUND_S = 5.0


def remind(config: Config, store: Store, disk: Disk, stop: Event) -> None:
    reminders = Reminders(config.alerts.repeat_s)
    while not stop.wait(ROUND_S):
        disk.insist(partial(store.alerts.remind, reminders, time.time_ns(), time.monotonic()), stop)
