"""The deployment's files pass their own validators, and the broker's config runs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from paho.mqtt import MQTTException
from paho.mqtt.publish import multiple, single

from spanwatch.config import load_config
from spanwatch.simulator.broker import free_port
from testbed.servers import Server, Spanwatch, eventually, example_structure
from tests.requirements import require

DEPLOY = Path(__file__).parents[2] / "deploy"
SECRETS = ("MQTT_PASSWORD", "INFLUXDB_PASSWORD", "INFLUXDB_TOKEN", "GRAFANA_PASSWORD")


def run(name, *words, **options):
    return subprocess.run([require(name), *words], cwd=DEPLOY, capture_output=True, text=True, **options)


def compose(secrets):
    files = "--env-file", "/dev/null", "-f", "compose.yaml", "-f", "compose.gpu.yaml"
    words = *files, "--profile", "simulator", "config", "--format", "json"
    return run("docker-compose", *words, env=dict.fromkeys(secrets, "hunter2"))


def test_the_compose_file_is_valid_pinned_and_closed_to_the_network():
    result = compose(SECRETS)
    assert result.returncode == 0, result.stderr
    for service in json.loads(result.stdout)["services"].values():
        assert "build" in service or service["image"].partition(":")[2].count(".") == 2
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all(Path(v["source"]).exists() for v in service["volumes"] if v["type"] == "bind")
    assert "--exit-when-stalled" in (DEPLOY / "Dockerfile").read_text()  # Compose has no watchdog
    assert load_config(DEPLOY / "config.toml").structures[0].simulated


@pytest.mark.parametrize("missing", SECRETS)
def test_no_password_has_a_default(missing):
    result = compose(set(SECRETS) - {missing})
    assert result.returncode
    assert missing in result.stderr


def test_the_unit_is_valid_and_confined(tmp_path):
    unit = tmp_path / "spanwatch.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/spanwatch", sys.prefix))
    for words in (("verify", "--recursive-errors=no"), ("security", "--offline=true", "--threshold=25")):
        result = run("systemd-analyze", *words, unit)
        assert result.returncode == 0, result.stdout + result.stderr


def test_prometheus_takes_its_config_and_its_rules_fire():
    tests = Path(__file__).with_name("rules_test.yml")
    for words in (("check", "config", "prometheus/prometheus.yml"), ("test", "rules", tests)):
        result = run("promtool", *words)
        assert result.returncode == 0, result.stdout + result.stderr


def test_the_broker_admits_each_bridge_to_its_own_topics_and_keeps_the_queue(tmp_path, monkeypatch):
    port, path = free_port(), tmp_path / "mosquitto.conf"
    text = (DEPLOY / "mosquitto/mosquitto.conf").read_text()
    text = text.replace("/mosquitto/data", str(tmp_path)).replace("/mosquitto/config", f"{DEPLOY}/mosquitto")
    path.write_text("user root\n" + text.replace("listener 1883", f"listener {port} 127.0.0.1"))
    (tmp_path / "passwords").touch(0o600)
    for user in ("spanwatch", "three-span", "other"):
        run("mosquitto_passwd", "-b", tmp_path / "passwords", user, "hunter2", check=True)
    monkeypatch.setenv("SPANWATCH_MQTT_USERNAME", "spanwatch")
    monkeypatch.setenv("SPANWATCH_MQTT_PASSWORD", "hunter2")
    daemon = Spanwatch(tmp_path, f'[mqtt]\nurl = "mqtt://127.0.0.1:{port}"\n{example_structure()}')

    def send(user, times):
        topic = "spanwatch/three-span/air/temperature"
        messages = [(topic, json.dumps({"t": 1_700_000_000 + t, "value": 5}), 1) for t in times]
        multiple(messages, "127.0.0.1", port, auth={"username": user, "password": "hunter2"})

    with Server([require("mosquitto"), "-c", path], port, tmp_path / "mosquitto.log") as broker:
        with pytest.raises(MQTTException, match=r"(?i)not authori"):
            single("spanwatch/three-span/A1/accel", hostname="127.0.0.1", port=port)
        daemon.start()
        daemon.stop()
        send("other", range(7))
        send("three-span", range(1200))  # more than Mosquitto keeps by default
        broker.stop()
        broker.start()
        with daemon:
            eventually(lambda: daemon.metric("spanwatch_messages_total") >= 1200)
            assert daemon.metric("spanwatch_messages_total") == 1200
