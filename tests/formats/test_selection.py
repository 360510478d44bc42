"""Which channels are taken for accelerations, and in what unit."""

import numpy as np
import pytest

from spanwatch.errors import InputError
from spanwatch.formats.recordings import open_recording

VALUES = np.random.default_rng(0).normal(size=(50, 12))


@pytest.fixture
def read(tmp_path):
    def read(header, **options):
        path = tmp_path / "recording.csv"
        np.savetxt(path, VALUES[:, : header.count(",") + 1], delimiter=",", header=header, comments="")
        return open_recording(path, fs=100, **options)

    return read


@pytest.mark.parametrize(
    ("label", "scale"),
    [
        ("A1 [g]", 9.80665),
        ("A1 (G)", 9.80665),
        ("A1_mg", 9.80665e-3),
        ("A1 [milli-g]", 9.80665e-3),
        ("A1 in mm/s²", 1e-3),
        ("A1 / cm/s^2", 1e-2),
        ("A1 [Gal]", 1e-2),
        ("A1 [in/sec2]", 0.0254),
        ("A1 [µm/s/s]", 1e-6),
        ("A1_ms2", 1),
        ("A1 [V]", 1),
        ("A1 (north)", 1),
    ],
)
def test_units_become_si(read, label, scale):
    np.testing.assert_allclose(next(read(label).chunks()), VALUES[:, :1] * scale)


@pytest.mark.parametrize(
    ("header", "kept"),
    [
        ("A1,S1 [µm/m],F [kN],I [deg],W [m/s],P [Pa],D [mm],T [°C]", "A1"),
        ("A1,strain_1,Force,tilt2,GyroX,mag_x,Mic,temp_air,humidity,battery", "A1"),
        ("ax,ay,az,gx,gy,gz", "ax,ay,az"),
        ("gx,gy,gz", "gx,gy,gz"),
        ("A1 [g],mystery", "A1"),
        ("Acc1 [g],Acc2 [V]", "Acc1"),
        ("load_span [g],force [N]", "load_span"),
        ("T1,T2,N1,S1,pier_n,deck_s,x,y,z", "T1,T2,N1,S1,pier_n,deck_s,x,y,z"),
        ("V,L,T", "V,L,T"),
        ("time_history_1,time_history_2", "time_history_1,time_history_2"),
        ("N,S,E,W", "N,S,E,W"),
        ("ch1 [V],strain [V]", "ch1"),
        ("acc,acc", "acc:1,acc:2"),
    ],
)
def test_other_quantities_are_left_out_with_a_reason(read, header, kept):
    recording = read(header)
    assert recording.names == tuple(kept.split(","))
    assert len(recording.left_out) == header.count(",") - kept.count(",")
    assert all(item.reason for item in recording.left_out)


@pytest.mark.parametrize(
    ("channels", "columns"), [(["A2", "A1"], [1, 0]), (["a*"], [0, 1]), (["2"], [1]), (["strain"], [2])]
)
def test_channels_are_chosen_by_name_pattern_or_position(read, channels, columns):
    np.testing.assert_allclose(next(read("A1,A2,strain", channels=channels).chunks()), VALUES[:, columns])


def test_an_unknown_channel_is_refused_with_those_there_are(read):
    with pytest.raises(InputError, match="no channel 'A3': it has A1, A2"):
        read("A1,A2", channels=["A3"])


def test_a_file_without_accelerations_is_refused_with_what_it_has(read):
    with pytest.raises(InputError, match=r"no accelerations.*F: its unit, kN.*--channels"):
        read("F [kN],strain")
