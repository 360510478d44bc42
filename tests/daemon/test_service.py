"""The daemon as a whole, on a short window and without a baseline."""

import json
import socket
import time

import pytest
from msgspec.structs import replace

from spanwatch.commissioning.files import baseline_path
from spanwatch.config import EXAMPLES, Alerts, Config, Http, Mqtt, load_config
from spanwatch.daemon.service import Daemon
from spanwatch.errors import InputError
from spanwatch.monitor.monitor import Monitor
from spanwatch.samples import NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.publisher import publish
from testbed.servers import eventually, fetch

START_NS = 1_798_761_600 * NS
END_NS = START_NS + 400 * NS
NORTH = replace(load_config(EXAMPLES / "three-span.toml").structures[0], name="north", window_s=160)
SOUTH = replace(NORTH, name="south")
STREAM = Bridge(NORTH, "dense").stream(400, start_ns=START_NS)


def configured(folder, broker, *structures):
    return Config(structures, str(folder), Mqtt(broker.url), http=Http("127.0.0.1:0"))


def results(store, structure):
    return {a.time_ns: a for a in store.results(structure.name, START_NS, END_NS)}


def test_one_failing_structure_raises_an_alert_and_leaves_the_other_running(
    tmp_path, store, mosquitto, monkeypatch
):
    def monitor(structure, *commissioning):
        made = Monitor(structure, *commissioning)
        if structure is SOUTH:
            made.feed = lambda _: 1 / 0
        return made

    monkeypatch.setattr("spanwatch.store.pipeline.Monitor", monitor)
    with Daemon(configured(tmp_path, mosquitto, NORTH, SOUTH)) as daemon:
        eventually(daemon.subscribed.is_set)
        for structure in (SOUTH, NORTH):
            publish(mosquitto.url, structure, STREAM.readings(), None)
        eventually(lambda: END_NS in results(store, NORTH))
    assert store.latest("south").assessment.state == "inconclusive"
    assert [alert.finding.subject for alert in store.alerts("south")] == ["analysis"]


def test_a_refused_baseline_is_an_alert_unless_nothing_else_is_watched(tmp_path, store, mosquitto):
    config = configured(tmp_path, mosquitto, NORTH, SOUTH)
    baseline_path(config, SOUTH).parent.mkdir()
    baseline_path(config, SOUTH).write_bytes(b"cut short")
    with pytest.raises(InputError, match="baseline"), Daemon(replace(config, structures=(SOUTH,))):
        pass
    with Daemon(config) as daemon:
        eventually(daemon.subscribed.is_set)
        publish(mosquitto.url, SOUTH, STREAM.readings(), None)
        [alert] = eventually(lambda: store.alerts("south"))
    assert alert.finding.subject == "baseline"


def test_silence_is_noticed_on_the_streams_own_time(tmp_path, store, mosquitto, monkeypatch):
    monkeypatch.setattr("spanwatch.monitor.monitor.SILENCE_S", 1)
    hasty = replace(NORTH, window_s=16, hop_s=0.5, lateness_s=0.5)
    with Daemon(configured(tmp_path, mosquitto, hasty)) as daemon:
        eventually(daemon.subscribed.is_set)
        publish(mosquitto.url, hasty, Bridge(hasty).stream(20, start_ns=START_NS).readings(), None)
        eventually(lambda: [a for a in store.alerts("north") if a.kind == "silence" and a.seen_ns < END_NS])
    assert store.latest("north").assessment.state == "inconclusive"


def test_health_follows_the_broker_and_a_store_takes_one_daemon(tmp_path, mosquitto):
    config = configured(tmp_path, mosquitto, NORTH)
    with Daemon(config) as daemon:
        eventually(lambda: fetch(f"{daemon.url}healthz")[0] == 200)
        with pytest.raises(OSError, match="another daemon"), Daemon(config):
            pass
        mosquitto.stop()
        eventually(lambda: fetch(f"{daemon.url}healthz")[0] == 503)
        assert fetch(f"{daemon.url}other")[0] == 404


def test_health_and_the_heartbeat_follow_the_flow_of_data(tmp_path, mosquitto, webhook, monkeypatch):
    monkeypatch.setattr("spanwatch.outputs.heartbeat.PING_S", 0.02)
    config = configured(tmp_path, mosquitto, NORTH)
    with Daemon(replace(config, alerts=Alerts(heartbeat=f"http://{webhook.address}/alive"))) as daemon:
        assert eventually(lambda: webhook.received)[0][0] == "/alive"
        monkeypatch.setattr("spanwatch.outputs.health.FLOW_S", 0)
        status, text = fetch(f"{daemon.url}healthz")
        assert (status, json.loads(text)["silent"]) == (503, ["north"])
        pings = len(webhook.received)
        time.sleep(0.3)
        assert len(webhook.received) <= pings + 1  # one may have been on its way


def test_systemd_hears_that_it_is_ready_alive_and_stopping(tmp_path, mosquitto, monkeypatch):
    monkeypatch.setattr("spanwatch.outputs.heartbeat.WATCHDOG_S", 0.2)
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("notify")
        systemd.settimeout(60)
        with Daemon(configured(tmp_path, mosquitto, NORTH)):
            assert systemd.recv(999) == b"READY=1"
            eventually(lambda: systemd.recv(999) == b"WATCHDOG=1\nSTATUS=watching")
        eventually(lambda: systemd.recv(999) == b"STOPPING=1")


def test_a_stream_stamped_far_ahead_raises_no_silence(tmp_path, store, mosquitto, monkeypatch):
    monkeypatch.setattr("spanwatch.daemon.analysis.CHORES_S", 0.01)
    ahead = Bridge(NORTH).stream(4, start_ns=time.time_ns() // (5 * NS) * 5 * NS + 10**6 * NS)
    with Daemon(configured(tmp_path, mosquitto, NORTH)) as daemon:
        eventually(daemon.subscribed.is_set)
        publish(mosquitto.url, NORTH, ahead.readings(), None)
        eventually(lambda: store.journal.last_id() == 5)
        time.sleep(0.3)
    assert not store.alerts("north")
