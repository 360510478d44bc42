"""The daemon's threads, which meet only in the store: a slow one holds up none of the others."""

import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Event
from typing import Self

from msgspec.structs import replace

from spanwatch.alerts.links import Links
from spanwatch.commissioning.custody import abandoned
from spanwatch.config import Config, Structure
from spanwatch.daemon.analysis import Analysis
from spanwatch.daemon.delivery import deliver, notify, publish_states
from spanwatch.daemon.housekeeping import Housekeeping
from spanwatch.daemon.intake import Intake
from spanwatch.daemon.reminders import remind
from spanwatch.daemon.web import Web
from spanwatch.finding import Cause, Finding
from spanwatch.outputs.health import Health
from spanwatch.outputs.heartbeat import (
    exit_when_stalled,
    heartbeat_url,
    ping,
    tell_systemd,
    tell_systemd_repairing,
    tell_systemd_stopping,
    tell_systemd_waiting,
)
from spanwatch.outputs.influx import Influx
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.notify import recipients
from spanwatch.outputs.outage import Outage
from spanwatch.store.clock import RunningClock
from spanwatch.store.database import Database, daemon_lock, is_corruption, watch_files
from spanwatch.store.disk import Disk, is_unusable
from spanwatch.store.salvage import is_marked_damaged, mark_damaged, put_back, salvage
from spanwatch.store.store import Store
from spanwatch.store.subscriptions import recorded_structures
from spanwatch.wording import listed

log = logging.getLogger(__name__)


MOST_REPAIRS = 3  # in one run; more mean that the disk itself is failing
RETRY_S = 10.0  # for a store that cannot be used
SETTLING_S = 60.0  # for which it must then work, lest one that fails after each start is told of each time
GUARD_S = 0.5  # between looks at the database's files


def serve(config: Config, watched: Sequence[Structure], supervised: bool = False) -> None:
    """Run the daemon until it is interrupted.

    A store that cannot be used is waited for. To exit would be to forget, on each restart, who has been told.
    """
    outage, logged = Outage(recipients(config.alerts, Links(config.http.page_url))), None
    try:
        while True:
            try:
                return _serve_and_repair(config, watched, supervised, outage)
            except (OSError, sqlite3.OperationalError) as error:
                if not is_unusable(error, Path(config.state_dir)):
                    raise
                summary = f"nothing is watched, since the store in {config.state_dir} cannot be used: {error}"
            if summary != logged or not outage.is_on:
                log.error("%s; trying again every %.0f s", logged := summary, RETRY_S)
            tell_systemd_waiting()
            outage.tell(Finding(Cause.STORE_OUTAGE, "store", "critical", summary), SETTLING_S)
            time.sleep(RETRY_S)
    finally:
        tell_systemd_stopping()


def _serve_and_repair(config: Config, watched: Sequence[Structure], supervised: bool, outage: Outage) -> None:
    """A damaged or deleted database is rebuilt, and the daemon goes on."""
    repairs, is_damaged = 0, False
    while True:
        try:
            if is_damaged or is_marked_damaged(config.state_dir):  # the disk may have refused the mark
                salvage(Path(config.state_dir), tell_systemd_repairing)
                is_damaged = False
            with Daemon(config, watched, supervised, outage) as daemon:
                daemon.stopping.wait()
            if not daemon.was_displaced:
                return
        except sqlite3.DatabaseError as error:
            if not is_corruption(error) or repairs == MOST_REPAIRS:
                raise
            log.error("the database is damaged (%s); saving what can be read", error)
            mark_damaged(config.state_dir)
            repairs, is_damaged = repairs + 1, True


class Daemon:
    """Runs inside a `with` block. If a thread fails, all stop, and leaving the block raises its error.

    They also stop if the database's files are deleted or replaced, and leaving the block puts it back.
    """

    def __init__(
        self,
        config: Config,
        watched: Sequence[Structure] = (),
        supervised: bool = False,
        outage: Outage | None = None,
    ) -> None:
        """It watches all of the config's structures, unless some are named."""
        self.metrics = Metrics()
        self.stopping = Event()
        self.was_displaced = False
        self._outage = outage
        self._whole, self._supervised = config, supervised
        self._config = replace(config, structures=tuple(watched) or config.structures)
        self._workers: list[Future[None]] = []

    def __enter__(self) -> Self:
        config, arrived = self._config, Event()
        with ExitStack() as stack:
            jobs = self._jobs(stack, arrived)
            pool = stack.enter_context(ThreadPoolExecutor(len(jobs)))
            stack.callback(arrived.set)
            stack.callback(self.stopping.set)
            for job in jobs:
                self._workers.append(pool.submit(job, self.stopping))
                self._workers[-1].add_done_callback(lambda _: self.stopping.set())
            self._resources = stack.pop_all()
        log.info("watching %s; status at %s", listed([each.name for each in config.structures]), self.url)
        return self

    def __exit__(self, interruption: type[BaseException] | None, *_: object) -> None:
        self._resources.close()
        if not (interruption or self.was_displaced):  # either explains a write that was given up
            for worker in self._workers:
                worker.result()

    def _put_back_if_displaced(self, db: Database, is_in_place: Callable[[], bool]) -> None:
        if not is_in_place():
            log.error("%s was deleted or replaced; putting it back", db.path)
            self.was_displaced = True
            put_back(db, tell_systemd_repairing)

    def _jobs(self, stack: ExitStack, arrived: Event) -> list[Callable[[Event], None]]:
        config, metrics = self._config, self.metrics
        heartbeat = heartbeat_url(config.alerts)
        destinations = [Influx(config.influxdb, config.structures, metrics)] if config.influxdb else []
        health = self.health = Health(config.structures, Disk(config.state_dir))
        store = stack.enter_context(Store(config.state_dir))  # it is migrated before the lock is taken
        stack.enter_context(daemon_lock(Path(config.state_dir)))
        links = self.links = Links.of(config)
        people = recipients(config.alerts, links)
        if not people and not all(structure.simulated for structure in config.structures):
            log.warning("alerts.notify is empty, so nobody will be told of an alert")
        is_in_place = watch_files(store.db.path)
        stack.callback(self._put_back_if_displaced, store.db, is_in_place)
        clock = RunningClock(store.space.last_stamp_s() or time.time())
        recorded = replace(config, structures=recorded_structures(self._whole, config.structures, store))
        store.route([*(each.address for each in people), *(each.address for each in destinations)])
        outage, news = self._outage or Outage(people), abandoned(self._whole, store)

        def open_store(durable: bool = False) -> Store:
            return stack.enter_context(Store(config.state_dir, durable, clock))

        web = stack.enter_context(Web(config, metrics, health, is_in_place, links))
        self.subscribed = health.subscribed
        self.url = f"http://{config.http.address[0]}:{web.server_port}/"
        jobs: list[Callable[[Event], None]] = [
            Analysis(config, open_store(), metrics, health, arrived).run,
            Intake(recorded, open_store(durable=True), metrics, health, arrived).run,  # it acknowledges
            Housekeeping(recorded, open_store(), metrics, health, outage, news).run,
            partial(_guard, is_in_place),
            partial(remind, config, open_store(), health.disk),
            web.run,
            partial(tell_systemd, health),
            *(partial(deliver, each, open_store().outbox, metrics, health) for each in destinations),
            *(partial(notify, each, open_store(), metrics, health) for each in people),
        ]
        if config.mqtt.publish_state:
            jobs.append(partial(publish_states, config, open_store(), health.subscribed))
        if heartbeat:
            jobs.append(partial(ping, heartbeat, health, metrics))
        if self._supervised:
            jobs.append(partial(exit_when_stalled, health))
        return jobs


def _guard(is_in_place: Callable[[], bool], stop: Event) -> None:
    """Ends, and so stops the others, once they would write to a file that nobody can find."""
    while is_in_place() and not stop.wait(GUARD_S):
        pass
