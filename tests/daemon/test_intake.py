import hashlib
import sqlite3
import struct
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import numpy as np
import pytest
from msgspec.structs import replace
from paho.mqtt.enums import MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.publish import multiple, single

from spanwatch.config import Config, Mqtt, Sensor, Source, Structure
from spanwatch.daemon.intake import Intake
from spanwatch.daemon.subscriber import Subscriber
from spanwatch.formats.payloads import encode
from spanwatch.outputs.health import Health
from spanwatch.outputs.metrics import Metrics
from spanwatch.samples import NS, Block, Scalar
from spanwatch.simulator.publisher import publish
from spanwatch.store.disk import Disk
from spanwatch.store.store import Store
from testbed.servers import Mosquitto, eventually

STRUCTURE = Structure("bridge", 100, (Sensor("A", 0), Sensor("B", 1)))
GOOD = b'{"t": 1, "fs": 100, "values": [1, 2]}'


@contextmanager
def listening(folder, url, version="5", metrics=None, structure=STRUCTURE, others=()):
    config, stop, health = (
        Config((structure, *others), mqtt=Mqtt(url, version)),
        Event(),
        Health([], Disk(folder)),
    )
    with Store(folder) as store, ThreadPoolExecutor() as pool:
        intake = Intake(config, store, metrics or Metrics(), health, Event())
        running = pool.submit(intake.run, stop)
        try:
            yield health, running
        finally:
            stop.set()


def send(broker, *messages):
    multiple([(f"spanwatch/bridge/{topic}", body, 1) for topic, body in messages], "127.0.0.1", broker.port)


def test_published_readings_reach_the_journal_interleaved_and_exact(tmp_path, store, mosquitto):
    samples = np.random.default_rng(0).normal(size=(2, 6000)).astype(np.float32)
    readings = [
        Scalar("air", "temperature", 0, 5.5),
        Block("A", 0, 100, samples[0]),
        Block("B", 0, 100, samples[1]),
    ]
    with listening(tmp_path, mosquitto.url) as (health, _):
        eventually(health.subscribed.is_set)
        publish(mosquitto.url, STRUCTURE, readings, None)
        eventually(lambda: store.journal.last_id() == 7)
    temperature, *blocks = (entry.reading for entry in store.journal.after(0, 100))
    assert temperature == readings[0]
    assert [(b.sensor, b.start_ns // NS) for b in blocks] == [(s, t) for t in (0, 20, 40) for s in "AB"]
    assert np.array_equal(np.concatenate([block.values for block in blocks[1::2]]), samples[1])


def test_bad_messages_are_counted_logged_once_and_acknowledged(tmp_path, store, mosquitto, caplog):
    metrics = Metrics()
    with listening(tmp_path, mosquitto.url, "3.1.1", metrics) as (health, _):
        eventually(health.subscribed.is_set)
        send(mosquitto, *[("A/accel", b"junk")] * 50, ("Z/accel", GOOD), ("A/accel", GOOD))
        eventually(store.journal.last_id)  # 20 left unacknowledged would have stopped the flow
    for cause, count in (("not JSON", 50), ("unknown sensor", 1)):
        assert metrics.registry.get_sample_value("spanwatch_bad_messages_total", {"cause": cause}) == count
        assert caplog.text.count(cause) == 1


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_what_was_not_committed_comes_again(tmp_path, store, mosquitto, monkeypatch, version):
    def fail(*_):
        raise sqlite3.DatabaseError("database disk image is malformed")

    with monkeypatch.context() as patch, listening(tmp_path, mosquitto.url, version) as (health, running):
        eventually(store.journal.notes)
        eventually(health.subscribed.is_set)
        patch.setattr("spanwatch.store.journal.Journal.append", fail)
        send(mosquitto, ("A/accel", GOOD))
        assert isinstance(running.exception(60), sqlite3.DatabaseError)
    send(mosquitto, ("B/accel", GOOD))
    with listening(tmp_path, mosquitto.url, version):
        eventually(lambda: store.journal.last_id() == 2)
    assert [entry.reading.sensor for entry in store.journal.after(0, 10)] == ["A", "B"]


def test_it_subscribes_again_at_a_broker_that_forgot_it(tmp_path, store, mosquitto):
    with listening(tmp_path, mosquitto.url) as (health, _):
        eventually(health.subscribed.is_set)
        mosquitto.stop()
        eventually(lambda: not health.subscribed.is_set())
        mosquitto.start()
        eventually(health.subscribed.is_set)
        send(mosquitto, ("A/accel", GOOD))
        assert eventually(store.journal.last_id) == 1


def test_metadata_outlasts_a_restart_and_old_topics_do_not(tmp_path, store, mosquitto):
    def tell(topic, payload, retain=False):
        single(topic, payload, 1, retain, "127.0.0.1", mosquitto.port)

    topic, metrics = "cpsens/daq/module/1/acc/raw/", Metrics()
    unit = Structure("bridge", 100, (Sensor("A", 0, source=Source("cpsens", f"{topic}data")),))
    data = struct.pack("<HHQQQ2d", 28, 2, 5, 0, 0, 1, 2)
    tell(f"{topic}data", data, retain=True)
    with listening(tmp_path, mosquitto.url, structure=unit) as (health, _):
        eventually(health.subscribed.is_set)
        tell(f"{topic}metadata", b'{"Data": {"Type": "double"}, "Analysis chain": [{"Sampling": 256}]}')
        eventually(lambda: f"{topic}data" in store.journal.notes())
    tell(f"{topic}data", data)
    with listening(tmp_path, mosquitto.url, structure=unit):
        eventually(store.journal.last_id)
    [entry] = store.journal.after(0, 9)
    assert (entry.reading.fs, entry.reading.values.tolist()) == (256, [1, 2])
    with listening(tmp_path, mosquitto.url, metrics=metrics) as (health, _):
        eventually(health.subscribed.is_set)
        tell(f"{topic}data", data)
        send(mosquitto, ("A/accel", GOOD))
        eventually(lambda: store.journal.last_id() == 2)
    assert not metrics.registry.get_sample_value("spanwatch_bad_messages_total", {"cause": "unknown topic"})


@pytest.mark.usefixtures("mosquitto")
def test_tls_the_client_certificate_and_the_password_are_checked(
    tmp_path, store, certificates, monkeypatch, caplog
):
    passwords, pem = tmp_path / "passwords", certificates.server
    tls = f"cafile {certificates.authority}\ncertfile {pem}\nkeyfile {pem}\nrequire_certificate true"
    salt = b"twelve bytes"
    digest = hashlib.sha512(b"hunter2" + salt).digest()
    passwords.write_text(f"me:$6${b64encode(salt).decode()}${b64encode(digest).decode()}\n")
    with Mosquitto(tmp_path, f"{tls}\npassword_file {passwords}") as broker:
        url, reading = f"mqtts://127.0.0.1:{broker.port}", Scalar("air", "temperature", 0, 5.5)
        with pytest.raises(ConnectionError, match="certificate verify failed"):
            publish(url, STRUCTURE, [reading], None)
        monkeypatch.setenv("SPANWATCH_MQTT_CA_FILE", str(certificates.authority))
        monkeypatch.setenv("SPANWATCH_MQTT_USERNAME", "me")
        monkeypatch.setenv("SPANWATCH_MQTT_PASSWORD", "hunter2")
        with pytest.raises(ConnectionError):
            publish(url, STRUCTURE, [reading], None)
        monkeypatch.setenv("SPANWATCH_MQTT_CERT_FILE", str(certificates.client))
        with pytest.raises(ConnectionError, match="mismatch"):
            publish(url.replace("127.0.0.1", "localhost"), STRUCTURE, [reading], None)
        monkeypatch.setenv("SPANWATCH_MQTT_PASSWORD", "hunter3")
        with pytest.raises(ConnectionError, match="SPANWATCH_MQTT_PASSWORD"):
            publish(url, STRUCTURE, [reading], None)
        with listening(tmp_path, url):
            eventually(lambda: "SPANWATCH_MQTT_PASSWORD" in caplog.text)
        monkeypatch.setenv("SPANWATCH_MQTT_PASSWORD", "hunter2")
        with listening(tmp_path, url) as (health, _):
            eventually(health.subscribed.is_set)
            publish(url, STRUCTURE, [reading], None)
            eventually(store.journal.last_id)
    assert "hunter" not in caplog.text


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_messages_of_any_size_and_with_properties_pass_a_brokers_window(tmp_path, store, mosquitto, version):
    """Under 3.1.1 the broker sends 20 at a time, and no hop is complete, since sensor B is silent."""
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("note", "x" * 200)
    sizes = [1, 20, 9000, *range(1, 300)]
    blocks = [Block("A", i * 100 * NS, 100, np.arange(size, dtype="f4")) for i, size in enumerate(sizes)]
    messages = [(*encode("bridge", block), i % 7 > 0, False, properties) for i, block in enumerate(blocks)]
    with listening(tmp_path, mosquitto.url, version) as (health, _):
        eventually(health.subscribed.is_set)
        multiple(messages, "127.0.0.1", mosquitto.port, protocol=MQTTProtocolVersion.MQTTv5)
        eventually(lambda: store.journal.last_id() == len(blocks))
    stored = store.journal.between("bridge", 0, 10**15)
    assert [block.values.tolist() for block in stored] == [block.values.tolist() for block in blocks]


def test_a_message_is_not_acknowledged_while_it_or_an_older_one_is_held(
    tmp_path, store, mosquitto, monkeypatch
):
    acknowledged, second = [], Structure("second", 100, (Sensor("A", 0),))
    monkeypatch.setattr(Subscriber, "acknowledge", lambda _, ids: acknowledged.extend(ids))
    for name in ("LONGEST_S", "QUIET_S"):
        monkeypatch.setattr(f"spanwatch.daemon.holding.{name}", 600)
    whole_hop = encode("second", Block("A", 0, 100, np.zeros(500)))
    with listening(
        tmp_path, mosquitto.url, structure=replace(STRUCTURE, lateness_s=2400), others=(second,)
    ) as (health, _):
        eventually(health.subscribed.is_set)
        multiple(
            [(*whole_hop, 1), ("spanwatch/bridge/A/accel", GOOD, 1), (*whole_hop, 1)],
            "127.0.0.1",
            mosquitto.port,
        )
        eventually(lambda: store.journal.last_id() == 2 and acknowledged)
        assert acknowledged == [1]
    assert (store.journal.last_id(), acknowledged) == (3, [1, 2, 3])
