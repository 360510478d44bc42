"""Follows the journal and gives each reading to its structure's watch."""

import time
from threading import Event

from threadpoolctl import threadpool_limits

from spanwatch.config import Config
from spanwatch.daemon.metrics import Metrics
from spanwatch.daemon.watch import Watch
from spanwatch.store.store import Store

BATCH = 200
CHORES_S = 1.0


class Analysis:
    def __init__(self, config: Config, store: Store, metrics: Metrics, arrived: Event) -> None:
        self._retention, self._store, self._metrics, self._arrived = config.retention, store, metrics, arrived
        self._watches = {s.name: Watch(config, s, store, metrics) for s in config.structures}
        refusals = [watch.refusal for watch in self._watches.values() if watch.refusal]
        if len(refusals) == len(self._watches):  # else the others are worth running, and an alert tells of it
            raise refusals[0]
        self._position = store.journal.last_id()

    def run(self, stop: Event) -> None:
        threadpool_limits(1)  # the matrices are small, and more threads would only spin
        for watch in self._watches.values():
            for entry in watch.missed(self._position):
                if stop.is_set():
                    return
                watch.feed(entry)
        chores_due = 0.0
        while not stop.is_set():
            self._arrived.clear()
            self._follow(stop)
            backlog = max(self._store.journal.last_id() - self._position, 0)
            self._metrics.journal_backlog.set(backlog)
            if time.monotonic() >= chores_due:
                self._chores(caught_up=backlog < BATCH)
                chores_due = time.monotonic() + CHORES_S
            if not backlog:
                self._arrived.wait(CHORES_S)

    def _follow(self, stop: Event) -> None:
        for entry in self._store.journal.after(self._position, BATCH):
            if stop.is_set():
                return
            if watch := self._watches.get(entry.structure):
                watch.feed(entry)
            self._position = entry.id

    def _chores(self, caught_up: bool) -> None:
        for watch in self._watches.values():
            if caught_up:  # behind a backlog, a structure would only seem silent
                watch.tick()
            if watch.reload():
                threadpool_limits(1)  # a first model brings torch's threads
        for table, count in self._store.expire(self._retention, time.time()).items():
            self._metrics.expired.labels(table).inc(count)
