"""Synthetic signals in the layouts of real loggers and archives, in the folder that SPANWATCH_DATA names."""

import numpy as np
import pytest
from scipy.signal import periodogram

from spanwatch.errors import InputError
from spanwatch.formats.recordings import open_recording

MODES_HZ = (2.1, 5.7, 11.3)
SEED = ("XX.TST.00.ENE", "XX.TST.00.ENN", "XX.TST.00.ENZ")
READ = {  # the rate, the names or else the number of channels, their unit, and the samples that are missing
    "peer_leading_zero.AT2": (100, 1, "g", 0),
    "cesmd_fixed_width.v2": (100, 1, "cm/sec2", 0),
    "every_tenth_lost.csv": (50, ("AccX", "AccY", "AccZ"), None, 3 * 599),
    "catman_last_unit_g.mat": (50, ("Deck A", "Deck B", "Deck C"), "g", 0),
    "uff_last_not_closed.uff": (50, ("1+Z", "2+Z", "3+Z"), "m/s2", 0),
    "uff58b.ufb": (50, ("1+Z", "2+Z", "3+Z"), "m/s2", 0),
    "mseed_rate_wobbles.mseed": (pytest.approx(50, rel=1e-5), SEED, "counts", 0),
    "mseed_geophone_mixed.mseed": (50, SEED, "counts", 0),
    "mseed_last_record_cut.mseed": (50, SEED, "counts", 186),
    "AM.TST.00.ENZ.D.2020.257": (50, SEED[2:], "counts", 0),
    "pause_longer_than_data.csv": (50, ("z", "y", "x"), None, 3 * 150 * 50),
    "tdms_group_per_run.tdms": (50, ("A0", "A1", "A2"), "g", 0),
    "gcdc_header_and_footer.CSV": (50, ("Ax", "Ay", "Az"), None, 0),
    "lvm_no_x_column.lvm": (50, ("A1", "A2", "A3"), "g", 0),
    "witmotion_unpadded_time.txt": (50, tuple(f"Acceleration {axis}" for axis in "XYZ"), "g", 0),
    "packets25_arrival.csv": (50, ("ax", "ay", "az"), None, 0),
    "count_and_step_line.txt": (100, 1, None, 0),
    "serial_monitor.txt": (50, 3, None, 0),
    "saf_header.saf": (50, 3, "Counts", 0),
}
REFUSED = {
    "two_devices_interleaved.csv": "different sensors, by the column 'address'",
    "roving_setups_in_cells.mat": "separate runs.*'acc_fixed1' 'acc_mobile1'",
    "only_times.csv": "no values for X, Y, Z",
}


@pytest.mark.parametrize("name", READ)
def test_the_signal_is_read_with_its_modes_in_their_places(data_dir, name):
    recording = open_recording(data_dir / "misread" / name)
    samples = np.concatenate(list(recording.chunks()))
    channels = recording.names or len(recording.labels)
    assert (recording.fs, channels, *set(recording.units), np.isnan(samples).sum()) == READ[name]
    assert bool(recording.notes) == ("cut" in name)
    hz, power = periodogram(np.nan_to_num(samples - np.nanmean(samples, axis=0)).T, recording.fs)
    for mode_hz in MODES_HZ:
        distance = np.abs(hz / mode_hz - 1)
        assert power[:, distance < 0.02].mean() > 3 * power[:, (distance > 0.1) & (distance < 0.2)].mean()


def test_times_in_an_unusual_form_can_be_ignored(data_dir):
    recording = open_recording(data_dir / "misread" / "witmotion_unpadded_time.txt", timestamps=False, fs=50)
    assert (len(recording.labels), recording.length, recording.start_ns) == (3, 4500, None)


@pytest.mark.parametrize(("name", "cause"), REFUSED.items(), ids=REFUSED)
def test_the_file_is_refused_with_its_true_cause(data_dir, name, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(data_dir / "misread" / name)
