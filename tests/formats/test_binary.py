"""The binary formats, written by their own libraries."""

import tracemalloc

import h5py
import numpy as np
import pytest
import pyuff
from nptdms import ChannelObject, TdmsWriter
from pymseed import MS3TraceList
from scipy.io import savemat

from spanwatch.errors import InputError
from spanwatch.formats.recordings import open_recording

G = 9.80665
START, START_NS = "2027-01-01T00:00:00", 1_798_761_600 * 10**9
VALUES = np.random.default_rng(0).normal(size=(40000, 3))  # more than one chunk
SECONDS = np.arange(40000) / 200


def samples(recording):
    return np.concatenate(list(recording.chunks()))


def left_out(recording):
    return {item.channel: item.reason for item in recording.left_out}


def save_hdf5(path, variables):
    with h5py.File(path, "w") as file:
        for name, value in variables.items():
            file[name] = value


SAVERS = {".mat": savemat, ".h5": save_hdf5, ".npz": lambda path, variables: np.savez(path, **variables)}


@pytest.mark.parametrize(
    "array", [VALUES, VALUES.T, VALUES.T.copy(), VALUES.astype(">f8"), VALUES[None], np.c_[SECONDS, VALUES]]
)
def test_npy_in_any_orientation_reads_the_same_every_time(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    recording = open_recording(tmp_path / "a.npy", fs=200)
    assert recording.names is None
    for _ in range(2):
        np.testing.assert_array_equal(samples(recording), VALUES)


def test_npy_with_fields(tmp_path):
    times = np.datetime64(START, "ms") + 5 * np.arange(40000)
    np.save(tmp_path / "a.npy", np.rec.fromarrays([times, *VALUES.T], names="time,A1,A2,strain"))
    recording = open_recording(tmp_path / "a.npy")
    assert (recording.names, recording.fs, recording.start_ns) == (("A1", "A2"), 200, START_NS)
    np.testing.assert_array_equal(samples(recording), VALUES[:, :2])


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((9, 9, 9)), "9 × 9 × 9, is not samples × channels"),
        (np.zeros((99, 2), complex), "complex"),
        (np.zeros((0, 3)), "0 × 3"),
        (np.array(["a", "b"]), "no series"),
        (np.array([{}, {}]), "Python objects"),
    ],
)
def test_an_array_that_is_no_recording_is_refused(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path / "a.npy", fs=100)


@pytest.mark.parametrize("suffix", SAVERS)
@pytest.mark.parametrize("timing", [{"Fs": 200}, {"dt": 0.005}, {"sample_rate_hz": 200.0}, {"t": SECONDS}])
def test_a_matrix_beside_its_rate_and_other_variables(tmp_path, suffix, timing):
    path = tmp_path / f"a{suffix}"
    SAVERS[suffix](path, {"data": VALUES.T, "force": VALUES[:, :2], "x_m": [1.5, 8, 11], **timing})
    recording = open_recording(path)
    assert (recording.names, recording.fs) == (None, 200)
    assert set(left_out(recording)) == {"force:1", "force:2", "x_m"}
    np.testing.assert_array_equal(samples(recording), VALUES)


@pytest.mark.parametrize("suffix", SAVERS)
def test_two_unexplained_matrices_need_a_choice(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    SAVERS[suffix](path, {"raw": VALUES, "smooth": VALUES / 2})
    with pytest.raises(InputError, match=r"raw, smooth.*--channels 'raw:\*'"):
        open_recording(path, fs=200)
    np.testing.assert_array_equal(samples(open_recording(path, fs=200, channels=["raw:*"])), VALUES)


def test_mat_struct_with_names_and_units(tmp_path):
    names, units = np.array(["A1", "A2", "F"], object), np.array(["g", "m/s^2", "kN"], object)
    savemat(tmp_path / "a.mat", {"run": {"y": VALUES, "info": {"fs": 200, "labels": names, "units": units}}})
    recording = open_recording(tmp_path / "a.mat")
    assert (recording.names, recording.fs, list(left_out(recording))) == (("A1", "A2"), 200, ["F"])
    np.testing.assert_allclose(samples(recording), VALUES[:, :2] * [G, 1])


def test_mat_array_of_structs(tmp_path):
    sensors = np.array(
        [(f"A{i + 1}", "g", 200, VALUES[:, i]) for i in range(3)],
        [(field, object) for field in ("name", "unit", "fs", "data")],
    )
    savemat(tmp_path / "a.mat", {"sensors": sensors})
    recording = open_recording(tmp_path / "a.mat")
    assert (recording.names, recording.fs) == (("A1", "A2", "A3"), 200)
    np.testing.assert_allclose(samples(recording), VALUES * G)


def test_mat_version_7_3(tmp_path):
    def add(file, name, value, kind):
        file[name] = value
        file[name].attrs["MATLAB_class"] = np.bytes_(kind)
        return file[name].ref

    def characters(text):
        return np.array([[ord(c)] for c in text], np.uint16)

    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        add(file, "acc", VALUES.T, "double")
        add(file, "fs", [[200.0]], "double")
        add(file, "unit", characters("mg"), "char")
        cells = [[add(file, f"#refs#/{name}", characters(name), "char")] for name in ("A1", "A2", "A3")]
        add(file, "names", np.array(cells, h5py.ref_dtype), "cell")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    recording = open_recording(tmp_path / "a.mat")
    assert (recording.names, recording.fs) == (("A1", "A2", "A3"), 200)
    np.testing.assert_allclose(samples(recording), VALUES * G / 1000)


def test_hdf5_attributes_of_the_file_and_of_each_dataset(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs.update(sampling_rate=200, start_time=START, name="north bridge")
        file.create_dataset("deck/A1", data=VALUES[:, 0]).attrs["units"] = "g"
        packed = file.create_dataset("deck/A2", data=np.r_[-32768, np.arange(39999) % 7].astype("i2"))
        packed.attrs.update(units="m s-2", scale_factor=0.5, _FillValue=-32768)
        file.create_dataset("deck/S1", data=VALUES[:, 2]).attrs["units"] = "microstrain"
        file.create_dataset("slow/A9", data=VALUES[::2, 2]).attrs.update(units="g", fs=100)
    recording = open_recording(tmp_path / "a.h5")
    assert (recording.names, recording.fs, recording.start_ns) == (("A1", "A2"), 200, START_NS)
    assert "microstrain" in left_out(recording)["S1"]
    assert "100 Hz" in left_out(recording)["A9"]
    np.testing.assert_allclose(
        samples(recording).T, [VALUES[:, 0] * G, np.r_[np.nan, np.arange(39999) % 7 / 2]]
    )


def test_hdf5_time_that_counts_from_a_date(tmp_path):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file["acc"] = VALUES
        file.create_dataset("time", data=SECONDS * 1000).attrs["units"] = (
            "milliseconds since 2027-01-01 00:00:00"
        )
    recording = open_recording(tmp_path / "a.nc")
    assert (recording.fs, recording.start_ns) == (200, START_NS)


def test_tdms_in_segments_with_a_late_channel_and_a_slow_thermometer(tmp_path):
    def channel(name, values, unit, interval=0.005, offset=0.0):
        timing = {"wf_increment": interval, "wf_start_time": np.datetime64(START), "wf_start_offset": offset}
        return ChannelObject("deck", name, values, {"unit_string": unit, **timing})

    with TdmsWriter(tmp_path / "a.tdms") as writer:
        for part in np.split(VALUES, 8):
            writer.write_segment(
                [
                    channel("A1", part[:, 0], "g"),
                    channel("A2", part[:, 1], "m/s^2", offset=0.05),
                    channel("F", part[:, 2], "N"),
                    channel("air", np.full(25, 68.0), "degF", interval=1.0),
                ]
            )
    recording = open_recording(tmp_path / "a.tdms")
    assert (recording.names, recording.fs, recording.start_ns) == (("A1", "A2"), 200, START_NS)
    wait = np.full(10, np.nan)
    np.testing.assert_allclose(
        samples(recording).T, [np.r_[VALUES[:, 0] * G, wait], np.r_[wait, VALUES[:, 1]]]
    )
    (air,) = recording.thermometers
    assert air.fs == 1
    np.testing.assert_allclose(samples(air), np.full((200, 1), 20.0))


@pytest.mark.parametrize("binary", [0, 1])
def test_uff_keeps_acceleration_histories(tmp_path, binary):
    def dataset(node, values, quantity, unit, function=1):
        return pyuff.prepare_58(
            binary=binary,
            func_type=function,
            rsp_node=node,
            rsp_dir=3,
            ref_node=0,
            ref_dir=0,
            data=values[:501],
            x=np.arange(501) / 768,
            abscissa_spacing=1,
            abscissa_spec_data_type=17,
            ordinate_spec_data_type=quantity,
            ordinate_axis_units_lab=unit,
            orddenom_spec_data_type=0,
        )

    datasets = [
        dataset(1, VALUES[:, 0], 12, "g"),
        dataset(2, VALUES[:, 1], 12, "m/s^2"),
        dataset(3, VALUES[:, 2], 13, "N"),
        dataset(4, VALUES[:, 2], 12, "g", function=2),
    ]
    pyuff.UFF(str(tmp_path / "a.uff")).write_sets(datasets, mode="add")
    recording = open_recording(tmp_path / "a.uff")
    assert (recording.names, recording.fs) == (("1+Z", "2+Z"), 768)
    assert "force" in left_out(recording)["3+Z"]
    assert "not a time history" in left_out(recording)["4+Z"]
    np.testing.assert_allclose(samples(recording), VALUES[:501, :2] * [G, 1], rtol=1e-9)


@pytest.mark.parametrize("version", [2, 3])
def test_miniseed_channels_keep_their_own_gaps(tmp_path, version):
    counts = np.rint(VALUES * 1000).astype(np.int32)
    expected = np.full((40000, 2), np.nan)
    traces = MS3TraceList()
    for column, code, start, stop in [
        (0, "H_N_E", 0, 9000),
        (0, "H_N_E", 9500, 40000),
        (1, "H_N_Z", 30, 40000),
    ]:
        part = expected[start:stop, column] = counts[start:stop, column].copy()
        traces.add_data(f"FDSN:XX_DECK__{code}", part, "i", 200.0, starttime=START_NS + start * 5_000_000)
    traces.add_data("FDSN:XX_DECK__H_D_F", counts[:, 2].copy(), "i", 200.0, starttime=START_NS)
    traces.to_file(tmp_path / "a.mseed", max_record_length=512, format_version=version)
    recording = open_recording(tmp_path / "a.mseed")
    assert (recording.names, recording.fs, recording.start_ns) == (
        ("XX.DECK..HNE", "XX.DECK..HNZ"),
        200,
        START_NS,
    )
    assert "pressure" in left_out(recording)["XX.DECK..HDF"]
    np.testing.assert_array_equal(samples(recording), expected)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".h5", ".tdms", ".uff", ".mseed", ".xlsx"])
def test_a_damaged_or_absent_file_is_refused_by_name(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    with pytest.raises(InputError, match=f"a{suffix}: No such file"):
        open_recording(path, fs=100)
    path.write_bytes(np.random.default_rng(0).bytes(4000))
    with pytest.raises(InputError, match=f"a{suffix}: "):
        open_recording(path, fs=100)


@pytest.mark.parametrize("suffix", [".npy", ".h5"])
def test_a_large_file_is_never_in_memory_as_a_whole(tmp_path, suffix):
    path, large = tmp_path / f"a{suffix}", np.tile(VALUES, (40, 1))
    np.save(path, large) if suffix == ".npy" else save_hdf5(path, {"data": large})
    tracemalloc.start()
    try:
        rows = sum(map(len, open_recording(path, fs=100).chunks()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rows == len(large)
    assert peak < large.nbytes / 4
