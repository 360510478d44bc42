import json
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from paho.mqtt.publish import single

from spanwatch.cli import main
from spanwatch.cli.common import parse_time
from spanwatch.config import load_config
from spanwatch.errors import InputError
from spanwatch.finding import Cause, Finding
from spanwatch.formats.payloads import encode
from spanwatch.monitor.assessment import Assessment, Loss
from spanwatch.samples import NS, Block, Scalar
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.broker import free_port
from spanwatch.store.store import Store
from testbed.servers import Spanwatch, eventually, example_structure

T0 = 1_798_761_600


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        returned = main(words)
        output = capsys.readouterr()
        assert returned == status, output.err
        if "--json" in words:
            return [json.loads(line) for line in output.out.splitlines()]
        return output.err if status else output.out

    return run


def write_recording(folder, seconds):
    structure = load_config(folder / "config.toml").structures[0]
    np.save(folder / "deck.npy", Bridge(structure, "dense").samples(seconds))


def test_init_never_overwrites(cli, tmp_path):
    assert "spanwatch init" in cli("status", status=2)
    cli("init")
    assert "No samples have arrived" in cli("status")
    (tmp_path / "config.toml").write_text("mine")
    assert "exists already" in cli("init", status=2)
    assert (tmp_path / "config.toml").read_text() == "mine"


def test_status_and_alerts(cli, tmp_path):
    cli("init")
    [structure] = load_config(tmp_path / "config.toml").structures
    finding = Finding(Cause.DAMAGE, "E7", "warning", "E7 has lost 10 %.", 0.1)
    verdict = Assessment("three-span", 0, "damaged", zones={"E7": Loss(0.1, 0.08, 0.12)}, findings=(finding,))
    with Store(tmp_path / "state") as store:
        store.record(structure, [verdict], 0, None)
    assert "damaged; E7 10.0 % (8.0 to 12.0 %)" in cli("status")
    assert cli("status", "--json")[0]["alerts"] == cli("alerts", "--json")
    assert "--reason" in cli("alerts", "close", "1", status=2)
    assert "no open alert 2" in cli("alerts", "close", "2", "--reason", "typo", status=2)
    cli("alerts", "close", "1", "--reason", "bearing replaced")
    assert cli("alerts") == "No open alerts.\n"
    assert cli("alerts", "--all", "--json")[0]["close_reason"] == "bearing replaced"


def test_assess_prints_a_line_a_window_and_changes_nothing(cli, tmp_path):
    (tmp_path / "config.toml").write_text(example_structure(window_s=160))
    write_recording(tmp_path, 180)
    lines = cli("assess", "deck.npy", "--json")
    assert [line["elapsed_s"] for line in lines] == [160, 165, 170, 175, 180]
    expected = {"structure": "three-span", "source": "deck.npy", "time": None, "state": "learning"}
    assert lines[0].items() >= (expected | {"zones": {}, "location_m": None, "faults": []}).items()
    assert lines[0]["modes"][0]["frequency_hz"] == pytest.approx(9.44, abs=0.1)
    assert cli("assess", "deck.npy").count("learning") == 2
    assert not (tmp_path / "state").exists()


def test_replay_starts_a_file_where_it_is_told(cli, tmp_path, mosquitto):
    with Spanwatch(tmp_path, f'[mqtt]\nurl = "{mosquitto.url}"\n{example_structure(window_s=160)}'):
        write_recording(tmp_path, 160)
        cli("replay", "deck.npy", "--start", "2020-01-01T00:00:00Z")
        eventually(lambda: cli("status", "--json")[0].get("time") == "2020-01-01T00:02:40Z")


def test_replay_refuses_a_real_bridge_and_says_when_there_is_no_broker(cli, tmp_path):
    real = example_structure("real").replace("simulated = true", "")
    tables = f'[mqtt]\nurl = "mqtt://127.0.0.1:{free_port()}"\n{real}{example_structure("copy")}'
    (tmp_path / "config.toml").write_text(tables)
    write_recording(tmp_path, 60)
    assert "add --structure, one of real, copy" in cli("replay", "deck.npy", status=2)
    assert "choose from real, copy" in cli("replay", "deck.npy", "--structure", "rael", status=2)
    assert "simulated = true" in cli("replay", "deck.npy", "--structure", "real", status=2)
    assert "cannot reach the broker" in cli("replay", "deck.npy", "--structure", "copy", status=1)


def test_the_samples_around_an_alert_are_exported_once_and_with_harmless_names(cli, tmp_path):
    (tmp_path / "config.toml").write_text(example_structure(window_s=100).replace('"A1"', '"=A,1"'))
    [structure] = load_config(tmp_path / "config.toml").structures
    samples = np.random.default_rng(0).normal(size=(500, 100, 5)).astype(np.float32)
    blocks = [
        Block(sensor, (T0 + second) * NS, 100, samples[second, :, column])
        for second in range(500)
        for column, sensor in enumerate(structure.deck_ids)
    ]
    finding = Finding(Cause.DAMAGE, "E7", "warning", "E7 has lost 10 %.", 0.1)
    with Store(tmp_path / "state") as store:
        store.journal.append(("three-span", block) for block in blocks * 2)
        store.record(
            structure, [Assessment("three-span", (T0 + 300) * NS, "damaged", findings=(finding,))], 0, 0
        )
    assert cli("export", "--json") == [
        {"from": "2027-01-01T00:03:20Z", "to": "2027-01-01T00:06:40Z", "alert": 1}
    ]
    cli("export", "--alert", "1", "--out", "alert.npy")
    assert np.array_equal(np.load("alert.npy"), samples[200:400].reshape(-1, 5))
    cli("export", "--from", str(T0), "--to", str(T0 + 5), "--out", "start.csv")
    assert (tmp_path / "start.csv").read_text().startswith("time,%3DA%2C1 [m/s^2],A2 ")
    assert "no alert 2" in cli("export", "--alert", "2", "--out", "x.csv", status=2)
    assert "no samples" in cli(
        "export", "--from", "2020-01-01", "--to", "2020-01-02", "--out", "x.csv", status=2
    )


def test_the_stored_samples_of_a_renamed_sensor_are_exported_and_missed_in_a_baseline(cli, tmp_path, caplog):
    (config := tmp_path / "config.toml").write_text(example_structure(window_s=160))
    stream = Bridge(load_config(config).structures[0], "dense").stream(800, start_ns=T0 * NS)
    with Store("state") as store:
        store.journal.append(("three-span", reading) for reading in stream.readings())
    period = "--from", str(T0), "--to", str(T0 + 800)
    cli("export", *period, "--out", "before.npy")
    config.write_text(config.read_text().replace('"A3"', '"B3"'))
    cli("export", *period, "--out", "after.npy")
    assert np.array_equal(np.load("after.npy")[:, 5], np.load("before.npy")[:, 2])
    assert "no sensor A3" in caplog.text
    cli("baseline", *period)
    assert "stored for sensor A3" in caplog.text


def test_status_shows_the_alerts_of_a_structure_that_has_left_the_config(cli):
    cli("init")
    with Store("state") as store:
        store.alerts.raise_once("former", Finding(Cause.DAMAGE, "E7", "critical", "text"), 0)
    assert "former, damage at E7" in cli("status")


def test_shards_divide_the_structures_among_daemons(cli, tmp_path, mosquitto):
    names = ("north", "middle", "south")
    tables = f'[mqtt]\nurl = "{mosquitto.url}"\n' + "".join(map(example_structure, names))
    with ExitStack() as stack:
        for shard in "12":
            (tmp_path / shard).mkdir()
            daemon = Spanwatch(tmp_path / shard, tables)
            daemon.command += ["--shard", f"{shard}/2"]
            stack.enter_context(daemon)
        for name in names:
            single(
                *encode(name, Scalar("air", "temperature", 0, 5)),
                1,
                hostname="127.0.0.1",
                port=mosquitto.port,
            )
        first, second = (stack.enter_context(Store(tmp_path / shard / "state")).journal for shard in "12")
        eventually(lambda: first.last_id() + second.last_id() == 3)
        shares = [[entry.structure for entry in journal.after(0, 9)] for journal in (first, second)]
    assert shares == [["north", "south"], ["middle"]]
    assert "N at most 3" in cli("run", "-c", str(daemon.config), "--shard", "1/4", status=2)


def test_a_structure_stays_in_its_shard_however_the_config_is_edited(cli, tmp_path, monkeypatch):
    watched = []
    monkeypatch.setattr(
        "spanwatch.cli.run.serve", lambda _, own, __: watched.append("".join(sorted(s.name for s in own)))
    )

    def shares(names, count=2):
        watched.clear()
        for shard in range(1, count + 1):
            config = tmp_path / f"{shard}.toml"
            config.write_text(f'state_dir = "state{shard}"\n' + "".join(map(example_structure, names)))
            cli("run", "-c", str(config), "--shard", f"{shard}/{count}")
        return watched

    assert shares("abc") == ["ac", "b"]
    assert shares("abcd") == ["ac", "bd"]
    assert shares("edcab") == ["ace", "bd"]
    assert shares("bce") == ["ce", "b"]
    assert shares("abcde", 3) == ["ad", "be", "c"]
    (tmp_path / "state1" / "shards.json").write_text("{")
    assert "is damaged" in cli("run", "-c", str(tmp_path / "1.toml"), "--shard", "1/3", status=2)


def test_only_training_imports_torch():
    script = (
        "import sys; from spanwatch.cli import assess, check, report, run; sys.exit('torch' in sys.modules)"
    )
    assert not subprocess.run([sys.executable, "-c", script]).returncode


def test_status_imports_nothing_slow(cli):
    cli("init")
    script = "import sys; from spanwatch.cli import main; main(['status']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "spanwatch.store.store" in modules
    assert not {"torch", "scipy.signal", "pandas", "matplotlib", "apprise", "influxdb_client"} & set(modules)


@pytest.mark.parametrize("text", ["2027-01-01", "20270101", "2027-01-01 01:00+01:00", "1798761600.0"])
def test_times_are_utc_unless_they_say_otherwise(text):
    assert parse_time(text) == 1_798_761_600 * NS


@pytest.mark.parametrize("text", ["01/02/2027", "1798761600000", "nan", "1900-01-01"])
def test_an_unclear_time_is_refused(text):
    with pytest.raises(InputError, match="is not a time"):
        parse_time(text)
