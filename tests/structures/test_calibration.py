import numpy as np
import pytest
from msgspec.structs import replace

from spanwatch.config.structure import Support
from spanwatch.errors import InputError
from spanwatch.modal.change import Layout
from spanwatch.structures import calibration
from spanwatch.structures.calibration import calibrate, modes_of
from spanwatch.structures.pairing import Modes, Reference, match
from spanwatch.structures.twin import model_of, pair


def exact_modes(structure, **keys):
    model = model_of(replace(structure, beam=replace(structure.beam, **keys)))
    modes = modes_of(model, model.readings(structure.sensors), model.intact(), 4)
    return Modes(modes.hz, modes.shapes / np.abs(modes.shapes).max(axis=1, keepdims=True))


def calibrated(structure, measured):
    model, layout = model_of(structure), Layout(measured.hz, np.zeros_like(measured.hz), measured.shapes)
    return calibrate(model, model.readings(structure.sensors), measured, layout, np.zeros_like(layout.floor))


def test_a_right_model_is_left_alone(three_span, baseline):
    assert pair(three_span, baseline).factors == {"stiffness": pytest.approx(1, abs=0.002)}


@pytest.mark.parametrize(("costly", "misfit"), [(400, 0.02), (0, 0.04)], ids=["gradient", "surrogate"])
def test_a_wrong_stiffness_and_a_stiff_bearing_are_found(three_span, monkeypatch, costly, misfit):
    monkeypatch.setattr(calibration, "COSTLY", costly)
    stiffness = three_span.beam.bending_stiffness_n_m2
    spring = (Support(1, None, 0.1 * 4 * stiffness / 6),)
    pairing = calibrated(
        three_span, exact_modes(three_span, bending_stiffness_n_m2=0.8 * stiffness, supports=spring)
    )
    assert pairing.factors["stiffness"] == pytest.approx(0.8, abs=0.05)
    assert pairing.factors["rotational stiffness of support 1"] - pairing.factors[
        "rotational stiffness of support 4"
    ] == pytest.approx(0.1, abs=0.03)
    assert pairing.misfit < misfit


def test_a_mode_that_the_model_lacks_stays_unpaired(three_span):
    bending = exact_modes(three_span)
    measured = Modes(np.insert(bending.hz, 1, 14), np.insert(bending.shapes, 1, bending.shapes[0], axis=0))
    pairing = calibrated(three_span, measured)
    assert (pairing.measured.tolist(), pairing.modelled.tolist()) == ([0, 2, 3, 4], [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"spans_m": (11, 11)}, "match only"),
        ({"spans_m": (22,)}, "match only"),
        ({"bending_stiffness_n_m2": 8.29e5}, "match only"),
        ({"mass_kg_per_m": 15_000}, "3 times its stiffness"),
    ],
)
def test_a_model_too_far_from_the_structure_is_refused(three_span, baseline, keys, reason):
    with pytest.raises(InputError, match=f"too far from the structure: .*{reason}.*Detection goes on"):
        pair(replace(three_span, beam=replace(three_span.beam, **keys)), baseline)


def test_close_modes_pair_however_they_mix_and_one_that_no_sensor_sees_never_does():
    measured = Modes(np.array([10, 10.1]), np.array([[1, 2, 0, 0], [0, 0, 1, 2.0]]))
    shapes = np.array([[1e-3, 2e-3, 0, 0], [1, 2, 1, 2], [1, 2, -1, -2]])
    assert match(measured, Modes(np.array([10, 10.3, 10.35]), shapes))[1].tolist() == [1, 2]


def test_the_residual_is_in_no_change(three_span):
    measured, wrong = exact_modes(three_span), exact_modes(three_span, spans_m=(6.3, 9.8, 5.9))
    reference = Reference(wrong, np.arange(4), measured.shapes)
    assert reference.changes(wrong.hz, -3 * wrong.shapes) == pytest.approx(0)
    assert reference.changes(0.99 * wrong.hz, wrong.shapes)[:4] == pytest.approx(np.log(0.99))
