"""Files that hold several runs, or several sensors that look like runs."""

import h5py
import numpy as np
import pytest
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from spanwatch.config import Sensor, Structure
from spanwatch.errors import InputError
from spanwatch.formats.recordings import open_recording, streams

START = np.datetime64("2027-01-01T00:00:00")
VALUES = np.random.default_rng(0).normal(size=(3, 500, 2))  # runs × samples × sensors


def samples(recording):
    return np.concatenate(list(recording.chunks()))


@pytest.fixture
def tdms(tmp_path):
    def tdms(starts_s, group="Run {}", names=("A1", "A2")):
        with TdmsWriter(tmp_path / "a.tdms") as writer:
            for run, start_s in enumerate(starts_s):
                timing = {"wf_increment": 0.02, "wf_start_time": START + np.timedelta64(start_s, "s")}
                columns = zip(names, VALUES[run].T, strict=True)
                writer.write_segment(
                    [ChannelObject(group.format(run), name.format(run), x, timing) for name, x in columns]
                )
        return tmp_path / "a.tdms"

    return tdms


def test_runs_that_follow_one_another_are_joined_in_time_order(tdms):
    path = tdms([10, 0, 30])
    recording = open_recording(path)
    assert recording.names == ("A1", "A2")
    pause = np.full((500, 2), np.nan)
    np.testing.assert_array_equal(samples(recording), np.vstack([VALUES[1], VALUES[0], pause, VALUES[2]]))
    np.testing.assert_array_equal(samples(open_recording(path, channels=["Run 2/*"])), VALUES[2])
    (stream,) = streams([path], Structure("bridge", 50.0, (Sensor("A1", 1), Sensor("A2", 2))))
    assert sum(np.isfinite(block.values).sum() for block in stream.readings()) == VALUES.size


def test_groups_that_start_together_are_sensors_unless_named_as_runs(tdms):
    np.testing.assert_array_equal(samples(open_recording(tdms([0, 0, 0], "Pier {}"))), np.hstack(VALUES))
    with pytest.raises(InputError, match="separate runs"):
        open_recording(tdms([0, 0, 0]))


def test_a_sensor_that_roves_from_run_to_run_is_refused(tdms):
    with pytest.raises(InputError, match="separate runs: P0 ends before P2 begins"):
        open_recording(tdms([0, 10, 20], names=("reference", "P{}")))


def cells(items):
    array = np.empty(len(items), object)
    array[:] = list(items)
    return array


UNDATED = {
    "cells of vectors": (
        {"fixed": cells(VALUES[..., 0]), "mobile": cells(VALUES[..., 1])},
        ["fixed1", "mobile1"],
    ),
    "cells of matrices": ({"y": cells(VALUES)}, ["y1:*"]),
    "numbered matrices": ({f"data{i}": run for i, run in enumerate(VALUES)}, ["data0:*"]),
    "structs": ({"before": {"y": VALUES[0]}, "after": {"y": VALUES[1]}}, ["before/y:*"]),
    "vectors named as runs": (
        {f"{name}_run{i}": VALUES[i, :, k] for i in range(3) for k, name in enumerate("ab")},
        ["a_run0", "b_run0"],
    ),
}


@pytest.mark.parametrize(("variables", "first"), UNDATED.values(), ids=UNDATED)
def test_runs_without_dates_are_refused_with_a_choice_that_works(tmp_path, variables, first):
    savemat(tmp_path / "a.mat", {"fs": 50, **variables})
    with pytest.raises(InputError, match="separate runs") as refusal:
        open_recording(tmp_path / "a.mat")
    assert f"--channels {' '.join(map(repr, first))}," in str(refusal.value)
    np.testing.assert_array_equal(samples(open_recording(tmp_path / "a.mat", channels=first)), VALUES[0])
    assert len(open_recording(tmp_path / "a.mat", channels=["*"]).labels) > 2


def test_a_run_that_is_chosen_goes_by_its_own_time(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for run, fs in enumerate([50, 100]):
            file[f"test{run}/time"], file[f"test{run}/y"] = np.arange(500) / fs, VALUES[run]
    recording = open_recording(tmp_path / "a.h5", channels=["test1/*"])
    assert recording.fs == 100
    np.testing.assert_array_equal(samples(recording), VALUES[1])


@pytest.mark.parametrize(("name", "width"), [("node_{}/acc", 2), ("P{}/data", 1)])
def test_a_group_for_each_sensor_is_not_a_run(tmp_path, name, width):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for i, values in enumerate(VALUES[..., :width]):
            file[name.format(i)] = values
    np.testing.assert_array_equal(
        samples(open_recording(tmp_path / "a.h5", fs=50)), np.hstack(VALUES[..., :width])
    )
