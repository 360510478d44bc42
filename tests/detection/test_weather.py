"""What the weather explains, on made-up frequencies whose dependence on temperature is known."""

import numpy as np
import pytest

from spanwatch.detection.detector import Detector
from spanwatch.detection.history import History
from spanwatch.detection.normal import learn_normal
from spanwatch.detection.thermometry import LAGS_S
from spanwatch.modal.change import Change, Layout
from spanwatch.samples import NS

SLOPES, NOISE, HOUR_S = -np.array([1.0, 1.2, 2.5, 0.8]) * 1e-3, 5e-4, 3600
LAYOUT, ERROR = Layout(np.array([3.0, 5, 9, 14]), np.zeros(4), np.zeros((4, 0))), NOISE**2 * np.eye(4)


def lagged(celsius):
    return np.outer([celsius, 0], np.ones(len(LAGS_S)))


@pytest.fixture(scope="module")
def normal():
    """One thermometer reads 6 °C more than the other."""
    rng = np.random.default_rng(0)
    celsius = rng.uniform(5, 35, 600)
    values = np.outer(celsius - 20, SLOPES) + NOISE * rng.normal(size=(600, 4))
    read = [{"shade": lagged(c), "sun": lagged(c + 6)} for c in celsius]
    history = History.of(HOUR_S * NS * np.arange(600), np.full(600, HOUR_S), values, read)
    return learn_normal(history, ERROR * HOUR_S, LAYOUT)


def weigh(normal, celsius, readings, change=0.0):
    drivers = normal.environment.drivers(np.array([lagged(each) for each in readings]))
    window = Change(SLOPES * (celsius - 20) + change, ERROR)
    return Detector(normal, LAYOUT, HOUR_S, 0.02).update(window, drivers, HOUR_S)


@pytest.mark.parametrize("readings", [(12, 18), (12, np.nan), (np.nan, 18), (np.nan, np.nan)])
def test_any_thermometer_serves_alone_and_so_does_none(normal, readings):
    evidence = weigh(normal, 12, readings)
    assert (evidence.novelty < 0.1, evidence.expectation.misreading) == (True, [])
    assert weigh(normal, 12, readings, np.array([0, -0.01, 0, 0])).total > 1


@pytest.mark.parametrize(("readings", "wrong"), [((25, 18), [0]), ((12, 33), [1])])
def test_a_thermometer_that_the_modes_belie_is_named_and_left_out(normal, readings, wrong):
    evidence = weigh(normal, 12, readings)
    assert (evidence.novelty < 0.1, evidence.expectation.misreading) == (True, wrong)


def test_uneven_heat_beyond_the_baseline_is_no_local_change(normal):
    assert max(weigh(normal, 48, readings).local for readings in [(48, 54), (np.nan, np.nan)]) < 1
