"""Each structure's state on MQTT, retained, for displays and other systems."""

import time
from contextlib import suppress
from threading import Event

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from spanwatch.config import Config, Structure
from spanwatch.mqtt import prepare
from spanwatch.report.documents import status_document
from spanwatch.report.status import status_of
from spanwatch.store.store import Store

ROUND_S, RETRY_S = 1.0, 10.0
KEEPALIVE_S = 30  # the broker publishes the will after one and a half times this


def publish_states(config: Config, store: Store, subscribed: Event, stop: Event) -> None:
    """It waits for the intake's connection, which reports any trouble with the broker."""
    beacons = [Beacon(config.mqtt.url, structure) for structure in config.structures]
    while not stop.wait(ROUND_S):
        for beacon in beacons:
            if subscribed.is_set() and not stop.is_set():
                beacon.update(store)
    for beacon in beacons:
        beacon.close()


class Beacon:
    """A connection has one will, so each structure has its own: no `healthy` may outlive the daemon."""

    def __init__(self, url: str, structure: Structure) -> None:
        self._structure, self._topic = structure, f"spanwatch/{structure.name}/state"
        offline = {"structure": structure.name, "state": "inconclusive", "reason": "the daemon is offline"}
        self._will = msgspec.json.encode(offline | {"online": False})
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.will_set(self._topic, self._will, 1, retain=True)
        self._address = prepare(self._client, url)
        self._published, self._retry_at = b"", 0.0

    def update(self, store: Store) -> None:
        # `loop` would take two more file descriptors for each client, and cannot watch any above 1023.
        if self._client.loop_read() or self._client.loop_write() or self._client.loop_misc():
            self._connect()
        elif self._client.is_connected():
            document = status_document(status_of(self._structure, store, time.time()))
            del document["age_s"]  # it would be wrong a second later
            if (payload := msgspec.json.encode(document | {"online": True})) != self._published:
                self._client.publish(self._topic, payload, retain=True)
                self._published = payload

    def close(self) -> None:
        """A broker drops the will of a client that takes its leave."""
        self._client.publish(self._topic, self._will, retain=True)
        self._client.disconnect()

    def _connect(self) -> None:
        if time.monotonic() >= self._retry_at:
            self._published, self._retry_at = b"", time.monotonic() + RETRY_S
            with suppress(OSError):
                self._client.connect(*self._address, KEEPALIVE_S)
