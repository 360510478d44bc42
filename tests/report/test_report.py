import csv
import io
from pathlib import Path

import pytest
from msgspec.structs import replace

from spanwatch.analyses.results import Vibration
from spanwatch.cli import main
from spanwatch.commissioning.adoption import adopt_baseline
from spanwatch.commissioning.files import baseline_path, load_commissioning
from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import Config, Limits, Retention, Sensor, Structure
from spanwatch.monitor.assessment import Assessment, Loss
from spanwatch.report.availability import Availability
from spanwatch.report.figures import Evidence
from spanwatch.report.period import period_report
from spanwatch.report.table import write_results
from spanwatch.report.vibration import PIECE_NS, vibration_of
from spanwatch.samples import NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.store.store import Store
from tests.watched import DAMAGE_S, END_S, START_NS

BARE = Structure("bare", 100, (Sensor("A1", 0),))
HOUR_NS = 3600 * NS


def test_a_report_tells_of_its_own_period(watched):
    [structure] = watched.structures
    with Store(watched.state_dir) as store:
        before, whole, late = (
            period_report(watched, structure, store, START_NS, START_NS + seconds * NS)
            for seconds in (DAMAGE_S, END_S, END_S + 3 * 3600)
        )
    assert ">healthy<" in before
    assert "damage at E22" not in before
    for fact in (
        ">damaged<",
        "damage at E22",
        "Blind spots",
        load_commissioning(watched, structure)[0].fingerprint,
    ):
        assert fact in whole
    assert "have no verdict" not in whole
    assert "Earlier baseline" not in whole
    assert "last 3 h have no verdict" in late


def test_a_report_names_a_baseline_that_has_since_been_replaced(store, tmp_path):
    judged = [Assessment("bare", hour * HOUR_NS, "healthy", baseline="0123abcd") for hour in (1, 2)]
    later = Assessment("bare", 3 * HOUR_NS, "healthy", baseline="4567cdef")
    store.record(BARE, [Assessment("bare", 0, "learning"), *judged, later], 0, None)
    report = period_report(Config((BARE,), str(tmp_path)), BARE, store, 0, 3 * HOUR_NS)
    assert "4567cdef, whose file is gone" in report
    assert "0123abcd gave the verdicts from about 1970-01-01 01:00:00 UTC to 1970-01-01 02:00:00" in report


def test_a_report_hides_neither_brief_damage_nor_a_gap(store, tmp_path):
    times = {0: "healthy", 600 * NS: "damaged", 900 * NS: "healthy", 3 * HOUR_NS: "healthy"}
    store.record(BARE, [Assessment("bare", *each) for each in times.items()], 0, None)
    store.space.expire(Retention(), 1e10)
    slots = Availability.of(BARE, store.results("bare", 0, 3 * HOUR_NS)).slots
    assert slots == ["damaged", "no verdict", "no verdict", "healthy"]
    config = Config((BARE,), str(tmp_path))
    assert "judged damaged earlier" in period_report(config, BARE, store, 0, 3 * HOUR_NS)
    assert "No results are stored" in period_report(config, BARE, store, HOUR_NS, 2 * HOUR_NS)


def test_a_shape_lies_on_the_baselines_whatever_its_sign_and_omits_a_dead_sensor(watched):
    [structure] = watched.structures
    with Store(watched.state_dir) as store:
        verdict = store.latest(structure.name).assessment
    turned = {n: replace(mode, shape=tuple(-2 * v for v in mode.shape)) for n, mode in verdict.modes.items()}
    evidence = Evidence(structure, replace(verdict, modes=turned), [], baseline_path(watched, structure))
    shape = next(evidence.shapes())
    [now], [usual] = shape.now, shape.baseline
    assert dict(now) == pytest.approx(dict(usual[:4]), abs=0.05)


def test_results_export_with_every_zone_and_no_formula(store):
    later = Assessment("bare", 5 * NS, "damaged", '=1+1, "x"', {"@z": Loss(0.1, 0.05, 0.15)})
    store.record(BARE, [Assessment("bare", 0, "learning"), later], 0, None)
    write_results(file := io.StringIO(), store.results("bare", 0, 5 * NS))
    first, second = csv.DictReader(io.StringIO(file.getvalue()))
    assert (first["time"], first["loss @z"]) == ("1970-01-01T00:00:00Z", "")
    assert (second["reason"], second["high @z"]) == ('\'=1+1, "x"', "0.15")


def test_a_zone_that_only_one_result_has_gets_its_columns(store, monkeypatch):
    monkeypatch.setattr("spanwatch.report.table.SAMPLED", 2)
    verdicts = [Assessment("bare", second * NS, "healthy") for second in range(500)]
    verdicts[450] = replace(verdicts[450], zones={"z": Loss(0.1, 0.05, 0.15)})
    store.record(BARE, verdicts, 0, None)
    write_results(file := io.StringIO(), store.results("bare", 0, 500 * NS))
    losses = [row["loss z"] for row in csv.DictReader(io.StringIO(file.getvalue()))]
    assert losses == [""] * 450 + ["0.1"] + [""] * 49


def test_each_minute_of_a_long_period_counts_once(store):
    structure = replace(BARE, sensors=(Sensor("A1", 0),), limits=Limits(peak_m_s2=1))
    for minute, peak in ((-1, 0.5), (0, 0.7), (1, 2.0), (2, 0.25)):
        levels = {"A1": Vibration(0.1, peak)}
        store.peaks.keep(structure, Assessment("bare", PIECE_NS + minute * 60 * NS, "healthy", levels=levels))
    [found] = vibration_of(structure, store.peaks, 0, 2 * PIECE_NS)
    assert list(found.seconds.values()) == [180, 60]
    assert (found.peak_m_s2, found.peak_ns) == (2, PIECE_NS)
    assert [size for _, size in found.trend.points] == pytest.approx([0.7, 2])


def test_the_command_exports_a_period_and_refuses_bad_input(watched, tmp_path):
    def report(name, *words):
        return main(
            ["report", "-c", str(tmp_path / "watched/config.toml"), "--out", str(tmp_path / name), *words]
        )

    assert report("r.csv", "--from", "2026-07-01T10:29", "--to", "2026-07-01T10:30") == 0
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert [float(row["loss E22"]) for row in rows] == pytest.approx([0.2] * 4, abs=0.05)
    assert report("r.pdf") == report("absent/r.html") == 2
    assert report("r.html", "--from", "2027-02-01", "--to", "2027-01-01") == 2


def test_a_report_keeps_to_the_baseline_and_model_of_its_period(watched):
    [structure] = watched.structures
    old = load_commissioning(watched, structure)[0]
    adopt_baseline(
        watched, structure, learn_baseline(structure, [Bridge(structure, "dense").stream(800)]), True, True
    )
    with Store(watched.state_dir) as store:
        report = period_report(watched, structure, store, START_NS, START_NS + END_S * NS)
    assert f"trained for baseline {old.fingerprint}" in report
    assert "Blind spots" in report
    assert load_commissioning(watched, structure)[0].fingerprint not in report


def test_a_report_from_recordings_leaves_the_state_alone(watched, tmp_path):
    def files():
        return {path: path.read_bytes() for path in Path(watched.state_dir).rglob("*") if path.is_file()}

    before, config = files(), ["-c", str(tmp_path / "watched/config.toml")]
    recording, report = str(tmp_path / "archive.mat"), tmp_path / "r.html"
    simulated = [
        "--traffic",
        "dense",
        "--seconds",
        "1000",
        "--damage",
        "E7:0.4",
        "--start",
        "2026-07-02",
        "--seed",
        "1",
    ]
    assert main(["simulate", *simulated, "--out", recording, *config]) == 0
    assert main(["report", recording, "--out", str(report), *config]) == 0
    for fact in (">damaged<", "damage at E7", "recordings archive.mat", "2026-07-02 00:16:40", "Blind spots"):
        assert fact in report.read_text()
    assert files() == before
