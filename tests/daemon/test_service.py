"""The daemon as a whole, on a short window and without a baseline."""

import pytest
from msgspec.structs import replace

from spanwatch.config import EXAMPLES, Config, Http, Mqtt, load_config
from spanwatch.daemon.service import Daemon
from spanwatch.errors import InputError
from spanwatch.monitor.monitor import Monitor, assess
from spanwatch.samples import NS
from spanwatch.simulator.bridge import simulate
from spanwatch.simulator.publisher import publish
from spanwatch.store.commissioning import baseline_path
from spanwatch.store.store import Store
from tests.servers import Spanwatch, eventually, example_structure, fetch

START_NS = 1_798_761_600 * NS
END_NS = START_NS + 400 * NS
NORTH = replace(load_config(EXAMPLES / "three-span.toml").structures[0], name="north", window_s=160)
SOUTH = replace(NORTH, name="south")
STREAM = simulate(NORTH, 400, start_ns=START_NS, traffic="dense")


def configured(folder, broker, *structures):
    return Config(structures, str(folder), Mqtt(broker.url), http=Http("127.0.0.1:0"))


def results(store, structure):
    return {a.time_ns: a for a in store.history(structure.name, START_NS, END_NS, 10_000)}


def test_a_killed_daemon_resumes_its_window_and_misses_no_verdict(tmp_path, mosquitto):
    blocks = list(STREAM.readings())
    tables = f'[mqtt]\nurl = "{mosquitto.url}"\n{example_structure("north", 160)}'
    with Spanwatch(tmp_path, tables) as daemon, Store(tmp_path / "state") as store:
        publish(mosquitto.url, NORTH, blocks[:-33], None)
        eventually(lambda: START_NS + 240 * NS in results(store, NORTH))
        daemon.process.kill()
        daemon.process.wait()
        publish(mosquitto.url, NORTH, blocks[-33:], None)
        daemon.start()
        eventually(lambda: END_NS in results(store, NORTH))
        live = results(store, NORTH)
    undisturbed = list(assess(NORTH, None, None, STREAM))
    assert list(live) == [assessment.time_ns for assessment in undisturbed]
    for expected in undisturbed:
        assert live[expected.time_ns].state == "learning"
        assert live[expected.time_ns].modes[1].frequency_hz == pytest.approx(expected.modes[1].frequency_hz)


def test_one_failing_structure_raises_an_alert_and_leaves_the_other_running(
    tmp_path, store, mosquitto, monkeypatch
):
    def monitor(structure, *commissioning):
        made = Monitor(structure, *commissioning)
        if structure is SOUTH:
            made.feed = lambda _: 1 / 0
        return made

    monkeypatch.setattr("spanwatch.daemon.watch.Monitor", monitor)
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
        publish(mosquitto.url, hasty, simulate(hasty, 20, start_ns=START_NS).readings(), None)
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
