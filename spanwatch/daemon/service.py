"""The daemon's threads, which meet only in the store: a slow one holds up none of the others."""

import logging
import sqlite3
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from threading import Event
from typing import Self

from msgspec.structs import replace

from spanwatch.config import Config, Structure
from spanwatch.daemon.analysis import Analysis
from spanwatch.daemon.delivery import deliver, notify, publish_states
from spanwatch.daemon.housekeeping import Housekeeping
from spanwatch.daemon.intake import Intake
from spanwatch.daemon.reminders import remind
from spanwatch.daemon.web import Web
from spanwatch.outputs.health import Health
from spanwatch.outputs.heartbeat import exit_when_stalled, heartbeat_url, ping, tell_systemd
from spanwatch.outputs.influx import Influx
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.notify import recipients
from spanwatch.store.clock import RunningClock
from spanwatch.store.database import daemon_lock, is_corruption
from spanwatch.store.disk import Disk
from spanwatch.store.salvage import is_marked_damaged, mark_damaged, salvage
from spanwatch.store.store import Store
from spanwatch.store.subscriptions import recorded_structures
from spanwatch.wording import listed

log = logging.getLogger(__name__)


MOST_REPAIRS = 3  # in one run; more mean that the disk itself is failing


def serve(config: Config, watched: Sequence[Structure], supervised: bool = False) -> None:
    """Run the daemon until it is interrupted. A damaged database is rebuilt, and the daemon goes on."""
    for repairs in count():
        try:
            if is_marked_damaged(config.state_dir):
                salvage(Path(config.state_dir))
            with Daemon(config, watched, supervised) as daemon:
                daemon.stopping.wait()
            return
        except sqlite3.DatabaseError as error:
            if not is_corruption(error) or repairs == MOST_REPAIRS:
                raise
            log.error("the database is damaged (%s); saving what can be read", error)
            mark_damaged(config.state_dir)


class Daemon:
    """Runs inside a `with` block. If a thread fails, all stop, and leaving the block raises its error."""

    def __init__(self, config: Config, watched: Sequence[Structure] = (), supervised: bool = False) -> None:
        """It watches all of the config's structures, unless some are named."""
        self.metrics = Metrics()
        self.stopping = Event()
        self._whole, self._supervised = config, supervised
        self._config = replace(config, structures=tuple(watched) or config.structures)
        self._workers: list[Future[None]] = []

    def __enter__(self) -> Self:
        config, arrived = self._config, Event()
        sys.setswitchinterval(0.0005)  # else each of the intake's socket calls waits 5 ms for the analysis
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

    def __exit__(self, *_: object) -> None:
        self._resources.close()
        for worker in self._workers:
            worker.result()

    def _jobs(self, stack: ExitStack, arrived: Event) -> list[Callable[[Event], None]]:
        config, metrics = self._config, self.metrics
        people, heartbeat = recipients(config.alerts, config.http.page_url), heartbeat_url(config.alerts)
        if not people and not all(structure.simulated for structure in config.structures):
            log.warning("alerts.notify is empty, so nobody will be told of an alert")
        destinations = [Influx(config.influxdb, config.structures, metrics)] if config.influxdb else []
        health = self.health = Health(config.structures, Disk(config.state_dir))
        with Store(config.state_dir) as store:  # it is migrated before the lock is taken
            stack.enter_context(daemon_lock(Path(config.state_dir)))
            clock = RunningClock(store.space.last_stamp_s() or time.time())
            recorded = replace(config, structures=recorded_structures(self._whole, config.structures, store))
            store.route([*(each.address for each in people), *(each.address for each in destinations)])

        def open_store(durable: bool = False) -> Store:
            return stack.enter_context(Store(config.state_dir, durable, clock))

        web = stack.enter_context(Web(config, metrics, health))
        self.subscribed = health.subscribed
        self.url = f"http://{config.http.address[0]}:{web.server_port}/"
        jobs: list[Callable[[Event], None]] = [
            Analysis(config, open_store(), metrics, health, arrived).run,
            Intake(recorded, open_store(durable=True), metrics, health, arrived).run,  # it acknowledges
            Housekeeping(recorded, open_store(), metrics, health, people).run,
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
