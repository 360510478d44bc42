"""`spanwatch identify`, from a file to what it prints."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.signal import lfilter

from spanwatch.cli import main

FREQUENCIES_HZ = [4.0, 11.0]
SHAPES = np.array([[0.7, 1.0, 0.6], [1.0, 0.1, -0.8]])


@pytest.fixture(scope="module")
def deck(tmp_path_factory):
    """Two modes at three accelerometers, beside a dead one and a strain gauge."""
    rng = np.random.default_rng(0)
    response = 0.05 * rng.normal(size=(30000, 3))
    for frequency, shape in zip(FREQUENCIES_HZ, SHAPES, strict=True):
        pole = np.exp((-0.02 + 1j) * 2 * np.pi * frequency / 100)
        modal = lfilter([1, -1], np.poly([pole, pole.conj()]).real, rng.normal(size=30000))
        response += np.outer(modal / modal.std(), shape)
    path = tmp_path_factory.mktemp("identify") / "deck.csv"
    table = np.c_[np.arange(30000) / 100, response, np.zeros(30000), rng.normal(size=30000)]
    np.savetxt(path, table, "%.5f", ",", header="time,A1,A2,A3,A4,S1 [um/m]", comments="")
    return str(path)


@pytest.fixture
def identify(capsys):
    def identify(*arguments):
        assert main(["identify", *map(str, arguments)]) == 0
        return capsys.readouterr().out

    return identify


@pytest.mark.parametrize("method", ["ssi", "era"])
def test_json_has_the_modes_faults_and_channels(identify, deck, method):
    result = json.loads(identify(deck, "--json", "--method", method))
    assert [mode["frequency_hz"] for mode in result["modes"]] == pytest.approx(FREQUENCIES_HZ, rel=0.01)
    for mode, shape in zip(result["modes"], SHAPES, strict=True):
        assert mode["shape"] == pytest.approx([*shape, 0], abs=0.05)
        assert mode["damping_ratio"] == pytest.approx(0.02, abs=0.01)
        assert 0 < mode["frequency_sd_hz"] < 0.05
    assert [fault["sensor"] for fault in result["faults"]] == ["A4"]
    assert result["channels"] == ["A1", "A2", "A3", "A4"]
    assert [item["channel"] for item in result["left_out"]] == ["S1"]


def test_the_table_says_what_the_json_does(identify, deck):
    result, text = json.loads(identify(deck, "--json")), identify(deck, "--rejected")
    for mode in result["modes"]:
        assert f"{mode['frequency_hz']:.4f} ± {mode['frequency_sd_hz']:.4f}" in text
    for part in ("300.0 s at 100 Hz", "Faults:\n  A4:", "Left out:\n  S1: its unit", "Rejected poles:"):
        assert part in text
    assert all(pole["reason"] in text for pole in result["rejected"])
    assert "Rejected" not in identify(deck)


def test_the_csv_says_what_the_json_does(identify, deck, tmp_path):
    modes = json.loads(identify(deck, "--json", "--csv", tmp_path / "modes.csv"))["modes"]
    rows = list(csv.DictReader((tmp_path / "modes.csv").read_text().splitlines()))
    for row, mode in zip(rows, modes, strict=True):
        assert [float(row[key]) for key in ("frequency_hz", "mpc", "shape A3", "shape_sd A1")] == [
            *(mode["frequency_hz"], mode["mpc"], mode["shape"][2], mode["shape_sd"][0])
        ]
        assert (row["uncertain"], mode["uncertain"]) == ("", None)


def test_a_long_file_shows_progress_on_standard_error_alone(deck, capsys, monkeypatch):
    monkeypatch.setattr("spanwatch.cli.identify._PATIENCE_S", 0)
    assert main(["identify", deck, "--json"]) == 0
    printed = capsys.readouterr()
    assert "% read" in printed.err
    assert json.loads(printed.out)["modes"]


@pytest.mark.parametrize("channels", [["A3", "A1"], ["A3,A1"]])
def test_channels_are_taken_in_the_order_given(identify, deck, channels):
    result = json.loads(identify(deck, "--json", "--channels", *channels))
    assert result["channels"] == ["A3", "A1"]
    assert result["modes"][1]["shape"] == pytest.approx([-0.8, 1], abs=0.05)


def test_the_files_times_can_be_overruled(identify, deck):
    result = json.loads(identify(deck, "--json", "--no-timestamps", "--fs", 50))
    assert [2 * mode["frequency_hz"] for mode in result["modes"]] == pytest.approx(FREQUENCIES_HZ, rel=0.01)


def test_the_plot_has_room_for_shapes_only_where_there_are_modes(identify, deck, tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(size=(20000, 2)))
    assert "No modes found" in identify(tmp_path / "noise.npy", "--fs", 100, "--plot", tmp_path / "noise.png")
    identify(deck, "--plot", tmp_path / "deck.png")
    assert len(imread(tmp_path / "deck.png")) > len(imread(tmp_path / "noise.png"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--fs", "200"], "own rate is 100 Hz"),
        (["--channels", "B1"], "no channel 'B1'"),
        (["--plot", "absent/deck.png"], "cannot write absent/deck.png"),
        (["--csv", "absent/deck.csv"], "cannot write absent/deck.csv"),
        (["--plot", "deck.docx"], "not supported"),
    ],
)
def test_bad_input_exits_with_2_and_the_cause(deck, capsys, arguments, cause):
    assert main(["identify", deck, *arguments]) == 2
    assert cause in capsys.readouterr().err


def test_it_needs_no_config_and_imports_no_library_that_it_does_not_use(deck, tmp_path):
    script = (
        "import sys; from spanwatch.cli import main; status = main(sys.argv[1:]); "
        "sys.exit(status or ' '.join({'torch', 'matplotlib', 'h5py', 'nptdms'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script, "identify", deck], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
