"""Follows the journal and gives each reading to its structure's watch."""

import gc
import time
from collections.abc import Iterable
from itertools import islice, takewhile
from threading import Event

from threadpoolctl import threadpool_limits

from spanwatch.alerts.alert import Notice
from spanwatch.config import Config
from spanwatch.daemon.watch import Watch
from spanwatch.outputs.health import Health
from spanwatch.outputs.metrics import Metrics
from spanwatch.store.journal import Entry
from spanwatch.store.store import Store

BATCH = 100
CHORES_S = 1.0
SETTLING_S = 5.0  # for the broker to start on what it kept


class Analysis:
    def __init__(
        self, config: Config, store: Store, metrics: Metrics, health: Health, arrived: Event
    ) -> None:
        self._store, self._metrics, self._health, self._arrived = store, metrics, health, arrived
        self._watches = {s.name: Watch(config, s, store, metrics, health) for s in config.structures}
        self._position = store.journal.last_id()

    def run(self, stop: Event) -> None:
        threadpool_limits(1)  # the matrices are small, and more threads would only spin
        for watch in takewhile(lambda _: not stop.is_set(), self._watches.values()):
            self._health.pulse("analysis")
            missed = watch.resume(self._position)
            while not stop.is_set() and (entries := list(islice(missed, BATCH))):
                self._feed(entries, stop)
        if stop.is_set():
            return
        gc.freeze()  # else each full collection visits every model and module, and holds up the verdicts
        chores_due = 0.0
        while not stop.is_set():
            self._arrived.clear()
            entries = self._store.journal.after(self._position, BATCH)
            self._feed(entries, stop)
            self._position = entries[-1].id if entries else self._position
            backlog = max(self._store.journal.last_id() - self._position, 0)
            self._metrics.journal_backlog.set(backlog)
            if time.monotonic() >= chores_due + (CHORES_S if backlog else 0):  # verdicts come first
                self._chores(backlog, stop)
                chores_due = time.monotonic() + CHORES_S
            if not backlog:
                self._arrived.wait(CHORES_S)
        for watch in self._watches.values():
            self._health.disk.insist(watch.checkpoint, stop)

    def _feed(self, entries: Iterable[Entry], stop: Event) -> None:
        self._health.pulse("analysis")
        for entry in entries:
            if watch := self._watches.get(entry.structure):
                watch.feed(entry)
        self._record(stop)

    def _record(self, stop: Event) -> None:
        """The new verdicts of all structures share a transaction."""

        def write() -> list[tuple[Watch, list[Notice]]]:
            with self._store.transaction():
                return [(watch, watch.write()) for watch in waiting]

        if waiting := [watch for watch in self._watches.values() if watch.unrecorded]:
            for watch, notices in self._health.disk.insist(write, stop):
                watch.announce(notices)

    def _chores(self, backlog: int, stop: Event) -> None:
        health = self._health
        listening = health.subscribed.is_set() and time.monotonic() - health.subscribed_at > SETTLING_S
        for watch in self._watches.values():
            if backlog < BATCH and not health.disk.blocked:  # else a structure would only seem silent
                watch.tick(listening)
            if watch.reload():
                health.pulse("analysis")
        self._record(stop)
