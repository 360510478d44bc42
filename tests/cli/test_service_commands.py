import json
import subprocess
import sys

import numpy as np
import pytest

from spanwatch.cli import main
from spanwatch.cli.common import parse_time
from spanwatch.config import load_config
from spanwatch.daemon.broker import free_port
from spanwatch.errors import InputError
from spanwatch.monitor.assessment import Assessment, Finding, Loss
from spanwatch.samples import NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.store.store import Store
from tests.servers import Spanwatch, eventually, example_structure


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
    finding = Finding("damage", "E7", "warning", "E7 has lost 10 %.", 0.1)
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
