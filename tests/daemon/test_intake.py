import hashlib
import sqlite3
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import numpy as np
import pytest
from paho.mqtt.publish import multiple

from spanwatch.config import Config, Mqtt, Sensor, Structure
from spanwatch.daemon.intake import Intake
from spanwatch.daemon.metrics import Metrics
from spanwatch.samples import NS, Block, Temperature
from spanwatch.simulator.publisher import publish
from spanwatch.store.store import Store
from tests.servers import Mosquitto, eventually

STRUCTURE = Structure("bridge", 100, (Sensor("A", 0), Sensor("B", 1)))
GOOD = b'{"t": 1, "fs": 100, "values": [1, 2]}'


@contextmanager
def listening(folder, url, version="5", metrics=None):
    config, stop = Config((STRUCTURE,), mqtt=Mqtt(url, version)), Event()
    with Store(folder) as store, ThreadPoolExecutor() as pool:
        intake = Intake(config, store, metrics or Metrics(), Event())
        running = pool.submit(intake.run, stop)
        try:
            yield intake, running
        finally:
            stop.set()


def send(broker, *messages):
    multiple([(f"spanwatch/bridge/{topic}", body, 1) for topic, body in messages], "127.0.0.1", broker.port)


def test_published_readings_reach_the_journal_interleaved_and_exact(tmp_path, store, mosquitto):
    samples = np.random.default_rng(0).normal(size=(2, 6000)).astype(np.float32)
    readings = [Temperature("air", 0, 5.5), Block("A", 0, 100, samples[0]), Block("B", 0, 100, samples[1])]
    with listening(tmp_path, mosquitto.url) as (intake, _):
        eventually(intake.subscribed.is_set)
        publish(mosquitto.url, STRUCTURE, readings, None)
        eventually(lambda: store.journal.last_id() == 7)
    temperature, *blocks = (entry.reading for entry in store.journal.after(0, 100))
    assert temperature == readings[0]
    assert [(b.sensor, b.start_ns // NS) for b in blocks] == [(s, t) for t in (0, 20, 40) for s in "AB"]
    assert np.array_equal(np.concatenate([block.values for block in blocks[1::2]]), samples[1])


def test_bad_messages_are_counted_logged_once_and_acknowledged(tmp_path, store, mosquitto, caplog):
    metrics = Metrics()
    with listening(tmp_path, mosquitto.url, "3.1.1", metrics) as (intake, _):
        eventually(intake.subscribed.is_set)
        send(mosquitto, *[("A/accel", b"junk")] * 50, ("Z/accel", GOOD), ("A/accel", GOOD))
        eventually(store.journal.last_id)  # 20 left unacknowledged would have stopped the flow
    for cause, count in (("not JSON", 50), ("unknown sensor", 1)):
        assert metrics.registry.get_sample_value("spanwatch_bad_messages_total", {"cause": cause}) == count
        assert caplog.text.count(cause) == 1


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_what_was_not_committed_comes_again(tmp_path, store, mosquitto, monkeypatch, version):
    def disk_full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch, listening(tmp_path, mosquitto.url, version) as (intake, running):
        patch.setattr("spanwatch.store.journal.Journal.append", disk_full)
        eventually(intake.subscribed.is_set)
        send(mosquitto, ("A/accel", GOOD))
        assert isinstance(running.exception(60), sqlite3.OperationalError)
    send(mosquitto, ("B/accel", GOOD))
    with listening(tmp_path, mosquitto.url, version):
        eventually(lambda: store.journal.last_id() == 2)
    assert [entry.reading.sensor for entry in store.journal.after(0, 10)] == ["A", "B"]


def test_it_subscribes_again_at_a_broker_that_forgot_it(tmp_path, store, mosquitto):
    with listening(tmp_path, mosquitto.url) as (intake, _):
        eventually(intake.subscribed.is_set)
        mosquitto.stop()
        eventually(lambda: not intake.subscribed.is_set())
        mosquitto.start()
        eventually(intake.subscribed.is_set)
        send(mosquitto, ("A/accel", GOOD))
        assert eventually(store.journal.last_id) == 1


@pytest.mark.usefixtures("mosquitto")
def test_tls_is_verified_and_the_password_is_checked(tmp_path, store, monkeypatch, caplog):
    key, certificate, passwords = (tmp_path / name for name in ("key.pem", "certificate.pem", "passwords"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    salt = b"twelve bytes"
    digest = hashlib.sha512(b"hunter2" + salt).digest()
    passwords.write_text(f"me:$6${b64encode(salt).decode()}${b64encode(digest).decode()}\n")
    with Mosquitto(tmp_path, f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}") as broker:
        url, reading = f"mqtts://127.0.0.1:{broker.port}", Temperature("air", 0, 5.5)
        with pytest.raises(ConnectionError, match="certificate verify failed"):
            publish(url, STRUCTURE, [reading], None)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        monkeypatch.setenv("SPANWATCH_MQTT_USERNAME", "me")
        monkeypatch.setenv("SPANWATCH_MQTT_PASSWORD", "hunter3")
        with pytest.raises(ConnectionError, match="SPANWATCH_MQTT_PASSWORD"):
            publish(url, STRUCTURE, [reading], None)
        with listening(tmp_path, url):
            eventually(lambda: "SPANWATCH_MQTT_PASSWORD" in caplog.text)
        monkeypatch.setenv("SPANWATCH_MQTT_PASSWORD", "hunter2")
        with listening(tmp_path, url) as (intake, _):
            eventually(intake.subscribed.is_set)
            publish(url, STRUCTURE, [reading], None)
            eventually(store.journal.last_id)
    assert "hunter" not in caplog.text
