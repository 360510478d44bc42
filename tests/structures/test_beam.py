import numpy as np
import pytest
from scipy.optimize import brentq

from spanwatch.config.structure import Beam, Stretch, Support, Zone
from spanwatch.structures.beam import BeamModel

THREE_SPAN = Beam((6, 10, 6), 8.29011e8, 5000)
L, EI, M = 20.0, 4e9, 8000.0
UNIT_HZ = np.sqrt(EI / M) / L**2 / (2 * np.pi)
TABLE_1 = {  # the first paper's Case I: losses in elements 7, 22 and 38, in tenths
    (0, 0, 0): 9.4367, (0, 2, 0): 9.3613, (0, 3, 0): 9.3093, (0, 4, 0): 9.2421, (1, 0, 0): 9.4251,
    (3, 0, 0): 9.3924, (5, 0, 0): 9.3345, (2, 2, 0): 9.3356, (2, 4, 0): 9.2167, (4, 2, 0): 9.2933,
    (4, 4, 0): 9.1751, (0, 1, 0): 9.4028, (0, 5, 0): 9.1520, (2, 0, 0): 9.4107, (4, 0, 0): 9.3680,
    (2, 2, 2): 9.3101, (4, 4, 4): 9.1099,
}  # fmt: skip


def frequencies(count=3, **keys):
    model = BeamModel(Beam((L,), EI, M, **keys))
    return model.modes(model.intact(), count)[0]


@pytest.mark.parametrize(("tenths", "hz"), TABLE_1.items())
def test_the_first_papers_frequencies(tenths, hz):
    model = BeamModel(THREE_SPAN)
    condition = model.intact()
    condition[[6, 21, 37]] = np.array(tenths) / 10
    assert model.modes(condition, 1)[0][0] == pytest.approx(hz, abs=0.0005)


def test_a_simple_span_has_sines_of_unit_modal_mass():
    model, x_m, order = BeamModel(Beam((L,), EI, M)), np.linspace(0, L, 14), np.arange(1, 4)
    hz, vectors = model.modes(model.intact(), 3)
    assert hz == pytest.approx((np.pi * order) ** 2 * UNIT_HZ, rel=1e-5)
    sines = np.sqrt(2 / (M * L)) * np.sin(np.pi * np.outer(x_m, order) / L)
    assert np.abs(model.deflection(x_m) @ vectors) == pytest.approx(np.abs(sines), abs=1e-7)


def test_a_timoshenko_span_follows_its_frequency_equation():
    shear, rotary, expected = 1e9, 900.0, []
    for k in np.pi * np.arange(1, 4) / L:
        terms = [M * rotary / shear, -(M + (rotary + M * EI / shear) * k**2), EI * k**4]
        expected.append(np.sqrt(np.roots(terms).min()) / (2 * np.pi))
    found = frequencies(shear_stiffness_n=shear, rotary_inertia_kg_m=rotary, element_m=0.2)
    assert found == pytest.approx(expected, rel=5e-4)


@pytest.mark.parametrize("grip", [0.5, 10, 1e7])
def test_bearings_that_resist_rotation(grip):
    root = brentq(lambda b: np.tan(b / 2) + np.tanh(b / 2) + 2 * b / grip, np.pi + 1e-9, 4.8)
    supports = tuple(Support(number, None, grip * EI / L) for number in (1, 2))
    assert frequencies(1, supports=supports) == pytest.approx([root**2 * UNIT_HZ], rel=1e-5)


def test_a_beam_on_soft_springs_bounces_and_pitches_as_a_rigid_body():
    found = frequencies(2, supports=(Support(1, 1e3), Support(2, 1e3)))
    assert found == pytest.approx(np.sqrt(np.array([2e3, 6e3]) / (M * L)) / (2 * np.pi), rel=1e-4)


def test_a_section_acts_as_the_same_loss_does_and_its_mass_counts():
    model = BeamModel(Beam((L,), EI, M))
    weakened = model.modes(model.damaged(model.intact(), 3.2, 7.1, 0.4), 3)[0]
    assert frequencies(sections=(Stretch(3.2, 7.1, 0.6 * EI),)) == pytest.approx(weakened)
    assert frequencies(sections=(Stretch(0, L, None, 4 * M),)) == pytest.approx(frequencies() / 2)


@pytest.mark.parametrize(("from_m", "to_m"), [(3, 3.5), (6, 9.33), (3.1, 3.3)])
def test_a_zones_loss_is_what_was_spread_over_it(from_m, to_m):
    model = BeamModel(THREE_SPAN)
    condition = model.damaged(model.intact(), from_m, to_m, 0.3)
    assert model.zone_loss(condition, Zone("z", from_m, to_m)) == pytest.approx(0.3)


def test_iterating_from_the_intact_modes_finds_those_of_severe_damage():
    model = BeamModel(THREE_SPAN)
    condition = model.damaged(model.intact(), 8, 9, 0.95)
    near = model.modes_near(condition, model.modes(model.intact(), 12)[1])[0]
    assert near[:6] == pytest.approx(model.modes(condition, 6)[0], rel=1e-5)
