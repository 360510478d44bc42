"""A stream through a daemon that is killed again and again, while the servers around it fail too."""

import json
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spanwatch.config import load_config
from spanwatch.formats.payloads import encode
from spanwatch.samples import NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage, SensorFault
from spanwatch.simulator.weather import Weather
from spanwatch.store.store import Store
from testbed import servers
from testbed.traffic import START_NS, commission, packets

MEASUREMENTS = ("state", "damage", "modes", "fre_grarmsc1", "sensor_health", "alerts")
SAME = ("time", "state", "zone", "mode", "sensor", "faults", "id", "kind", "subject", "level", "open")
WINDOWS = 4
ROUND_S = 2.0  # over which a round's messages are spread
BROKER_ROUNDS = 5  # from one restart to the next


@dataclass
class Outcome:
    points: dict[str, list[dict]]
    notifications: Counter[str]  # by title


def run(folder: Path, window_s: int, kills: int, network: bool, seed: int = 0) -> Outcome:
    folder.mkdir()
    with (
        servers.durable_mosquitto(folder) as broker,
        servers.InfluxDB(folder) as influxdb,
        servers.webhook() as webhook,
        servers.publisher(broker) as client,
    ):
        tables = f"""
            public_url = "http://127.0.0.1"  # the same in both runs, whose ports differ
            [mqtt]
            url = "{broker.url}"
            [influxdb]
            url = "{influxdb.url}"
            api = "v1"
            [alerts]
            notify = ["json://{webhook.address}/"]
            {servers.example_structure(window_s=window_s)}"""
        daemon = servers.Spanwatch(folder, tables)
        config = load_config(daemon.config)
        [structure] = config.structures
        commission(config, network)
        events = [Damage(1.5 * window_s, 10.5, 11, 0.3), SensorFault(3 * window_s, "A5", "dead", 0)]
        bridge = Bridge(structure, "dense", weather=Weather(0), events=events)
        stream = bridge.stream(WINDOWS * window_s, start_ns=START_NS, seed=2)
        messages = [encode(structure.name, reading) for reading in packets(stream)]

        with daemon, Store(config.state_dir) as store:
            rng = np.random.default_rng(seed)
            webhook.refusals += [500] * 1000 * kills
            for number, share in enumerate(np.array_split(np.arange(len(messages)), kills) if kills else ()):
                if number == kills // 5:
                    influxdb.kill()
                if number == 4 * kills // 5:
                    influxdb.start()
                restart_at = rng.choice(share) if number % BROKER_ROUNDS == 1 else None
                kill_at = rng.choice(share)
                if rng.random() < 0.85:  # the other kills fall while it starts
                    servers.eventually(daemon.ready)
                for index in share:
                    client.publish(*messages[index], qos=1)
                    time.sleep(ROUND_S / len(share))
                    if index == restart_at:
                        broker.stop()
                        broker.start()
                        servers.eventually(client.is_connected)  # or paho lets a message jump its queue
                    if index == kill_at:
                        daemon.kill()
                        daemon.launch()
            webhook.refusals.clear()
            for message in () if kills else messages:
                client.publish(*message, qos=1)

            def is_done() -> bool:
                latest, end_ns = store.latest(structure.name), START_NS + WINDOWS * window_s * NS
                return bool(latest and latest.stream_ns == latest.assessment.time_ns == end_ns)

            servers.eventually(lambda: is_done() and not any(store.outbox.backlog().values()), 600)
        assert "Traceback" not in daemon.log.read_text(), daemon.log.read_text()
        return Outcome(
            {name: influxdb.query(f"SELECT * FROM {name}") for name in MEASUREMENTS},
            Counter(json.loads(body)["title"] for _, _, body in webhook.received),
        )


def differences(calm: Outcome, rough: Outcome) -> tuple[list[str], float]:
    """The measurements whose points or words differ, and the largest difference of a loss or a frequency.

    That is given as a part of the number's 95 % interval.
    """

    def words(points: list[dict]) -> list[dict]:
        return [{key: point[key] for key in SAME if key in point} for point in points]

    unlike = [name for name in MEASUREMENTS if words(calm.points[name]) != words(rough.points[name])]
    losses = zip(calm.points["damage"], rough.points["damage"], strict=False)
    modes = zip(calm.points["modes"], rough.points["modes"], strict=False)
    shares = [abs(a["loss"] - b["loss"]) / (a["high"] - a["low"]) for a, b in losses]
    shares += [abs(a["frequency_hz"] - b["frequency_hz"]) / (3.92 * a["frequency_sd_hz"]) for a, b in modes]
    return unlike, max(shares)
