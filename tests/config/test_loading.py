from collections import Counter
from pathlib import Path

import pytest

from spanwatch.config import EXAMPLES, load_config
from spanwatch.credentials import secret
from spanwatch.errors import InputError

EXAMPLE = (EXAMPLES / "three-span.toml").read_text()
BEAM = EXAMPLE[EXAMPLE.index("[structures.beam]") :]


def load(tmp_path, text):
    (tmp_path / "config.toml").write_text(text)
    return load_config(tmp_path / "config.toml")


def test_the_example_loads_as_windows_saves_it(tmp_path):
    config = load(tmp_path, "\ufeff" + EXAMPLE.replace("\n", "\r\n"))
    assert config.state_dir == str(tmp_path / "state")
    assert config.http.address == ("127.0.0.1", 9470)
    assert config.structures[0].deck_ids == ("A1", "A2", "A3", "A4", "A5")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("window_s", "windows_s", "structures[0].windows_s: unknown key; did you mean window_s?"),
        ("x_m = 8.0", "x = 8.0", "structures[0].sensors[1].x: unknown key; "),
        ("[mqtt]", "[broker]", "broker: unknown key; this table takes structures, "),
        ("mass_kg_per_m = 5000", "", "structures[0].beam.mass_kg_per_m: is missing"),
        ("[[structures]]", "[structures]", "write [[structures]]"),
        ("hop_s = 5", 'hop_s = "5"', "structures[0].hop_s: expected a number, got text in quotes"),
        ("hop_s = 5", "hop_s = 5,5", "not valid TOML"),
        ("hop_s = 5", "hop_s = 0", "structures[0].hop_s: expected a number > 0"),
        ("hop_s = 5", "hop_s = 0.123", "hop_s: is 12.3 samples; make it a whole number, as 0.12 does"),
        ("hop_s = 5", "hop_s = 101", "lower hop_s to 100 or raise window_s to 1616"),
        ("hop_s = 5", 'network = "big"', 'network: must be one of "extended", "published"'),
        ("x_m = 8.0", "x_m = nan", "structures[0].sensors[1].x_m: is nan"),
        ("[6, 10, 6]", "[6, inf]", "structures[0].beam.spans_m[1]: is inf"),
        ("[6, 10, 6]", "[6, -10]", "structures[0].beam.spans_m[1]: expected a number > 0"),
        ("[6, 10, 6]", "[]", "beam.spans_m: is empty"),
        ('"A2"', '"A1"', "sensors[1].id: 'A1' is used twice"),
        ('"A2"', '"A/2"', "sensors[1].id: 'A/2' cannot be a name"),
        ('"three-span"', '".."', "structures[0].name: '..' cannot be a name"),
        ('"E7"', '"E7\\n"', "zones[0].name: 'E7\\n' cannot be a name"),
        ("x_m = 20.5", "x_m = 2050", "sensors[4].x_m: 2050 is off the deck"),
        ("to_m = 19.0", "to_m = 23", "zones[2].to_m: 23 is off the deck"),
        ("to_m = 3.5", "to_m = 3", "zones[0].to_m: the zone has no length"),
        ("to_m = 3.5", "to_m = 10.6", "zones[1].from_m: E22 overlaps E7"),
        (BEAM, "", "zones: need a model of the deck"),
        ("mqtt://127.0.0.1:1883", "127.0.0.1:1883", "mqtt.url: not a usable URL"),
        ("127.0.0.1:1883", "127.0.0.1:99999", "mqtt.url: not a usable URL"),
        ("# [influxdb]", '[influxdb]\nurl = "ftp://x"', "influxdb.url: not a usable URL"),
        ("# [influxdb]", '[influxdb]\nurl = "http://x"\napi = "v3"', 'influxdb.api: must be one of "v1"'),
        ("127.0.0.1:9470", "9470", "http.listen: not a host and port"),
        ("x_m = 8.0", 'x_m = 8, source = { format = "openeew", topic = "t" }', "[1].source.axis: is missing"),
        (
            "x_m = 8.0",
            'x_m = 8, source = { metric = "z" }',
            'source.metric: means nothing to format "native"',
        ),
        ("x_m = 8.0", 'x_m = 8, source = { topic = "a/#" }', "source.topic: must be one topic"),
        ("x_m = 8.0", 'x_m = 8, source = { format = "cpsens", topic = "t" }', "source.topic: write it as"),
        ("x_m = 8.0", "x_m = 8, source = { sign = 2 }", "source.sign: must be one of -1, 1"),
        ("x_m = 8.0", 'x_m = 8, source = { unit = "V" }', 'source.unit: must be one of "g"'),
        ("{ id", '{ source = { topic = "t" }, id', "sensors[1].source: reads the same samples as A1"),
        ("notify = []", 'notify = ["me@example.org"]', "alerts.notify[0]: not a URL"),
    ],
)
def test_a_mistake_is_refused_by_key(tmp_path, old, new, message):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, EXAMPLE.replace(old, new))
    assert message in str(refusal.value)


def test_a_missing_file_points_to_init(tmp_path):
    with pytest.raises(InputError, match="spanwatch init"):
        load_config(tmp_path / "config.toml")


def test_a_password_in_a_url_is_refused_and_not_repeated(tmp_path):
    with pytest.raises(InputError, match="SPANWATCH_MQTT_PASSWORD") as refusal:
        load(tmp_path, EXAMPLE.replace("mqtt://", "mqtt://me:hunter2@"))
    assert "hunter2" not in str(refusal.value)


def test_a_secret_comes_from_its_file_before_its_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("SPANWATCH_MQTT_PASSWORD", "plain")
    assert secret("MQTT_PASSWORD") == "plain"
    monkeypatch.setenv("SPANWATCH_MQTT_PASSWORD_FILE", str(tmp_path / "password"))
    with pytest.raises(InputError, match="SPANWATCH_MQTT_PASSWORD_FILE"):
        secret("MQTT_PASSWORD")
    (tmp_path / "password").write_text("filed\n")
    assert secret("MQTT_PASSWORD") == "filed"


def test_the_config_at_the_root_is_the_one_that_init_writes():
    assert (Path(__file__).parents[2] / "config.toml").read_text() == EXAMPLE


@pytest.mark.parametrize("count", [100, 500])
def test_a_large_fleets_hops_are_spread_in_time(tmp_path, count):
    table = '[[structures]]\nname = "b{}"\nsample_rate_hz = 100\nsensors = [{{ id = "A", x_m = 1 }}]\n'
    (path := tmp_path / "config.toml").write_text("".join(map(table.format, range(count))))
    seconds = Counter(each.hop_edge_ns(10**18) // 10**9 for each in load_config(path).structures)
    assert len(seconds) == (1 if count == 100 else 5)
    assert max(seconds.values()) <= 125
