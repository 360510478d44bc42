import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from spanwatch.config.structure import Stretch, Support
from spanwatch.structures.mirror import find_mirror
from spanwatch.structures.scenarios import draw_scenarios
from spanwatch.structures.twin import Twin, beam_of, pair


def mirror_of(structure):
    return find_mirror(structure, beam_of(structure), beam_of(structure).intact())


def test_element_22_faces_23(three_span):
    mirror = mirror_of(three_span)
    assert mirror.parts[[6, 21]].tolist() == [37, 22]
    assert mirror.sensors.tolist() == [4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    "keys",
    [{"spans_m": (5, 10, 7)}, {"sections": (Stretch(0, 3, None, 6000),)}, {"supports": (Support(2, 1e9),)}],
)
def test_an_asymmetric_beam_has_no_mirror(three_span, keys):
    assert mirror_of(replace(three_span, beam=replace(three_span.beam, **keys))) is None


def test_nor_have_asymmetric_sensors_or_an_asymmetric_condition(three_span):
    beam = beam_of(three_span)
    assert mirror_of(replace(three_span, sensors=three_span.sensors[1:])) is None
    assert find_mirror(three_span, beam, beam.damaged(beam.intact(), 2, 4, 0.1)) is None


def test_an_image_is_what_the_model_gives_for_its_labels(three_span, baseline):
    twin = Twin(three_span, baseline, dataclasses.replace(pair(three_span, baseline), misfit=0))
    scenarios = draw_scenarios(twin, mirror_of(three_span), 40, np.random.default_rng(0), lambda: None)
    images = scenarios.rows(np.arange(40, len(scenarios.losses)))
    assert images.losses.any()
    assert not images.losses[:, 1].any()
    assert images.losses == pytest.approx(scenarios.losses[images.families, ::-1])
    assert images.changes == pytest.approx(
        np.array([twin.zone_change(row) for row in images.losses]), abs=1e-5
    )
