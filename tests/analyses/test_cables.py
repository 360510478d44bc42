import json

import numpy as np
import pytest

from spanwatch.analyses.baseline import SlowBaseline
from spanwatch.analyses.tension import frequencies_hz, measure_tension
from spanwatch.cli import main
from spanwatch.config import Cable, Structure
from spanwatch.monitor.monitor import assess
from spanwatch.samples import NS, Block, Stream
from testbed.cables import Stay, shaken
from testbed.standins import standin

CONFIG = """[[structures]]
name = "stays"
sample_rate_hz = 50
hop_s = 100
cables = [{ name = "S12", sensor = "C1", length_m = 90, mass_kg_per_m = 60, ends = "pinned" }]
"""


@pytest.fixture
def light(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return standin("light") or pytest.skip("the stand-ins are absent")


def test_without_force_the_clamped_cable_is_the_textbooks_beam():
    hz = frequencies_hz(np.arange(2, 5), 1, 1e-3, 1e3, clamped=True)
    assert np.sqrt(2 * np.pi * hz) == pytest.approx([7.8532, 10.9956, 14.1372], rel=2e-4)


@pytest.mark.parametrize("seed", range(100, 108))
def test_the_force_in_a_random_cable_of_finite_elements(seed):
    stay = Stay.draw(seed)
    record = stay.record(800, seed)
    record[5000:9000] = np.nan
    found = measure_tension(record + 9.8, stay.fs, stay.as_configured())
    assert 1000 * found.force_kn == pytest.approx(stay.force_n, rel=0.01)
    exact = measure_tension(record, stay.fs, stay.as_configured(ends=None, length_sd_m=0, mass_sd_kg_per_m=0))
    assert 0.998 * exact.low < stay.force_n / 1000 < 1.002 * exact.high


@pytest.mark.parametrize("numbers", [range(9, 16), range(1, 16, 2), [2, 3, 5, 6, 8, 9, 11]])
def test_harmonics_are_numbered_rightly_whichever_are_missing(numbers):
    hz = [*(1.3 * n * np.sqrt(1 + 1e-4 * n**2) for n in numbers), 0.65, 2.0, 4.4]
    record = shaken(hz, [0.001] * len(hz), [1] * len(hz), 800, 50, np.random.default_rng(0))
    found = measure_tension(record, 50, Cable("S", "C", 90, 60, "pinned"))
    assert found.series.numbers.tolist() == list(numbers)
    assert found.force_kn == pytest.approx(60 * (180 * 1.3) ** 2 / 1000, rel=0.002)


def test_noise_and_a_beams_modes_give_no_force():
    rng, cable = np.random.default_rng(0), Cable("S", "C", 40, 60)
    for hz in ([], [1.2, 4.8, 10.8, 19.2]):
        assert measure_tension(shaken(hz, [0.005] * len(hz), [1] * len(hz), 800, 50, rng), 50, cable) is None


@pytest.mark.parametrize("seed", [9038, 9163, 9328, 9351])
def test_modes_of_a_deck_that_fall_near_a_series_by_chance_give_no_force(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(3, 16)
    modes = rng.uniform(0.3, 21, count), rng.uniform(0.003, 0.02, count), rng.uniform(0.3, 3, count)
    assert measure_tension(shaken(*modes, 1600, 50, rng), 50, Stay.draw(seed).as_configured()) is None


def test_identify_gives_the_force_without_a_config(light, capsys):
    np.save("stay.npy", light.stay(300, 3e6, 1, damping=0.0003))
    assert main(["identify", "stay.npy", "--fs", "50", "--length", "90"]) == 2
    assert (
        main(
            [
                "identify",
                "stay.npy",
                "--fs",
                "50",
                "--length",
                "90",
                "--mass",
                "60",
                "--ends",
                "pinned",
                "--json",
            ]
        )
        == 0
    )
    [cable] = json.loads(capsys.readouterr().out)["cables"].values()
    assert cable["force_kn"] == pytest.approx(3000, rel=0.002)
    assert cable["bending_stiffness_n_m2"] == pytest.approx(2.5e5, rel=0.1)


def test_a_structure_of_cables_alone_from_its_baseline_to_a_loss(light, tmp_path, capsys):
    def assessed(force_n):
        standin("recording").save("later.npz", light.stay(1800, force_n, 2), 50, 1_790_900_000, ["C1"])
        assert main(["assess", "later.npz", "--json"]) == 0
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    (tmp_path / "config.toml").write_text(CONFIG)
    first = assessed(3e6)
    assert (first["state"], first["cables"]["S12"]["force_kn"]) == (
        "learning",
        pytest.approx(3000, rel=0.002),
    )
    standin("recording").save("sound.npz", light.stay(3600, 3e6, 1), 50, 1_790_812_800, ["C1"])
    assert main(["baseline", "sound.npz"]) == 0
    assert assessed(3e6)["state"] == "healthy"
    lost = assessed(0.95 * 3e6)
    assert (lost["state"], [(f["kind"], f["subject"], f["loss"]) for f in lost["findings"]]) == (
        "damaged",
        [("cable", "S12", pytest.approx(0.05, abs=0.003))],
    )
    (tmp_path / "config.toml").write_text(CONFIG.replace("= 90", "= 85"))
    assert assessed(3e6)["state"] == "healthy"  # a corrected length is no change


def test_a_cable_that_cannot_be_judged_is_told():
    structure = Structure("stays", 20, hop_s=200, window_s=400, cables=(Cable("S", "C", 90, 60),))
    hz = 1.3 * np.arange(1, 7)
    record = shaken(hz, [0.001] * 6, [1] * 6, 8400, 20, np.random.default_rng(0)).astype(np.float32)
    blocks = [Block("C", 100 * i * NS, 20, part) for i, part in enumerate(np.split(record, 84))]
    *_, last = assess(structure, None, None, Stream("", True, lambda: iter(blocks)), SlowBaseline({}))
    assert [f.summary for f in last.findings] == ["no verdict for 2 h: cable S has no baseline"]
