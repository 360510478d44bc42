from itertools import combinations

import numpy as np
import pytest
from scipy.io import loadmat

from spanwatch import identify
from testbed.public import identified, tower_tracks


def frequencies(result):
    return np.array([mode.frequency_hz for mode in result.modes])


@pytest.mark.parametrize(
    ("name", "expected"),
    [("xc1_1", [3.899, 5.070, 9.893]), ("xc2_1", [3.861, 4.935, 9.761]), ("xc5_1", [3.748, 4.952, 9.336])],
)
def test_z24_first_modes_and_no_harmonic(data_dir, name, expected):
    result = identified(data_dir / "z24" / f"{name}.mat", 100)
    assert frequencies(result)[:3] == pytest.approx(expected, rel=0.01)
    assert all(mode.damping_ratio > 0.005 for mode in result.modes)


@pytest.mark.parametrize("name", ["xc1_1", "xc2_1", "xc5_1"])
def test_no_choice_of_z24s_channels_lists_the_harmonics_below_its_first_mode(data_dir, name):
    samples = loadmat(data_dir / "z24" / f"{name}.mat")["X"]
    for channels in (chosen for count in range(1, 6) for chosen in combinations(range(5), count)):
        assert (frequencies(identify(samples[:, channels], 100)) > 3.6).all(), channels


@pytest.mark.parametrize(("name", "first_hz"), [("test_1", 9.4028), ("test_3", 9.4107), ("test_5", 9.3101)])
def test_official_records_have_four_modes_and_no_peak_of_the_load(data_dir, name, first_hz):
    hz = frequencies(identified(data_dir / "icshm2022" / f"{name}.mat", 100))
    assert hz == pytest.approx([9.4367, 20.194, 23.727, 35.024], rel=0.02)
    assert hz[0] == pytest.approx(first_hz, rel=0.002)


def test_the_most_damaged_official_record_has_no_peak_of_the_load_either(data_dir):
    hz = frequencies(identified(data_dir / "icshm2022" / "test_6.mat", 100))
    assert (len(hz), hz[0]) == (4, pytest.approx(9.1099, rel=0.002))


@pytest.mark.parametrize("name", ["test_1", "test_3", "test_5", "test_6"])
def test_no_part_of_an_official_record_lists_the_loads_main_peak(data_dir, name):
    samples = loadmat(data_dir / "icshm2022" / f"{name}.mat")["B"].T
    for part in (samples[777:], samples[5000:45_000], samples[20_000:, 1:4]):
        assert not [hz for hz in frequencies(identify(part, 100)) if 0.7 < hz < 9]


def test_dead_sensor_record(data_dir):
    result = identified(data_dir / "icshm2022" / "dead_sensor.mat", 100)
    assert len(result.modes) == 4
    assert [(fault.sensor, fault.kind) for fault in result.faults] == [("5", "dead")]


def test_wind_turbine_peaks(data_dir):
    hz = frequencies(identified(data_dir / "loggers" / "owi_good_tdms_1.tdms"))
    assert all(np.abs(hz / peak - 1).min() < 0.02 for peak in (0.38, 0.81, 1.61))


@pytest.mark.parametrize("pair_hz", [0.353, 0.622, 3.31])
def test_tower_close_pairs_stay_apart(data_dir, pair_hz):
    tracks = tower_tracks(data_dir)
    low, high = tracks[np.abs(np.nanmedian(tracks, axis=1) / pair_hz - 1) < 0.02]
    both = np.isfinite(low + high)
    assert both.sum() > 50
    assert np.mean((low < high)[both]) > 0.97
