import ssl
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from threading import Event, Thread
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace

from spanwatch.config import InfluxDB, Sensor, Structure
from spanwatch.daemon.delivery import deliver
from spanwatch.finding import Cause, Finding
from spanwatch.modal.results import Fault, Mode
from spanwatch.monitor.assessment import Assessment, Loss
from spanwatch.outputs.delivery import Undelivered
from spanwatch.outputs.health import Health
from spanwatch.outputs.influx import Influx
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.points import assessment_lines
from spanwatch.samples import NS
from spanwatch.store.disk import Disk
from spanwatch.store.store import Store
from testbed import servers
from testbed.influx import InfluxDB2, InfluxDB3
from testbed.servers import eventually, fetch
from tests.requirements import require

NAME, ZONE, SUMMARY = 'Pont d\'Iéna, a=b "x"', "mid span, n=1", 'It says "12 %", \\ and more.'
STRUCTURE = Structure(NAME, 100, (Sensor("A1", 0), Sensor("A2", 1)))
DAMAGED = Assessment(
    NAME,
    1_798_761_600 * NS,
    "damaged",
    zones={ZONE: Loss(0.12, 0.0, 0.14)},
    indicator={"f1": 9.4},
    modes={1: Mode(9.4, 0.01, 0.02, 0.001, (1.0, 0.5), (0.0, 0.0))},
    faults=(Fault("A2", "gain"),),
    findings=(Finding(Cause.DAMAGE, ZONE, "warning", SUMMARY, 0.12),),
)


@contextmanager
def delivering(folder, destination, metrics):
    stop = Event()
    with Store(folder) as store, Store(folder) as own:
        store.route([destination.address])
        thread = Thread(
            target=deliver, args=(destination, own.outbox, metrics, Health([], Disk(folder)), stop)
        )
        thread.start()
        try:
            yield store
            eventually(lambda: not store.outbox.backlog()[destination.address.name])
        finally:
            stop.set()
            thread.join()


def test_points_outlast_an_outage_and_keep_their_text(tmp_path, influxdb):
    influxdb.stop()
    metrics = Metrics()
    with delivering(
        tmp_path, Influx(InfluxDB(influxdb.url, api="v1"), [STRUCTURE], metrics), metrics
    ) as store:
        store.record(STRUCTURE, [DAMAGED], 0, None)
        store.alerts.close(1, "first line\nsecond line\\")
        failures = "spanwatch_delivery_failures_total", {"destination": "influxdb"}
        eventually(lambda: metrics.registry.get_sample_value(*failures))
        influxdb.start()
    assert influxdb.query("SELECT * FROM damage") == [
        {"time": DAMAGED.time_ns, "structure": NAME, "zone": ZONE, "loss": 0.12, "low": 0, "high": 0.14}
    ]
    assert influxdb.query("SELECT * FROM state")[0]["state"] == "damaged"
    assert influxdb.query("SELECT * FROM modes")[0]["frequency_hz"] == 9.4
    assert influxdb.query("SELECT * FROM fre_grarmsc1")[0]["f1"] == 9.4
    health = {row["sensor"]: row["ok"] for row in influxdb.query("SELECT * FROM sensor_health")}
    assert health == {"A1": True, "A2": False}
    opened, closed = influxdb.query("SELECT * FROM alerts")
    assert (opened["open"], opened["summary"]) == (True, SUMMARY)
    assert (closed["open"], closed["close_reason"]) == (False, "first line second line\\")


def test_a_rejected_point_blocks_no_other(influxdb):
    influxdb.query("CREATE DATABASE spanwatch")
    fetch(f"{influxdb.url}/write?db=spanwatch", f'fre_grarmsc1 f1="text" {DAMAGED.time_ns}'.encode())
    metrics = Metrics()
    batch = [replace(DAMAGED, time_ns=DAMAGED.time_ns + i * NS) for i in range(3)]
    Influx(InfluxDB(influxdb.url, api="v1"), [STRUCTURE], metrics).send(batch)
    assert len(influxdb.query("SELECT * FROM damage")) == 3
    assert metrics.registry.get_sample_value("spanwatch_rejected_points_total") == 3


def test_the_wrong_api_keeps_the_points_and_names_the_remedy(influxdb):
    with pytest.raises(Undelivered, match='api = "v1"'):
        Influx(InfluxDB(influxdb.url), [STRUCTURE], Metrics()).send([DAMAGED])


def test_the_v2_request_carries_the_token_and_its_errors_do_not(webhook, monkeypatch):
    monkeypatch.setenv("SPANWATCH_INFLUXDB_TOKEN", "hunter2")
    influx = Influx(InfluxDB(f"http://{webhook.address}/", "decks", org="roads"), [STRUCTURE], Metrics())
    webhook.refusals += [401, 400, 400, 503]  # a 400 for every point is no fault of the points
    for _ in range(3):
        with pytest.raises(Undelivered) as refusal:
            influx.send([DAMAGED])
        assert "hunter2" not in str(refusal.value)
    influx.send([DAMAGED])
    [(path, headers, body)] = webhook.received
    assert (path, headers["Authorization"]) == ("/api/v2/write?org=roads&bucket=decks", "Token hunter2")
    assert b"high=0.14,loss=0.12,low=0.0 1798761600000000000" in body


def test_influxdb_is_verified_and_checks_the_password(tmp_path, certificates, monkeypatch):
    require("influxd")
    settings = f'auth-enabled = true\nhttps-enabled = true\nhttps-certificate = "{certificates.server}"'
    with servers.InfluxDB(tmp_path, settings) as server:
        url = f"https://127.0.0.1:{server.port}"

        def send(**variables):
            for name, value in variables.items():
                monkeypatch.setenv(f"SPANWATCH_INFLUXDB_{name}", str(value))
            Influx(InfluxDB(url, api="v1"), [STRUCTURE], Metrics()).send([DAMAGED])

        context = ssl.create_default_context(cafile=certificates.authority)
        with closing(HTTPSConnection("127.0.0.1", server.port, context=context)) as admin:
            query = urlencode({"q": "CREATE USER me WITH PASSWORD 'hunter2' WITH ALL PRIVILEGES"})
            admin.request("POST", f"/query?{query}")
            assert admin.getresponse().status == 200
        with pytest.raises(Undelivered, match="certificate verify failed"):
            send(USERNAME="me", PASSWORD="hunter3")
        with pytest.raises(Undelivered, match="401") as refusal:
            send(CA_FILE=certificates.authority)
        assert "hunter" not in str(refusal.value)
        send(PASSWORD="hunter2")


@pytest.mark.parametrize("version", [InfluxDB2, InfluxDB3])
def test_later_versions_pass_the_check_and_one_refused_point_stops_no_other(webhook, version):
    webhook.answer, metrics = version(conflict="fre_grarmsc1"), Metrics()
    influx = Influx(InfluxDB(f"http://{webhook.address}"), [STRUCTURE], metrics)
    influx.test()
    batch = [replace(DAMAGED, time_ns=DAMAGED.time_ns + i * NS) for i in range(3)]
    influx.send(batch)
    lines = {line for verdict in batch for line in assessment_lines(verdict, STRUCTURE)}
    assert {line.partition(",")[0] for line in lines - webhook.answer.stored} == {"fre_grarmsc1"}
    assert metrics.registry.get_sample_value("spanwatch_rejected_points_total") == 3
