import sqlite3
import time
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from spanwatch.alerts.alert import Notice
from spanwatch.config import Alerts, Config, Http, InfluxDB, Mqtt, Retention, Sensor, Structure
from spanwatch.daemon.housekeeping import Housekeeping
from spanwatch.daemon.service import Daemon
from spanwatch.finding import Cause
from spanwatch.monitor.assessment import Assessment
from spanwatch.outputs.health import Health
from spanwatch.outputs.influx import Influx
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.notify import recipients
from spanwatch.outputs.outage import Outage
from spanwatch.report.page import status_page
from spanwatch.samples import DAY_S, NS, Block
from spanwatch.simulator.broker import free_port
from spanwatch.store.clock import RunningClock
from spanwatch.store.disk import Disk
from spanwatch.store.outbox import Address
from testbed.servers import eventually

STRUCTURE = Structure("bridge", 100, (Sensor("A", 0),))


@pytest.fixture
def keep_house(store, tmp_path):
    store.route([Address("pager", "pager", [Notice])])
    rng = np.random.default_rng(0)  # noise takes its room, however it is compressed
    store.journal.append(("bridge", Block("A", t * NS, 100, rng.normal(size=100))) for t in range(20_000))
    store.record(
        STRUCTURE,
        [Assessment("bridge", t * NS, "healthy", rng.bytes(800).hex()) for t in range(3000)],
        0,
        None,
    )
    disk = Disk(tmp_path)

    def run(budget_gb):
        config = Config((STRUCTURE,), retention=Retention(disk_gb_per_structure=budget_gb))
        Housekeeping(config, store, Metrics(), Health([STRUCTURE], disk), Outage([])).round(Event())
        return [notice.alert.finding.summary for notice in store.outbox.peek("pager", 9).values()]

    return run


def test_the_budget_takes_old_samples_and_says_so_when_few_are_left_or_results_go(store, keep_house):
    [summary] = keep_house(0.010)
    assert "7 days are asked for" in summary
    assert 8e6 < store.space.used_bytes() <= 9e6
    assert len(list(store.results("bridge", 0, 3000 * NS))) == 3000
    [_, summary] = keep_house(0.003)
    assert "retention.disk_gb_per_structure" in summary
    assert store.space.used_bytes() <= 2.7e6
    assert store.journal.last_id() == 20_000
    assert "out of disk space" in status_page(Config((STRUCTURE,)), store, 0, connected=True)


def test_a_full_disk_drops_the_ballast_and_makes_room_inside_the_file(
    store, keep_house, tmp_path, monkeypatch
):
    assert (tmp_path / ".ballast").exists()
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
        [summary] = keep_house(4)
    assert "the disk is full" in summary
    assert not (tmp_path / ".ballast").exists()
    assert 0.8 < store.space.used_bytes() / store.space.file_bytes() < 0.91
    monkeypatch.setattr("time.time_ns", lambda: store.alerts.of(None)[0].seen_ns + 900 * NS)
    keep_house(4)
    assert (tmp_path / ".ballast").exists()
    assert store.alerts.of(None)[0].closed_ns


@pytest.mark.parametrize("days", [31, 11 * 365, -40 * 365])
def test_a_wrong_date_deletes_nothing(store, tmp_path, monkeypatch, days):
    store.journal.append([("bridge", Block("A", 0, 100, np.zeros(100)))])
    store.record(STRUCTURE, [Assessment("bridge", 0, "healthy")], 0, None)
    config, true_s = (
        Config(
            (STRUCTURE,), str(tmp_path), Mqtt(f"mqtt://127.0.0.1:{free_port()}"), http=Http("127.0.0.1:0")
        ),
        time.time(),
    )
    for shift_s in (days * DAY_S, 0):
        monkeypatch.setattr("time.time", lambda shift_s=shift_s: true_s + shift_s)
        with Daemon(config) as daemon:
            eventually(lambda: daemon.metrics.registry.get_sample_value("spanwatch_store_bytes"))
    assert store.journal.has_readings("bridge")
    assert not store.results("bridge", 0, 0).thinned()


def test_rows_expire_after_the_daemon_has_run_for_long_enough_and_that_is_logged(store, tmp_path, caplog):
    store.journal.append([("bridge", Block("A", 0, 100, np.zeros(100)))])
    store.clock = RunningClock(store.space.last_stamp_s() + 8 * DAY_S)
    with caplog.at_level("INFO", "spanwatch"):
        health = Health([STRUCTURE], Disk(tmp_path))
        Housekeeping(Config((STRUCTURE,)), store, Metrics(), health, Outage([])).round(Event())
    assert not store.journal.has_readings("bridge")
    assert "1 of journal for age" in caplog.text


def test_each_spell_without_writes_is_told_once_and_stored_afterwards(store, tmp_path, webhook, monkeypatch):
    monkeypatch.setattr("spanwatch.store.disk.PATIENCE_S", 0)
    monkeypatch.setattr("spanwatch.store.disk.RETRY_S", 0)
    health, outage = (
        Health([STRUCTURE], Disk(tmp_path)),
        Outage(recipients(Alerts((f"json://{webhook.address}/",)))),
    )
    housekeeping, stop = Housekeeping(Config((STRUCTURE,)), store, Metrics(), health, outage), Event()
    full = sqlite3.OperationalError()
    full.sqlite_errorcode = sqlite3.SQLITE_FULL

    def write():
        housekeeping.round(stop)
        if failures:
            raise failures.pop()

    for spells in (1, 2):
        failures = [full] * 3
        health.disk.insist(write, stop)
        assert len(webhook.received) == spells
        housekeeping.round(stop)
        assert [alert.finding.cause for alert in store.alerts.of(None)] == [Cause.STORE_OUTAGE] * spells


def test_people_are_told_when_influxdb_fails_and_again_when_results_are_lost(store, tmp_path, monkeypatch):
    store.route([Influx.address])
    store.record(STRUCTURE, [Assessment("bridge", t * NS, "healthy") for t in range(3)], 0, None)
    config, metrics = Config((STRUCTURE,), influxdb=InfluxDB("http://127.0.0.1:1")), Metrics()
    housekeeping = Housekeeping(config, store, metrics, Health([STRUCTURE], Disk(tmp_path)), Outage([]))
    start_s = store.clock()

    def open_after(seconds):
        store.clock = lambda: start_s + seconds
        monkeypatch.setattr("time.time_ns", lambda: round((start_s + seconds) * NS))
        housekeeping.round(Event())
        return {alert.finding.cause: alert.finding.summary for alert in store.alerts.open(None)}

    assert not open_after(60)
    assert list(open_after(3600)) == [Cause.INFLUXDB_FAILING]
    assert "3 result(s) expired" in open_after(31 * DAY_S)[Cause.POINTS_LOST]
    store.outbox.remove(store.outbox.peek("influxdb", 9))
    assert list(open_after(32 * DAY_S)) == [Cause.POINTS_LOST]
    metrics.rejected_points.inc(2)
    assert "2 point(s) were refused" in open_after(33 * DAY_S)[Cause.POINTS_LOST]
