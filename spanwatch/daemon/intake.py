"""From the broker to the journal. A message is acknowledged only once it is on disk."""

import logging
import math
import time
from collections import Counter, deque
from functools import partial
from itertools import batched
from threading import Event
from typing import Any

import msgspec
from paho.mqtt.client import Client, ConnectFlags
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from spanwatch.alerts.gaps import GapWatch
from spanwatch.config import Config
from spanwatch.daemon.holding import IN_FLIGHT, BrokerWindow, Holding
from spanwatch.daemon.subscriber import Subscriber
from spanwatch.finding import Cause, Finding
from spanwatch.formats.payloads import MAX_BYTES, BadMessage, Decoder
from spanwatch.mqtt import FILTERS, prepare
from spanwatch.outputs.health import Health
from spanwatch.outputs.metrics import Metrics
from spanwatch.samples import DAY_S, Reading
from spanwatch.store.store import Store
from spanwatch.store.subscriptions import NOTE, subscribed_topics

log = logging.getLogger(__name__)

SESSION_S = 30 * DAY_S
TURN_S = 0.2  # the longest wait for a message, and the least time between commits of what is due
LONGEST_RETRY_S = 30.0
SESSION_LOST = "the broker has lost the daemon's session, and with it any messages that it had queued"


class Intake:
    """One thread reads, commits and acknowledges, so no acknowledgement can outlive its connection."""

    def __init__(
        self, config: Config, store: Store, metrics: Metrics, health: Health, arrived: Event
    ) -> None:
        self._config, self._store, self._metrics = config, store, metrics
        self._health, self._arrived = health, arrived
        self._notes = store.journal.notes()
        self._decoder = Decoder(config, self._notes)
        self._holding = Holding(config.structures)
        self._messages, self._heard_s = 0, 0.0  # how many have come, and when the last did
        # Each one's number and id. Bad messages are acknowledged too, or they would come again.
        self._unacknowledged: deque[tuple[int, int]] = deque()
        self._losses: list[tuple[str | None, Finding, int]] = []  # alerts to raise, with their times
        self._gaps = GapWatch((), store.journal.end_ns, 0)
        self._requested: dict[int | None, tuple[str, ...]] = {}  # topics that await the broker's answer
        self._refused: list[str] = []
        self._refusal: str | None = None
        self._options: dict[str, Any] = {}
        if config.mqtt.version == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval, properties.ReceiveMaximum = SESSION_S, IN_FLIGHT
            properties.MaximumPacketSize = 8 * MAX_BYTES  # what lies between is refused here, and counted
            self._options = {"clean_start": False, "properties": properties}
            protocol, clean_session = MQTTProtocolVersion.MQTTv5, None
        else:
            protocol, clean_session = MQTTProtocolVersion.MQTTv311, False
        self._client = Subscriber(
            CallbackAPIVersion.VERSION2, store.client_id, clean_session, protocol=protocol
        )
        self._address = prepare(self._client, config.mqtt.url)
        self._client.on_connect = self._on_connect
        self._client.on_subscribe = self._on_subscribe
        metrics.connected.set_function(health.subscribed.is_set)

    def run(self, stop: Event) -> None:
        retry_s, subscribed = 0.5, self._health.subscribed
        while not stop.is_set():
            self._health.pulse("intake")
            trouble = self._session(stop)
            retry_s = 1.0 if subscribed.is_set() else min(2 * retry_s, LONGEST_RETRY_S)
            subscribed.clear()
            if trouble:
                log.warning("broker %s: %s; trying again in %.0f s", self._config.mqtt.url, trouble, retry_s)
                stop.wait(retry_s)

    def _session(self, stop: Event) -> str | None:
        """One connection, to its end. Returns what went wrong."""
        self._refusal, self._decoder = None, Decoder(self._config, self._notes)
        try:
            self._client.connect(*self._address, **self._options)
        except OSError as error:
            return str(error)
        sensors = sum(len(structure.accelerometers) for structure in self._config.structures)
        window, is_over = BrokerWindow(sensors), False
        while not is_over:
            self._health.pulse("intake")
            due_s = self._gather(window)
            trouble = self._refusal or ("the connection was lost" if due_s is None else None)
            is_over = bool(trouble) or stop.is_set()
            self.commit(stop, math.inf if due_s is None or is_over else due_s)
            if trouble:
                self._unacknowledged.clear()
                return trouble
            self._acknowledge()
            while self._decoder.context.requests:
                self._client.publish(*self._decoder.context.requests.popitem())
        self._client.disconnect()
        return None

    def _gather(self, window: BrokerWindow) -> float | None:
        """Read messages for a turn. Returns up to when readings are due, or None without a connection."""
        until_s = (now_s := time.monotonic()) + TURN_S
        while now_s < until_s:
            count = len(self._unacknowledged)
            stall_s = self._heard_s + window.patience_s(count, now_s) if count else math.inf
            if (messages := self._client.exchange(max(min(until_s, stall_s) - now_s, 0))) is None:
                return None
            now_s = time.monotonic()
            for topic, payload, retained, message_id in messages:
                self.take(topic, payload, now_s, retained)
                if message_id:
                    self._unacknowledged.append((self._messages, message_id))
            if messages:
                self._heard_s = now_s = time.monotonic()
            elif now_s >= stall_s:
                window.stalled(count, now_s)
                return math.inf
        return now_s

    def _acknowledge(self) -> None:
        """MQTT asks for it in order, so a message waits for the older ones that are still held."""
        first_held, waiting, ids = self._holding.first_message, self._unacknowledged, []
        while waiting and (first_held is None or waiting[0][0] < first_held):
            ids.append(waiting.popleft()[1])
        self._client.acknowledge(ids)

    def commit(self, stop: Event, due_s: float = math.inf) -> None:
        """Put on disk what is due by then."""
        readings = self._holding.take(due_s)
        notes = dict(self._decoder.context.notes.items() - self._notes.items())
        if readings or notes or self._losses:
            self._health.disk.insist(partial(self._write, readings, notes), stop)
            self._arrived.set()
        for structure, count in Counter(structure for structure, _ in readings).items():
            self._metrics.messages.labels(structure).inc(count)
        self._losses = []
        self._notes |= notes

    def _write(self, readings: list[tuple[str, Reading]], notes: dict[str, bytes]) -> None:
        self._store.space.confine(self._health.disk.free_bytes())
        with self._store.transaction():
            self._store.journal.append(readings, notes)
            for loss in self._losses:
                self._store.alerts.raise_once(*loss)

    def take(self, topic: str, payload: bytes, now_s: float, retained: bool = False) -> None:
        self._messages += 1
        for structure, _, result in self._decoder.decode(topic, payload, time.time_ns(), retained):
            if isinstance(result, BadMessage):
                text = f"skipped a message on {topic[:200]!r}: {result.cause}: {str(result)!r}"
                self._metrics.trouble(self._metrics.bad_messages, (result.cause,), text)
                continue
            self._holding.add(structure, result, self._messages, now_s)
            if result.quantity == "acceleration" and (gap := self._gaps.gap(structure, result, now_s)):
                self._losses.append((structure, gap, result.start_ns))

    def _on_connect(self, client: Client, _data: Any, flags: ConnectFlags, code: ReasonCode, _: Any) -> None:
        if code.is_failure:
            self._refusal = f"{code}; check SPANWATCH_MQTT_USERNAME, SPANWATCH_MQTT_PASSWORD and mqtt.version"
            return
        topics, notes = self._decoder.subscriptions, self._decoder.context.notes
        earlier = subscribed_topics(notes)
        self._gaps = GapWatch(self._config.structures, self._store.journal.end_ns, time.monotonic())
        if earlier and not flags.session_present:
            finding = Finding(Cause.SAMPLES_LOST, "session", "warning", SESSION_LOST, event_ns=time.time_ns())
            self._losses.append((None, finding, time.time_ns()))
        for obsolete in batched(set(earlier) - set(topics), FILTERS, strict=False):
            client.unsubscribe(list(obsolete))  # the broker's session outlives the config
        requests = batched(topics, FILTERS, strict=False)
        self._requested = {client.subscribe([(topic, 1) for topic in each])[1]: each for each in requests}
        self._refused = []
        notes[NOTE] = msgspec.json.encode(topics)

    def _on_subscribe(self, _client: Client, _data: Any, mid: int, codes: list[ReasonCode], _: Any) -> None:
        answers = zip(self._requested.pop(mid, ()), codes, strict=False)
        self._refused += [topic for topic, code in answers if code.is_failure]
        if self._requested:
            return
        url = self._config.mqtt.url
        if len(self._refused) == len(self._decoder.subscriptions):
            self._refusal = "it refused the subscription; check its access list"
            return
        if self._refused:
            log.error("broker %s refused %s; check its access list", url, ", ".join(self._refused))
        log.info("subscribed at %s", url)
        self._health.subscribed.set()
