import numpy as np
import pytest
from msgspec.structs import replace

from spanwatch.config import EXAMPLES, Sensor, load_config
from spanwatch.config.structure_frame import Floor, Frame, Member, Restraint, Section
from spanwatch.errors import InputError
from spanwatch.structures.frame import FrameModel
from testbed.frame import frequency_gaps

ASCE = load_config(EXAMPLES / "asce-frame.toml").structures[0]
STEEL = Section("steel", 0.01, 4e-5, 1e-5, 2e-5)
BAR = Section("bar", 1e-3)


def frequencies(frame, count):
    model = FrameModel(frame)
    return model.modes(model.intact(), count)[0]


def test_the_published_frequencies_of_the_asce_frame(data_dir):
    gaps = frequency_gaps(ASCE, data_dir / "asce" / "frequencies_hz.csv")
    assert set(gaps) == {(freedoms, pattern) for freedoms in (12, 120) for pattern in "012"}
    assert max(gaps.values()) < 0.01


@pytest.mark.parametrize("tip", [(7, 0, 0), (0, 0, 7), (2, 3, 6)])
def test_a_cantilever_bends_about_both_axes_wherever_it_points(tip):
    frame = Frame((STEEL,), (Member("arm", "steel", (0, 0, 0), tip, 30),), (Restraint((0, 0, 0)),))
    expected = 1.8751**2 / 7**2 * np.sqrt(210e9 * np.array([1e-5, 4e-5]) / 78.5) / (2 * np.pi)
    assert frequencies(frame, 2) == pytest.approx(expected, rel=1e-3)


def test_a_grillage_corner_deflects_by_bending_and_torsion():
    members = (Member("a", "steel", (0, 0, 0), (2, 0, 0)), Member("b", "steel", (2, 0, 0), (2, 3, 0)))
    model = FrameModel(Frame((STEEL,), members, (Restraint((0, 0, 0)),)))
    [tip] = model.readings([Sensor("tip", 2, 3)])
    expected = (2**3 + 3**3) / (3 * 210e9 * 4e-5) + 3**2 * 2 / (210e9 / 2.6 * 2e-5)
    assert tip @ np.linalg.solve(model.stiffness(model.intact()), tip) == pytest.approx(expected)


def test_a_truss_of_three_bars():
    ends = ((2, 0, 0), (0, 2, 0), (0, 0, 2))
    frame = Frame(
        (BAR,), tuple(Member("bar", "bar", (0, 0, 0), end) for end in ends), tuple(map(Restraint, ends))
    )
    assert frequencies(frame, 5) == pytest.approx([np.sqrt(210e9 / 2 / (3 * 7850)) / (2 * np.pi)] * 3)


def test_sensors_on_a_rigid_floor_see_its_twist():
    model = FrameModel(ASCE.frame)
    twist = model.modes(model.intact(), 3)[1][:, 2]
    places = [(1.25, 0, "longitudinal"), (0.3, 1.9, "longitudinal"), (2.5, 1, "transverse")]
    shape = model.readings([Sensor("s", x, y, way, z_m=3.6) for x, y, way in places]) @ twist
    assert shape / shape[0] == pytest.approx([1, -0.65 / 1.25, 1])


def test_the_default_zones_share_out_every_element():
    model, zones = FrameModel(ASCE.frame), replace(ASCE, zones=()).watched_zones
    assert [model.cover(zone.from_m, zone.to_m).sum() for zone in zones] == [29] * 4


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"supports": (Restraint((0, 0, 0), ("x", "y", "z")),)}, "is a mechanism"),
        ({"supports": (Restraint((0.4, 0, 0)),)}, r"supports\[0\]: no member has a node"),
        ({"floors": (Floor(1.0),)}, r"floors\[0\].z_m: no member ends at 1 m"),
    ],
)
def test_an_impossible_frame_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        FrameModel(replace(ASCE.frame, **keys))


def test_a_sensor_or_zone_off_the_frame_is_refused():
    model = FrameModel(ASCE.frame)
    with pytest.raises(InputError, match="from the nearest member"):
        model.readings([Sensor("far", 30)])
    with pytest.raises(InputError, match="widen that zone"):
        model.cover(0, 0.2, "east-*")
