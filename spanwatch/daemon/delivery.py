"""The threads that drain the outbox, and the one that publishes the states."""

import time
from functools import partial
from threading import Event

from spanwatch.config import Config
from spanwatch.outputs.courier import Courier
from spanwatch.outputs.delivery import LONGEST_RETRY_S, Destination, Undelivered
from spanwatch.outputs.health import Health
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.notify import Recipient
from spanwatch.outputs.states import beacons
from spanwatch.store.outbox import Outbox
from spanwatch.store.store import Store

POLL_S = 0.25
STATES_S = 1.0


def deliver(destination: Destination, outbox: Outbox, metrics: Metrics, health: Health, stop: Event) -> None:
    name, retry_s = destination.address.name, 1.0
    while True:
        last_round = stop.is_set()
        items = outbox.peek(destination.address.key, destination.batch)
        pause_s = 0.0 if len(items) == destination.batch else POLL_S
        try:
            if items:
                destination.send(list(items.values()))
                health.disk.insist(partial(outbox.remove, items), stop)
                metrics.delivered.labels(name).inc(len(items))
            retry_s = 1.0
        except Undelivered as error:
            metrics.trouble(metrics.delivery_failures, (name,), f"{name}: {error}; it will be tried again")
            pause_s, retry_s = retry_s, min(2 * retry_s, LONGEST_RETRY_S)
        if last_round:
            return
        stop.wait(pause_s)


def notify(recipient: Recipient, store: Store, metrics: Metrics, health: Health, stop: Event) -> None:
    courier = Courier(recipient, store, metrics)
    while True:
        last_round = stop.is_set()
        accepted = courier.attempt(time.monotonic())
        health.disk.insist(courier.settle, stop)
        health.refusing[recipient.name] = courier.is_refusing()
        health.failing[recipient.name] = courier.trouble(time.monotonic())
        if last_round:
            return
        stop.wait(0 if accepted else POLL_S)


def publish_states(config: Config, store: Store, subscribed: Event, stop: Event) -> None:
    """It waits for the intake's connection, which reports any trouble with the broker."""
    connections = beacons(config)
    while not stop.wait(STATES_S):
        versions = store.versions()
        for beacon in connections:
            if subscribed.is_set() and not stop.is_set():
                beacon.update(store, versions)
    for beacon in connections:
        beacon.close()
