import numpy as np
import pytest

from spanwatch.modal.change import Layout


def test_vague_modes_do_not_dilute_the_shift_of_sure_ones():
    modes = np.array([4.0, 10, 17, 24]), np.full(4, 0.01), np.zeros((4, 0))
    shifts, sds = np.array([-0.04, np.nan, -0.04, 0.03]), np.array([0.001, 0.001, 0.002, 0.05])
    assert Layout(*modes).shift(shifts) == pytest.approx(-0.05 / 3)
    assert Layout(*modes, sds**2).shift(shifts) == pytest.approx(-0.04, abs=2e-4)


def test_nothing_measured_is_no_shift():
    assert Layout(np.array([4.0, 10]), np.full(2, 0.01), np.zeros((2, 0))).shift(np.full(2, np.nan)) == 0
