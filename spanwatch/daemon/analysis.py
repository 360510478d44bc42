"""Follows the journal and gives each reading to its structure's watch."""

import gc
import time
from collections.abc import Iterable
from itertools import cycle, islice, takewhile
from threading import Event

from threadpoolctl import threadpool_limits

from spanwatch.alerts.alert import Notice
from spanwatch.config import Config
from spanwatch.daemon.watch import Watch
from spanwatch.outputs.health import Health
from spanwatch.outputs.metrics import Metrics
from spanwatch.store.store import Store

BATCH = 100  # rows of the journal
MOST_CHORES = 100  # structures that are looked after in one round; a fleet takes turns
YOUNG_OBJECTS = 100_000  # before a collection; most readings are gone by then, and are never visited
CHORES_S = 1.0


class Analysis:
    def __init__(
        self, config: Config, store: Store, metrics: Metrics, health: Health, arrived: Event
    ) -> None:
        self._store, self._metrics, self._health, self._arrived = store, metrics, health, arrived
        self._watches = {s.name: Watch(config, s, store, metrics, health) for s in config.structures}
        self._due = dict(self._watches)  # for a turn, in order
        self._rota = cycle(self._watches.items())
        self._position, self._chores_s = store.journal.last_id(), 0.0

    def run(self, stop: Event) -> None:
        threadpool_limits(1)  # the matrices are small, and more threads would only spin
        self.resume(stop)
        gc.set_threshold(YOUNG_OBJECTS)
        gc.freeze()  # else each full collection visits every model and module, and holds up the verdicts
        while not stop.is_set():
            self._arrived.clear()
            if not self.turn(stop):
                self._arrived.wait(CHORES_S)
        for watch in self._watches.values():
            self._health.disk.insist(watch.checkpoint, stop)

    def resume(self, stop: Event) -> None:
        for watch in takewhile(lambda _: not stop.is_set(), self._watches.values()):
            for entry in takewhile(lambda _: not stop.is_set(), watch.resume(self._position)):
                self._health.pulse("analysis")
                watch.observe(entry)

    def turn(self, stop: Event) -> bool:
        """Observe what has arrived, and do some of the work that is due. Returns whether more is."""
        self._health.pulse("analysis")
        now_s, journal = self._store.clock(), self._store.journal
        entries = journal.after(self._position, BATCH)
        for entry in entries:
            self._position = entry.id
            if watch := self._watches.get(entry.structure):
                watch.observe(entry)
                self._due[entry.structure] = watch
        backlog = max(journal.last_id() - self._position, 0)
        self._metrics.journal_backlog.set(backlog)
        if now_s >= self._chores_s + CHORES_S * (1 + bool(backlog)):  # verdicts come first
            self._chores_s = now_s
            self._chores()
        self._work(entries[-1].received_s if entries and backlog else now_s, stop)
        return bool(backlog or self._due)

    def _work(self, now_s: float, stop: Event) -> None:
        """Each structure that is due has one turn, so that a long replay holds up no other."""
        until_s, worked = time.monotonic() + CHORES_S, []
        while self._due and time.monotonic() < until_s:
            worked.append(name := next(iter(self._due)))
            self._due.pop(name).work(now_s)
        self._due |= {name: self._watches[name] for name in worked if self._watches[name].is_behind}
        self._record([self._watches[name] for name in worked], stop)

    def _record(self, watches: Iterable[Watch], stop: Event) -> None:
        """The new verdicts of all structures share a transaction."""

        def write() -> list[tuple[Watch, list[Notice]]]:
            with self._store.transaction():
                return [(watch, watch.write()) for watch in waiting]

        if waiting := [watch for watch in watches if watch.unrecorded]:
            for watch, notices in self._health.disk.insist(write, stop):
                watch.announce(notices)

    def _chores(self) -> None:
        for name, watch in islice(self._rota, min(len(self._watches), MOST_CHORES)):
            if watch.reload() or not self._health.disk.blocked:  # else the structure would only seem silent
                self._due[name] = watch
                self._health.pulse("analysis")
