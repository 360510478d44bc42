import json

import numpy as np
import pytest

from spanwatch.cli import main
from spanwatch.config import EXAMPLES
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage
from spanwatch.structures.calibration import modes_of
from spanwatch.structures.twin import beam_of

EXAMPLE = (EXAMPLES / "three-span.toml").read_text().replace("hop_s = 5", "hop_s = 100")
WITHOUT_MODEL = EXAMPLE[: EXAMPLE.index("[structures.beam]")] + "imported = true\n"
HEADER = "case,E7,E22,E38,frequency_hz,A1,A2,A3,A4,A5\n"


@pytest.fixture
def spanwatch(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives its last document, or else what it was refused with."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main([*line.split(), "--json"]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out.splitlines()[-1])

    return run


@pytest.fixture
def imported(tmp_path, baseline):
    (tmp_path / "config.toml").write_text(WITHOUT_MODEL)
    baseline.save(tmp_path / "state" / "three-span" / "baseline.npz")
    return tmp_path


def record(structure, path, losses, seed):
    events = [Damage(0, z.from_m, z.to_m, loss) for z, loss in zip(structure.zones, losses, strict=True)]
    np.save(path, Bridge(structure, events=events).samples(1600, seed=seed))


def table_of(structure, cases):
    """As from a package whose model is a tenth too soft, and whose shapes have any scale."""
    beam, lines = beam_of(structure), []
    for number, losses in enumerate(cases):
        condition = beam.damaged(beam.intact(), 0, 22, 0.1)
        for zone, loss in zip(structure.zones, losses, strict=True):
            condition = beam.damaged(condition, zone.from_m, zone.to_m, loss)
        modes = modes_of(beam, beam.readings(structure.sensors), condition, 5)
        for hz, shape in zip(modes.hz, modes.shapes * (-2) ** number, strict=True):
            lines.append(",".join(map(str, [f"case{number}", *losses, hz, *shape])))
    return HEADER + "\n".join(lines)


def losses_in(verdict):
    return [zone["loss"] for zone in verdict["zones"].values()]


def test_the_frame_example_from_init_to_a_verdict(spanwatch):
    spanwatch("init --example asce-frame")
    spanwatch("simulate --out healthy.npy --seconds 1600 --seed 1 --scatter 0.05")
    spanwatch("simulate --out damaged.npy --seconds 400 --seed 2 --scatter 0.05 --damage east1:0.6")
    spanwatch("baseline healthy.npy")
    assert spanwatch("train --quick")["classifier"]["strict"] > 0.8
    verdict = spanwatch("assess damaged.npy")
    assert [finding["subject"] for finding in verdict["findings"]] == ["east1"]
    assert verdict["zones"]["east1"]["loss"] == pytest.approx(0.6, abs=0.06)
    assert verdict["advice"]["condition"] == "severe"


def test_the_railway_example_has_the_frequencies_of_the_papers_model(spanwatch):
    spanwatch("init --example railway")
    hz = [mode["frequency_hz"] for mode in spanwatch("model")["modes"]]
    assert hz[:4] == pytest.approx([1.680, 6.102, 12.079, 18.713], abs=0.002)


def test_model_shows_before_and_after_and_a_refused_one_leaves_detection(spanwatch, imported, three_span):
    (imported / "config.toml").write_text(EXAMPLE.replace("8.29011e8", "1e9"))
    first = spanwatch("model")["modes"][0]
    assert [first[key] for key in ("frequency_hz", "measured_hz", "calibrated_hz", "calibrated_mac")] == (
        pytest.approx([10.364, 9.437, 9.437, 1], abs=0.005)
    )
    (imported / "config.toml").write_text(EXAMPLE.replace("[6, 10, 6]", "[11, 11]"))
    assert "too far" in spanwatch("model")["refused"]
    assert "too far" in spanwatch("train", 2)
    record(three_span, "test.npy", (0, 0.3, 0), 1)
    assert spanwatch("assess test.npy").items() >= {"state": "damaged", "zones": {}}.items()


def test_a_table_of_modes_stands_in_for_the_model(spanwatch, imported, three_span):
    cases = [(0, 0, 0), *(loss * row for loss in (0.2, 0.5) for row in np.eye(3))]
    (imported / "modes.csv").write_text(table_of(three_span, cases))
    spanwatch("train --quick --modes modes.csv")
    record(three_span, "test.npy", (0.3, 0.1, 0), 1)
    assert losses_in(spanwatch("assess test.npy")) == pytest.approx([0.3, 0.1, 0], abs=0.02)
    for from_m in (2, 4, 7, 10):  # in no zone, but near one
        np.save("test.npy", Bridge(three_span, events=[Damage(0, from_m, from_m + 0.5, 0.35)]).samples(1600))
        verdict = spanwatch("assess test.npy")
        assert (verdict["state"], verdict["zones"], verdict["location_m"]) == ("damaged", {}, None)
        assert [finding["subject"] for finding in verdict["findings"]] == [""]


def test_mirrored_recordings_teach_a_zone_that_none_of_them_damages(spanwatch, imported, three_span):
    lines = ["file,E7,E22,E38"]
    for i, losses in enumerate([(0.2, 0, 0), (0.5, 0, 0), (0, 0.2, 0), (0, 0.4, 0)], 1):
        record(three_span, f"{i}.npy", losses, i)
        lines.append(",".join(map(str, [f"{i}.npy", *losses])))
    (imported / "labels.csv").write_text("\n".join(lines))
    assert "no case damages E38" in spanwatch("train --recordings labels.csv", 2)
    assert spanwatch("train --quick --recordings labels.csv --mirror")["mirrored"]
    record(three_span, "test.npy", (0, 0.3, 0.3), 9)
    assert losses_in(spanwatch("assess test.npy")) == pytest.approx([0, 0.3, 0.3], abs=0.03)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "cannot be read"),
        (HEADER, "has no rows"),
        (HEADER.replace(",A5", ""), "has no column A5"),
        (HEADER + "a,20,0,0,9,1,1,1,1,1", "line 2: E7 must be the fraction of stiffness lost"),
        (HEADER + "a,0,0,0,9,1,1,,1,1", "line 2: A3 must be a number"),
        (HEADER + "a,0.2,0,0,9,1,1,1,1,1", "no healthy case"),
        (HEADER + "a,0,0,0,9,1,1,1,1,1", "too far from the structure"),
    ],
    ids=range(7),
)
def test_a_bad_table_is_refused(spanwatch, imported, table, message):
    (imported / "modes.csv").write_text(table)
    assert message in spanwatch("train --modes modes.csv", 2)
