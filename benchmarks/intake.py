"""How fast a backlog drains from Mosquitto: into the journal, and into a paho client that only counts.
Run it as `python -m benchmarks.intake`.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from spanwatch.config import Config, Mqtt, Sensor, Structure
from spanwatch.daemon.holding import IN_FLIGHT
from spanwatch.daemon.intake import Intake
from spanwatch.formats.payloads import encode
from spanwatch.outputs.health import Health
from spanwatch.outputs.metrics import Metrics
from spanwatch.samples import NS, Block
from spanwatch.store.disk import Disk
from spanwatch.store.store import Store
from testbed.servers import Mosquitto, durable_mosquitto, eventually
from testbed.traffic import START_NS, Firehose

STRUCTURE = Structure("bridge", 100, tuple(Sensor(f"A{n}", n) for n in range(5)))
MESSAGES, ROUNDS = 30_000, 5


def bare(broker: Mosquitto, count: int) -> None:
    client = Client(CallbackAPIVersion.VERSION2, "bare", protocol=MQTTProtocolVersion.MQTTv5)
    properties, received = Properties(PacketTypes.CONNECT), []
    properties.SessionExpiryInterval, properties.ReceiveMaximum = 3600, IN_FLIGHT
    client.on_message = lambda *_: received.append(None)
    client.on_subscribe = lambda *_: received.append(None)
    client.connect("127.0.0.1", broker.port, clean_start=False, properties=properties)
    client.subscribe("spanwatch/#", 1)
    while len(received) <= count:
        client.loop()
    client.disconnect()


def durable(broker: Mosquitto, folder: str, count: int) -> None:
    config, stop, health = Config((STRUCTURE,), mqtt=Mqtt(broker.url)), Event(), Health([], Disk(folder))
    with Store(folder) as store, Store(folder) as own, ThreadPoolExecutor() as pool:
        goal = store.journal.last_id() + count
        pool.submit(Intake(config, own, Metrics(), health, Event()).run, stop)
        try:
            eventually(lambda: health.subscribed.is_set() and store.journal.last_id() >= goal)
        finally:
            stop.set()


def rates(drain: Callable[[int], None]) -> tuple[float, float]:
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    drain(MESSAGES)
    return MESSAGES / (time.perf_counter() - wall_s), MESSAGES / (time.process_time() - cpu_s)


def main() -> None:
    values = np.random.default_rng(0).normal(0, 0.01, 100).astype(np.float32)
    blocks = (Block(f"A{n % 5}", START_NS + n // 5 * NS, 100, values) for n in range(MESSAGES))
    messages = [encode(STRUCTURE.name, block) for block in blocks]
    with TemporaryDirectory() as folder, durable_mosquitto(Path(folder)) as broker:
        drains = {"bare": lambda n: bare(broker, n), "durable": lambda n: durable(broker, folder, n)}
        for drain in drains.values():
            drain(0)  # leaves a session, for which the broker queues
        hose, measured = Firehose(broker.port), {name: [] for name in drains}
        for _ in range(ROUNDS):
            hose.send(messages)
            time.sleep(1)
            for name, drain in drains.items():
                measured[name].append(rates(drain))
    medians = {name: np.median(rows, axis=0) for name, rows in measured.items()}
    for name, (wall, cpu) in medians.items():
        print(f"{name:8} {wall:6.0f} messages a second, {cpu:6.0f} a second of CPU time")
    print("ratio    {:6.2f} by the clock, {:.2f} by CPU time".format(*medians["durable"] / medians["bare"]))


if __name__ == "__main__":
    main()
