import numpy as np
import pytest

from spanwatch.formats.numbers import number_lines


@pytest.mark.parametrize("digits", [6, 8])
def test_numbers_read_back_as_those_of_printf_and_are_no_longer_than_their_digits_need(digits):
    random = np.random.default_rng(0)
    values = random.standard_normal((2000, 5)) * 10.0 ** random.integers(-10, 10, (2000, 5))
    cells = ",".join(number_lines(values, digits)).split(",")
    assert [float(cell) for cell in cells] == [float(f"{value:.{digits}g}") for value in values.flat]
    assert max(map(len, cells)) <= digits + len("-0.0000")


def test_whole_missing_and_extreme_numbers():
    values = np.array([[0, np.nan, 100], [np.inf, -1234567, np.nan]])
    assert number_lines(values, 6) == ["0,,100", ",-1234570,"]
    assert number_lines(values[:0], 6) == []
    extremes = [1.5e-290, 1.5e300]
    [line] = number_lines(np.array([extremes]), 6)
    assert [float(cell) for cell in line.split(",")] == pytest.approx(extremes, rel=1e-12, abs=0)
