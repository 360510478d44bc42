import json

import numpy as np
import pytest
from msgspec.structs import replace

from spanwatch.analyses.baseline import SlowBaseline
from spanwatch.cli import main
from spanwatch.commissioning.files import slow_baseline_path
from spanwatch.commissioning.habits import learn_habits, measured
from spanwatch.config import Limits, Sensor, Structure
from spanwatch.finding import Cause
from spanwatch.monitor.monitor import assess
from spanwatch.samples import DAY_S, NS, Block
from testbed import box as boxes
from testbed.box import Box, on_time
from testbed.slow import PER_DAY, years

PIER = Structure("pier", 100, (Sensor("P", 0, quantity="tilt"),))
WEATHER, ONSET = years(101, 50), 12
SINCE = np.arange(50 * PER_DAY) / PER_DAY - ONSET
SOUND = 0.2 * WEATHER.response  # with a daily swing of 0.2 mrad


def stream(values, *days, **options):
    return WEATHER.stream("P", "tilt", values, *days, **options)


@pytest.fixture(scope="module")
def baseline():
    return learn_habits(PIER, measured(PIER, stream(SOUND, 0, 10)))


def told(baseline, values, days, structure=PIER, **options):
    """Each cause, with the hours from the onset to its first finding."""
    verdicts = list(assess(structure, None, None, stream(values, 10, ONSET + days, **options), baseline))
    onset_s = WEATHER.time_s[WEATHER.day(ONSET)]
    return {f.cause: (each.time_ns / NS - onset_s) / 3600 for each in verdicts[::-1] for f in each.findings}


def test_a_sound_channel_is_healthy_and_near_what_is_expected(baseline):
    verdicts = list(assess(PIER, None, None, stream(SOUND, 10, 30), baseline))
    assert {each.state for each in verdicts} == {"healthy"}
    assert np.std([each.slow["P"].value - each.slow["P"].expected for each in verdicts]) < 0.15 * 0.2


def test_ground_that_follows_the_seasons_late_is_no_drift():
    weather = years(9002, 3666)

    def tilts(*days):
        return weather.stream("P", "tilt", 0.2 * weather.response, *days)

    learned = learn_habits(PIER, measured(PIER, tilts(0, 14)))
    assert {each.findings for each in assess(PIER, None, None, tilts(14, 160), learned)} == {()}


@pytest.mark.parametrize(("every", "size"), [(6, 0.1), (1, -0.1)])
def test_a_step_of_half_the_swing_is_told_within_six_hours(baseline, every, size):
    found = told(baseline, SOUND + size * (SINCE >= 0), 2, every=every)
    assert found == {Cause.MOVEMENT: pytest.approx(3, abs=3)}


def test_a_drift_of_half_the_swing_is_told_within_its_month(baseline):
    assert told(baseline, SOUND + 0.1 * SINCE.clip(0) / 30, 30) == {
        Cause.MOVEMENT: pytest.approx(360, abs=360)
    }


def test_a_seized_bearing_a_stuck_sensor_and_a_dead_one_are_told_apart(baseline):
    held, noise = SOUND[WEATHER.day(ONSET)], np.random.default_rng(0).normal(0, 0.002, len(SOUND))
    assert 0 < told(baseline, np.where(SINCE < 0, SOUND, held + noise), 3)[Cause.SEIZED] < 24
    assert list(told(baseline, np.where(SINCE < 0, SOUND, 5.0), 3)) == [Cause.SENSOR_FAULT]
    both = replace(PIER, sensors=(*PIER.sensors, Sensor("Q", 0, quantity="strain")))
    assert list(told(baseline, SOUND, 0, both)) == [Cause.SENSOR_DEAD]


def test_a_still_channel_is_sound_and_its_step_is_told():
    still = np.full(len(SOUND), 1.25)
    baseline = learn_habits(PIER, measured(PIER, stream(still, 0, 10)))
    assert told(baseline, still + 0.05 * (SINCE >= 0), 1) == {Cause.MOVEMENT: pytest.approx(3, abs=3)}


def test_a_glitch_and_a_dead_thermometer_are_no_movement(baseline):
    limited = replace(PIER, sensors=(replace(PIER.sensors[0], limits=Limits(high=2)),))
    glitch = SOUND + 9 * (SINCE == 0)
    assert told(baseline, glitch, 9, limited, thermometer=lambda c: np.where(SINCE < 1, c, np.nan)) == {
        Cause.SENSOR_DEAD: 26
    }
    assert told(None, SOUND + 9 * (SINCE >= 0), 1, limited) == {Cause.BEYOND_LIMIT: 1}
    saturated = np.where(SINCE < 0, SOUND, 9)
    assert told(None, saturated, 1, limited)[Cause.BEYOND_LIMIT] == 1


FAULTS = {
    "stuck": lambda c: np.where(SINCE < 0, c, c[WEATHER.day(ONSET)]),
    "zero": lambda c: np.where(SINCE < 0, c, 0),
    "6 °C too high": lambda c: c + 6 * (SINCE >= 0),
    "20 °C too low": lambda c: c - 20 * (SINCE >= 0),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_the_only_thermometer_is_no_movement(baseline, fault):
    assert list(told(baseline, SOUND, 12, thermometer=FAULTS[fault])) == [Cause.SENSOR_FAULT]


def test_a_large_step_is_told_although_the_thermometer_is_stuck(baseline):
    assert (
        72 < told(baseline, SOUND + 0.5 * (SINCE >= 3), 4, thermometer=FAULTS["stuck"])[Cause.MOVEMENT] < 78
    )


def test_a_channel_that_cannot_be_judged_is_told(baseline):
    renamed = SlowBaseline({"former": baseline.habits["P"]})
    assert told(renamed, SOUND, 0) == {Cause.NO_VERDICT: -44}
    assert told(None, SOUND, 0) == {}


def test_a_table_of_slow_readings_in_another_unit(tmp_path, monkeypatch, capsys):
    def table(name, values, from_day, to_day, unit="deg"):
        rows = slice(WEATHER.day(from_day), WEATHER.day(to_day), 6)
        cells = zip(
            WEATHER.time_s[rows].astype("datetime64[s]"),
            np.degrees(values[rows] / 1000),
            WEATHER.air_c[rows],
            strict=True,
        )
        lines = [f"{time};{tilt:.6f};{celsius}\n".replace(".", ",") for time, tilt, celsius in cells]
        (tmp_path / name).write_text(f"Date;p [{unit}];Temp [°C]\n" + "".join(lines[:5] + lines[7:]))
        return name

    monkeypatch.chdir(tmp_path)
    sensors = '[{ id = "A", x_m = 1 }, { id = "P", x_m = 0, quantity = "tilt" }]'
    (tmp_path / "config.toml").write_text(
        f'[[structures]]\nname = "pier"\nsample_rate_hz = 100\nsensors = {sensors}'
    )
    moved = SOUND + 0.2 * (SINCE >= 0)
    assert main(["baseline", table("sound.csv", SOUND, 0, 10, "mm")]) == 2
    assert main(["baseline", table("sound.csv", moved, 0, 14)]) == 2
    assert "not a unit of tilt" in (refusals := capsys.readouterr().err)
    assert "changes in a step" in refusals
    assert main(["baseline", table("sound.csv", SOUND, 0, 10)]) == 0
    assert main(["assess", table("later.csv", moved, 10, 13), "--json"]) == 0
    last = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert last["slow"]["P"]["value"] == pytest.approx(moved[WEATHER.day(13) - 6], abs=1e-4)
    assert last["slow"]["P"]["value"] - last["slow"]["P"]["expected"] == pytest.approx(0.2, abs=0.05)
    assert ("movement", "P") in {(finding["kind"], finding["subject"]) for finding in last["findings"]}


@pytest.mark.parametrize("case", ["alone", "the accelerometers have failed", "sent once a day"])
def test_the_daemon_tells_of_a_step_across_restarts(tmp_path, monkeypatch, baseline, case):
    monkeypatch.setattr(boxes, "TICK_S", 1800)
    structure = PIER if case == "alone" else replace(PIER, sensors=(*PIER.sensors, Sensor("A", 1)))
    arrivals = on_time(stream(SOUND + 0.2 * (SINCE >= 0), 11, 13).readings())
    start_s, noise = arrivals[0][0], np.random.default_rng(0).normal(size=1000).astype(np.float32)
    if case == "sent once a day":
        arrivals = [(at_s if r.sensor == "air" else (at_s // DAY_S + 1) * DAY_S, r) for at_s, r in arrivals]
    if case != "alone":
        awake_s = [start_s] if "failed" in case else np.arange(start_s, start_s + 2.1 * DAY_S, 6 * 3600)
        arrivals += on_time(Block("A", round(at_s + s) * NS, 100, noise) for at_s in awake_s for s in (0, 10))
    with Box(tmp_path, structure) as box:
        baseline.save(slow_baseline_path(box.config, structure))
        for part in np.array_split(np.array(sorted(arrivals, key=lambda each: each[0]), object), 5):
            box.now_s = box.now_s or start_s
            box.restart()
            box.receive(map(tuple, part))
        [alert] = [alert for alert in box.store.alerts.of("pier") if alert.kind == "movement"]
        box.wait(3600)
        shown_ns = next(v.time_ns for v in box.verdicts if any(f.kind == "movement" for f in v.findings))
    assert 0 < shown_ns / NS - start_s - DAY_S <= 6.1 * 3600
    assert "+0.2" in alert.finding.summary or "+0.1" in alert.finding.summary
