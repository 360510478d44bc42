"""Drains the outbox to one destination: in order, at least once, with backoff."""

from collections.abc import Sequence
from functools import partial
from threading import Event
from typing import Protocol

from spanwatch.outputs.health import Health
from spanwatch.outputs.metrics import Metrics
from spanwatch.store.outbox import Item, Outbox

POLL_S = 0.25
LONGEST_RETRY_S = 30.0


class Undelivered(Exception):
    """The destination may take the items later. The message holds no secret."""


class Destination(Protocol):
    name: str
    kinds: tuple[type[Item], ...]
    batch: int

    def send(self, items: Sequence[Item]) -> None: ...


def deliver(destination: Destination, outbox: Outbox, metrics: Metrics, health: Health, stop: Event) -> None:
    name, retry_s = destination.name, 1.0
    while True:
        last_round = stop.is_set()
        items = outbox.peek(name, destination.batch)
        pause_s = 0.0 if len(items) == destination.batch else POLL_S
        try:
            if items:
                destination.send(list(items.values()))
                health.disk.insist(partial(outbox.remove, items), stop)
                metrics.delivered.labels(name).inc(len(items))
            retry_s = 1.0
            health.unreachable.discard(name)
        except Undelivered as error:
            health.unreachable.add(name)
            metrics.trouble(metrics.delivery_failures, (name,), f"{name}: {error}; it will be tried again")
            pause_s, retry_s = retry_s, min(2 * retry_s, LONGEST_RETRY_S)
        if last_round:
            return
        stop.wait(pause_s)
