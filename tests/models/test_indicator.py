import numpy as np
import pytest

from spanwatch.config import Sensor
from spanwatch.modal.change import Layout
from spanwatch.models import indicator


def layout_of(*shapes):
    return Layout(np.arange(1.0, len(shapes) + 1), np.full(len(shapes), 0.01), np.array(shapes))


def test_it_is_the_gradient_of_the_relative_change_and_the_change_of_frequency():
    sensors, shape = [Sensor("B", 3), Sensor("A", 1), Sensor("C", 7)], np.array([1, -0.5, 0.4])
    names, matrix = indicator.published(sensors, layout_of(shape))
    assert names == ["A-B", "B-C", "frequency"]
    change = np.append(-0.01, shape * [0.02, 0.06, -0.02])
    assert matrix @ change == pytest.approx([0.04 / 2, 0.04 / 4, -0.01])


def test_it_keeps_to_lines_of_sensors_on_the_first_vertical_mode_and_skips_nodes():
    sensors = [Sensor(f"{side}{x}", x, y) for side, y in (("L", 0), ("R", 5)) for x in (1, 2, 3)]
    layout = layout_of([0] * 6 + [1], [1, 0.01, -1, 1, 0.5, -1, 0])
    names, matrix = indicator.published([*sensors, Sensor("T", 2, 0, "transverse")], layout)
    assert names == ["L1-L3", "R1-R2", "R2-R3", "frequency"]
    assert matrix[-1, :2].tolist() == [0, 1]


def test_the_extended_form_misses_nothing_but_a_shapes_scale():
    layout = layout_of([0.5, 1, 0.5], [1, 0.3, -1])
    matrix = indicator.extended([Sensor(str(x), x) for x in (1, 2, 3)], layout, [0, 1])
    assert np.linalg.matrix_rank(matrix) == layout.size - 2
    assert matrix @ np.append([0, 0], layout.shapes) == pytest.approx(0)
