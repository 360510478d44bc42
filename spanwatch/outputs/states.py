"""Each structure's state on MQTT, retained, for displays and other systems."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from spanwatch.config import Config, Mqtt, Structure
from spanwatch.mqtt import prepare
from spanwatch.report.documents import status_document
from spanwatch.report.status import status_of
from spanwatch.store.store import Store

RETRY_S = 10.0
KEEPALIVE_S = 30  # the broker publishes the will after one and a half times this
MOST_WILLS = 100  # each takes a socket, of the 1,024 that a process may usually have
EXPIRY_S = 45


class Beacon:
    """One connection, and the states that go through it. No `healthy` may outlive the daemon.

    A connection has one will, which serves a structure that has the connection to itself. Where several share
    it, their states expire at the broker unless they are renewed, or under MQTT 3.1.1 are not retained.
    """

    def __init__(self, mqtt: Mqtt, structures: Sequence[Structure]) -> None:
        self._structures, self._shared = structures, len(structures) > 1
        self._retain = not self._shared or mqtt.version == "5"
        self._properties = None
        if self._shared and self._retain:
            self._properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            self._properties.MessageExpiryInterval = EXPIRY_S
        protocol = MQTTProtocolVersion.MQTTv5 if self._properties else MQTTProtocolVersion.MQTTv311
        self._client = Client(CallbackAPIVersion.VERSION2, protocol=protocol)
        self._client.will_set(*_offline(structures[0]), 1, retain=True)
        self._address = prepare(self._client, mqtt.url)
        # By structure: the payload, its version, and when to look again.
        self._published: dict[str, tuple[bytes, object, float]] = {}
        self._retry_at = 0.0

    def update(self, store: Store, versions: Mapping[str, object]) -> None:
        """A structure's version changes with its verdict and its alerts."""
        # `loop` would take two more file descriptors for each client.
        if self._client.loop_read() or self._client.loop_write() or self._client.loop_misc():
            self._connect()
        elif self._client.is_connected():
            for structure in self._structures:
                self._publish(structure, store, versions.get(structure.name))

    def close(self) -> None:
        """A broker drops the will of a client that takes its leave."""
        for structure in self._structures:
            self._client.publish(*_offline(structure), retain=self._retain)
        self._client.disconnect()

    def _publish(self, structure: Structure, store: Store, version: object) -> None:
        before, its_version, renew_at = self._published.get(structure.name, (b"", None, 0.0))
        if version == its_version and time.monotonic() < renew_at:
            return
        document = status_document(status_of(structure, store, time.time()))
        del document["age_s"]  # it would be wrong a second later
        payload = msgspec.json.encode(document | {"online": True})
        if payload != before or self._shared:
            self._client.publish(_topic(structure), payload, retain=self._retain, properties=self._properties)
        self._published[structure.name] = payload, version, time.monotonic() + EXPIRY_S / 3

    def _connect(self) -> None:
        if time.monotonic() >= self._retry_at:
            self._published, self._retry_at = {}, time.monotonic() + RETRY_S
            with suppress(OSError):
                self._client.connect(*self._address, KEEPALIVE_S)


def beacons(config: Config) -> list[Beacon]:
    own, rest = config.structures[:MOST_WILLS], config.structures[MOST_WILLS:]
    return [Beacon(config.mqtt, group) for group in (*((each,) for each in own), rest) if group]


def _topic(structure: Structure) -> str:
    return f"spanwatch/{structure.name}/state"


def _offline(structure: Structure) -> tuple[str, bytes]:
    state = {"structure": structure.name, "state": "inconclusive", "reason": "the daemon is offline"}
    return _topic(structure), msgspec.json.encode(state | {"online": False})
