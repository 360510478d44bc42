"""From the broker to the journal. A message is acknowledged only once it is on disk."""

import logging
import time
from threading import Event
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from spanwatch.config import Config
from spanwatch.daemon.metrics import Metrics
from spanwatch.formats.payloads import BadMessage, decode, subscription
from spanwatch.mqtt import prepare
from spanwatch.samples import Block, Reading
from spanwatch.store.store import Store

log = logging.getLogger(__name__)

IN_FLIGHT = 1000  # unacknowledged messages that the broker may send; its default of 20 would throttle us
SESSION_S = 30 * 86_400
GROUP_S = 0.1  # messages share a commit for this long,
LULL_S = 0.01  # or until none has come for this long
LONGEST_RETRY_S = 30.0


class Intake:
    """One thread reads, commits and acknowledges, so no acknowledgement can outlive its connection."""

    def __init__(self, config: Config, store: Store, metrics: Metrics, arrived: Event) -> None:
        self.subscribed = Event()
        self._url, self._journal, self._metrics, self._arrived = (
            config.mqtt.url,
            store.journal,
            metrics,
            arrived,
        )
        self._sensors = {structure.name: set(structure.sensor_ids) for structure in config.structures}
        self._pending: list[MQTTMessage] = []
        self._refusal: str | None = None
        self._options: dict[str, Any] = {}
        if config.mqtt.version == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval, properties.ReceiveMaximum = SESSION_S, IN_FLIGHT
            self._options = {"clean_start": False, "properties": properties}
            protocol, clean_session = MQTTProtocolVersion.MQTTv5, None
        else:
            protocol, clean_session = MQTTProtocolVersion.MQTTv311, False
        self._client = Client(
            CallbackAPIVersion.VERSION2, store.client_id, clean_session, protocol=protocol, manual_ack=True
        )
        self._address = prepare(self._client, self._url)
        self._client.on_connect = self._on_connect
        self._client.on_subscribe = self._on_subscribe
        self._client.on_message = lambda _client, _data, message: self._pending.append(message)
        metrics.connected.set_function(self.subscribed.is_set)

    def run(self, stop: Event) -> None:
        retry_s = 0.5
        while not stop.is_set():
            trouble = self._session(stop)
            retry_s = 1.0 if self.subscribed.is_set() else min(2 * retry_s, LONGEST_RETRY_S)
            self.subscribed.clear()
            if trouble:
                log.warning("broker %s: %s; trying again in %.0f s", self._url, trouble, retry_s)
                stop.wait(retry_s)

    def _session(self, stop: Event) -> str | None:
        """One connection, to its end. Returns what went wrong."""
        self._refusal = None
        try:
            self._client.connect(*self._address, **self._options)
        except OSError as error:
            return str(error)
        while not stop.is_set():
            if not self._gather() or self._refusal:
                self._commit()
                return self._refusal or "the connection was lost"
            for message in self._commit():
                self._client.ack(message.mid, message.qos)
        self._client.disconnect()
        return None

    def _gather(self) -> bool:
        """Read a group of messages. Returns whether the connection still stands."""
        if self._client.loop(0.2):
            return False
        deadline = time.monotonic() + GROUP_S
        while 0 < len(self._pending) < IN_FLIGHT // 2 and (before := time.monotonic()) < deadline:
            if self._client.loop(LULL_S):
                return False
            if time.monotonic() - before >= LULL_S:
                break
        return True

    def _commit(self) -> list[MQTTMessage]:
        """Journal the good messages of the group. Returns the bad ones too, or they would come again."""
        messages, self._pending = self._pending, []
        readings = []
        for message in messages:
            try:
                readings.append(self._decode(message))
            except BadMessage as bad:
                text = f"skipped a message on {message.topic[:200]!r}: {bad.cause}: {str(bad)[:200]}"
                self._metrics.trouble(self._metrics.bad_messages, (bad.cause,), text)
        if readings:
            self._journal.append(readings)
            self._arrived.set()
        for structure, _ in readings:
            self._metrics.messages.labels(structure).inc()
        return messages

    def _decode(self, message: MQTTMessage) -> tuple[str, Reading]:
        structure, reading = decode(message.topic, message.payload)
        if structure not in self._sensors:
            raise BadMessage("unknown structure", "the config does not list it")
        if isinstance(reading, Block) and reading.sensor not in self._sensors[structure]:
            raise BadMessage("unknown sensor", "the config does not list it")
        return structure, reading

    def _on_connect(self, client: Client, _data: Any, _flags: ConnectFlags, code: ReasonCode, _: Any) -> None:
        if code.is_failure:
            self._refusal = f"{code}; check SPANWATCH_MQTT_USERNAME, SPANWATCH_MQTT_PASSWORD and mqtt.version"
        else:
            client.subscribe([(subscription(structure), 1) for structure in self._sensors])

    def _on_subscribe(self, _client: Client, _data: Any, _mid: int, codes: list[ReasonCode], _: Any) -> None:
        refused = [name for name, code in zip(self._sensors, codes, strict=False) if code.is_failure]
        if len(refused) == len(codes):
            self._refusal = "it refused the subscription; check its access list"
            return
        if refused:
            log.error(
                "broker %s refused the topics of %s; check its access list", self._url, ", ".join(refused)
            )
        log.info("subscribed at %s", self._url)
        self.subscribed.set()
