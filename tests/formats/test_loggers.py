"""Public files from real loggers, in the folder that SPANWATCH_DATA names."""

import os
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import find_peaks, welch

from spanwatch.errors import InputError
from spanwatch.formats.recordings import open_recording
from spanwatch.formats.table import read_table

DATA = Path(os.environ.get("SPANWATCH_DATA", ""))
G = 9.80665

pytestmark = pytest.mark.skipif(not os.environ.get("SPANWATCH_DATA"), reason="SPANWATCH_DATA is not set")


def read(name, **options):
    recording = open_recording(DATA / "loggers" / name, **options)
    return recording, np.concatenate(list(recording.chunks()))


def ns(moment):
    return round(datetime.fromisoformat(moment + "Z").timestamp() * 1000) * 10**6


def test_tdms_of_a_wind_turbine():
    recording, samples = read("owi_good_tdms_1.tdms")
    assert (recording.fs, samples.shape, set(recording.units)) == (30, (18000, 8), {"g"})
    assert recording.start_ns == ns("2020-04-09T22:00:00")
    assert samples[:, 0].max() == pytest.approx(0.0084037 * G, rel=1e-4)  # the file's own Maximum
    hz, power = welch(samples.T, recording.fs, nperseg=1024)
    peaks, found = find_peaks(power.sum(axis=0), height=0, distance=8)
    assert np.sort(hz[peaks[np.argsort(found["peak_heights"])[-3:]]]) == pytest.approx(
        [0.38, 0.81, 1.61], abs=0.03
    )


def test_one_accelerometer_among_other_sensors():
    recording, samples = read("unibw_bridge_first60s.csv")
    assert (recording.names, recording.fs, samples.shape) == (("ACC01_z",), 100, (6000, 1))
    assert recording.start_ns == ns("2022-11-04T08:36:24.897")
    assert [item.channel for item in recording.left_out] == ["DMS_AS", "FRC-01", "INC01"]
    assert samples.max() == pytest.approx(0.002122 * G, rel=1e-3)


def test_inertial_unit_with_a_microsecond_counter():
    recording, samples = read("xsens_dot_top_floor.csv")
    assert (recording.names, recording.start_ns, len(samples)) == (("Acc_X", "Acc_Y", "Acc_Z"), None, 2709)
    assert recording.fs == pytest.approx(120, rel=1e-4)
    assert np.isnan(samples[0]).all()  # the logger's placeholder of zeros
    assert np.linalg.norm(samples[1:].mean(axis=0)) == pytest.approx(G, rel=0.02)


def test_binary_uff():
    recording, samples = read("binary8byte.uff")
    assert (recording.fs, recording.units, samples.shape) == (100, ("g",), (250, 1))
    assert np.abs(np.fft.rfft(samples[:200, 0])).argmax() / 2 == 5  # it is named as a sine of 5 Hz


def test_text_uff_with_a_short_last_line():
    recording, samples = read("time-history-not-all-columns-filled.uff")
    assert (recording.fs, recording.units, samples.shape) == (20000, ("m/s²",), (13, 1))
    assert samples[-1, 0] == pytest.approx(-5.841, abs=1e-3)


def test_a_microphone_is_refused_unless_asked_for():
    with pytest.raises(InputError, match="sound pressure, in Pa"):
        read("Sample_UFF58b_bin.uff")
    recording, samples = read("Sample_UFF58b_bin.uff", channels=["1"])
    assert (recording.fs, len(samples)) == (65536, 79292)


def test_miniseed_with_three_gaps():
    recording, samples = read("gaps.mseed")
    assert (recording.fs, recording.units, recording.start_ns) == (
        200,
        ("counts",),
        ns("2007-12-31T23:59:59.915"),
    )
    edges = np.flatnonzero(np.diff(np.isnan(samples[:, 0]))) + 1
    assert np.diff([0, *edges, len(samples)]).tolist() == [412, 412, 824, 412, 824, 824, 50668]


def test_a_toy_variable_in_matlab_hdf5_is_a_ramp():
    with pytest.raises(InputError, match="testdouble: a time, or a ramp"):
        read("testhdf5_7.4_GLNX86.mat", fs=100)
    _, samples = read("testhdf5_7.4_GLNX86.mat", fs=100, channels=["1"])
    np.testing.assert_allclose(samples[:, 0], np.linspace(0, 2 * np.pi, 9))


@pytest.mark.parametrize(("name", "length"), [("icshm2022/test_1.mat", 50000), ("z24/xc1_1.mat", 65535)])
def test_benchmark_records_by_rows_and_by_columns(name, length):
    recording = open_recording(DATA / name, fs=100)
    assert (recording.names, len(recording.labels), recording.length) == (None, 5, length)


def test_a_year_of_frequencies():
    table = read_table(DATA / "z24" / "year.csv")
    assert (table.time_ns, table.frequency_names) == (None, ("f1", "f2", "f3", "f4"))
    assert (table.frequencies.shape, table.temperatures.shape) == ((3932, 4), (3932, 7))
