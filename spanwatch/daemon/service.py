"""The daemon's threads, which meet only in the store: a slow one holds up none of the others."""

import fcntl
import logging
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Event
from typing import Self

from spanwatch.config import Config
from spanwatch.daemon.analysis import Analysis
from spanwatch.daemon.housekeeping import Housekeeping
from spanwatch.daemon.intake import Intake
from spanwatch.daemon.reminders import Reminders
from spanwatch.daemon.web import Web
from spanwatch.outputs.delivery import Destination, deliver
from spanwatch.outputs.health import Health
from spanwatch.outputs.heartbeat import heartbeat_url, ping, tell_systemd
from spanwatch.outputs.influx import Influx
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.notify import recipients
from spanwatch.outputs.states import publish_states
from spanwatch.store.disk import Disk
from spanwatch.store.store import Store

log = logging.getLogger(__name__)


class Daemon:
    """Runs inside a `with` block. If a thread fails, all stop, and leaving the block raises its error."""

    def __init__(self, config: Config) -> None:
        self.metrics = Metrics()
        self.stopping = Event()
        self._config = config
        self._workers: list[Future[None]] = []

    def __enter__(self) -> Self:
        config, metrics, arrived = self._config, self.metrics, Event()
        people, heartbeat = recipients(config.alerts, config.http.page_url), heartbeat_url(config.alerts)
        if not people and not all(structure.simulated for structure in config.structures):
            log.warning("alerts.notify is empty, so nobody will be told of an alert")
        destinations: list[Destination] = [*people]
        if config.influxdb:
            destinations.append(Influx(config.influxdb, config.structures, metrics))
        health = Health((structure.name for structure in config.structures), Disk(config.state_dir))
        sys.setswitchinterval(0.0005)  # else each of the intake's socket calls waits 5 ms for the analysis
        with ExitStack() as stack:

            def open_store(durable: bool = False) -> Store:
                return stack.enter_context(Store(config.state_dir, durable))

            _lock(Path(config.state_dir), stack)
            store = open_store(durable=True)  # what it commits is acknowledged
            store.outbox.route({destination.name: destination.kinds for destination in destinations})
            web = stack.enter_context(Web(config, metrics, health))
            self.subscribed = health.subscribed
            self.url = f"http://{config.http.address[0]}:{web.server_port}/"

            jobs: list[Callable[[Event], None]] = [
                Analysis(config, open_store(), metrics, health, arrived).run,
                Intake(config, store, metrics, health, arrived).run,
                Housekeeping(config, open_store(), metrics, health.disk, people).run,
                Reminders(config, open_store(), health.disk).run,
                web.run,
                partial(tell_systemd, health),
                *(partial(deliver, each, open_store().outbox, metrics, health) for each in destinations),
            ]
            if config.mqtt.publish_state:
                jobs.append(partial(publish_states, config, open_store(), health.subscribed))
            if heartbeat:
                jobs.append(partial(ping, heartbeat, health, [each.name for each in people], metrics))
            pool = stack.enter_context(ThreadPoolExecutor(len(jobs)))
            stack.callback(arrived.set)
            stack.callback(self.stopping.set)
            for job in jobs:
                self._workers.append(pool.submit(job, self.stopping))
                self._workers[-1].add_done_callback(lambda _: self.stopping.set())
            self._resources = stack.pop_all()
        log.info("watching %s; status at %s", ", ".join(s.name for s in config.structures), self.url)
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()
        for worker in self._workers:
            worker.result()


def _lock(state_dir: Path, stack: ExitStack) -> None:
    """Two daemons on one store would throw each other off the broker."""
    file = stack.enter_context((state_dir / "daemon.lock").open("w"))
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise OSError(f"another daemon is using {state_dir}; stop it, or choose another state_dir") from None
