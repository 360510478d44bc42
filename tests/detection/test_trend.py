"""The change detector, on tables of frequencies."""

import json

import numpy as np
import pytest

from spanwatch.cli import main
from spanwatch.detection.trend import trend
from spanwatch.errors import InputError
from spanwatch.samples import DAY_S
from spanwatch.simulator.weather import Weather
from testbed.public import LAST_HEALTHY_ROW, LAST_ROW_IN_TIME, z24_alerts

HOURS = np.arange(230 * 24)  # from July to February
SUMMER = 40 * 24


def table(seed, change=0.0):
    """Four frequencies that follow the deck's lagging temperature, each a little differently."""
    weather, rng, times_s = Weather(seed), np.random.default_rng(seed), 190 * DAY_S + 3600 * HOURS
    shift = 0.5 * np.log([weather.stiffness(t, np.zeros(1))[0] for t in times_s])
    logs = np.outer(shift, [1, 1.15, 0.9, 1.05]) + 0.001 * rng.normal(size=(len(HOURS), 4)) + change
    return np.array([4, 5, 10, 13]) * np.exp(logs), np.array([[weather.air_c(t)] for t in times_s])


def alerts(frequencies, temperatures, learn=SUMMER):
    return np.array([row.alert for row in trend(frequencies, temperatures, None, learn)])


@pytest.mark.parametrize("thermometers", [1, 0])
def test_the_first_winter_raises_no_alert_and_hides_no_local_loss(thermometers):
    onset = 200 * 24
    frequencies, temperatures = table(1, np.outer(onset <= HOURS, [0, -0.06, 0, 0]))
    assert temperatures[SUMMER:onset].min() < -4 < 8 < temperatures[:SUMMER].min()
    found = alerts(frequencies, temperatures[:, :thermometers])
    assert not found[:onset].any()
    assert found[onset + 24 :].mean() > 0.95


def test_thermometers_show_a_slow_uniform_loss_that_the_baseline_never_follows():
    frequencies, temperatures = table(2, -0.015 * np.clip((HOURS[:, None] - SUMMER) / 600, 0, 1))
    found = alerts(frequencies[: SUMMER + 900], temperatures[: SUMMER + 900])
    assert not found[: SUMMER + 24].any()
    assert found[SUMMER + 600 :].all()


def test_a_sudden_uniform_loss_shows_while_the_thermometers_are_silent():
    weather, onset = table(2)[0][: SUMMER + 60], SUMMER + 30
    frequencies, temperatures = (part[: SUMMER + 60] for part in table(2, -0.022 * (HOURS[:, None] >= onset)))
    temperatures[SUMMER:] = np.nan
    assert not alerts(weather, temperatures).any()
    assert np.flatnonzero(alerts(frequencies, temperatures))[0] == onset + 1


def test_missing_cells_and_one_wild_row_raise_no_alert():
    frequencies, temperatures = (part[:1500] for part in table(3))
    rng = np.random.default_rng(0)
    frequencies[rng.random(frequencies.shape) < 0.1], temperatures[rng.random(1500) < 0.1] = np.nan, np.nan
    frequencies[1200] = [4, 5.5, 10, 13]
    assert not alerts(frequencies, temperatures).any()


def test_too_few_rows_are_refused():
    with pytest.raises(InputError, match="--learn must be from 30"):
        alerts(*table(1), learn=5)


def test_the_command_prints_a_line_for_each_row(tmp_path, capsys):
    frequencies, temperatures = (part[:300] for part in table(1, np.outer(HOURS >= 250, [0, -0.05, 0, 0])))
    np.savetxt(
        path := tmp_path / "table.csv",
        np.hstack([frequencies, temperatures]),
        delimiter=",",
        header="f1,f2,f3,f4,temp",
        comments="",
    )
    assert main(["trend", str(path), "--learn", "200", "--json"]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [row["row"] for row in rows] == list(range(1, 301))
    assert [row["alert"] for row in rows] == [False] * 251 + [True] * 49


@pytest.mark.parametrize("learn", [3116, 2000])
def test_z24_year(data_dir, learn):
    found = z24_alerts(data_dir, learn, temperatures=True)
    assert not found[:LAST_HEALTHY_ROW].any()
    assert found[LAST_ROW_IN_TIME - 1]
    assert found[LAST_ROW_IN_TIME - 1 :].mean() >= 0.95
