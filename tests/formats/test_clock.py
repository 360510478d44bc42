"""Timestamps as a rate and gaps."""

import numpy as np
import pytest
from scipy.signal import lfilter

from spanwatch.errors import InputError
from spanwatch.formats.recordings import open_recording

UNIX_S = 1_798_761_600


@pytest.fixture
def read(tmp_path):
    """Open stamps beside a channel, and return the recording and that channel."""

    def read(stamps, values=None, name="time", **options):
        values = np.random.default_rng(0).normal(size=len(stamps)) if values is None else values
        np.savez(tmp_path / "stamps.npz", **{name: stamps, "A1": values})
        recording = open_recording(tmp_path / "stamps.npz", **options)
        return recording, np.concatenate(list(recording.chunks()))[:, 0]

    return read


@pytest.mark.parametrize("fs", [30, 100, 102.4, 128, 256, 800, 1024, 2000, 3200])
def test_stamps_rounded_to_milliseconds(read, fs):
    recording, samples = read(UNIX_S + np.round(np.arange(6000) / fs, 3))
    assert (recording.fs, recording.start_ns, len(samples)) == (fs, UNIX_S * 10**9, 6000)


@pytest.mark.parametrize("fs", [50, 128])
def test_stamps_in_whole_seconds(read, fs):
    recording, samples = read(UNIX_S + np.arange(fs // 2, 8 * fs) // fs)
    assert (recording.fs, recording.start_ns, np.isnan(samples).sum()) == (fs, (UNIX_S + 0.5) * 10**9, 0)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("jitter", [0.02, 0.1, 0.3])
def test_jitter_opens_no_gaps_and_hides_none(read, jitter, seed):
    rng = np.random.default_rng(seed)
    rows = np.delete(np.arange(8000), np.s_[3000:3040])
    recording, samples = read((rows + jitter * rng.normal(size=len(rows))) / 200)
    assert recording.fs == pytest.approx(200, rel=1e-5)
    assert np.flatnonzero(np.isnan(samples)).tolist() == list(range(3000, 3040))


def test_stamps_that_stall_and_catch_up(read):
    rng = np.random.default_rng(1)
    late = np.arange(20000) + 0.05 * rng.random(20000) + 8 * (rng.random(20000) < 0.002)
    recording, samples = read(np.maximum.accumulate(late) / 100)
    assert (recording.fs, len(samples)) == (100, 20000)


@pytest.mark.parametrize("packet", [2, 4, 10, 15, 25, 250])
def test_stamps_taken_as_packets_arrive(read, packet):
    rows = np.arange(12000)
    recording, samples = read(rows // packet * packet / 100 + rows % packet * 2e-5)
    assert (recording.fs, len(samples)) == (100, 12000)


@pytest.mark.parametrize("seed", range(8))
def test_every_sample_keeps_its_place_whatever_rows_are_lost(read, seed):
    rng = np.random.default_rng(seed)
    length, fs = rng.integers(2000, 90000), rng.choice([50, 100, 256])
    values = rng.normal(size=length)
    values[1:-1][rng.random(length - 2) < rng.choice([0.0005, 0.02, 0.2])] = np.nan
    values[500 : rng.integers(500, length // 2)] = np.nan
    rows = np.flatnonzero(np.isfinite(values))
    recording, samples = read(UNIX_S + rows / fs, values[rows])
    assert recording.fs == fs
    np.testing.assert_array_equal(samples, values)


def vibration(length, seed=0):
    """A mode at a twentieth of the rate, which unlike white noise shows where samples are missing."""
    return lfilter(
        [1], [1, -2 * 0.99 * np.cos(np.pi / 10), 0.99**2], np.random.default_rng(seed).normal(size=length)
    )


def without(values, rows):
    kept = np.full(rows[-1] + 1, np.nan)
    kept[rows] = values[rows]
    return kept


@pytest.mark.parametrize("jitter", [0, 0.05])
@pytest.mark.parametrize("fs", [50, 100, 128, 1000])
@pytest.mark.parametrize(("lost", "of"), [(1, 10), (1, 3), (2, 5), (1, 16), (3, 8), (10, 20), (10, 40)])
def test_a_regular_loss_of_rows_is_gaps(read, lost, of, fs, jitter):
    values, rows = vibration(6000), np.flatnonzero(np.arange(6000) % of < of - lost)
    stamps = (rows + jitter * np.random.default_rng(1).normal(size=len(rows))) / fs
    recording, samples = read(stamps, values[rows])
    assert recording.fs == pytest.approx(fs, rel=2e-3 * jitter + 1e-9)
    np.testing.assert_array_equal(samples, without(values, rows))


@pytest.mark.parametrize(("fs", "tick"), [(90, 0.01), (60, 0.01), (800, 0.001), (512, 0.001), (50, 1 / 64)])
def test_stamps_of_a_coarse_clock_are_no_loss_of_rows(read, fs, tick):
    recording, samples = read(np.arange(6000) / fs // tick * tick, vibration(6000))
    assert (recording.fs, len(samples), recording.notes) == (fs, 6000, ())


def test_where_the_signal_cannot_tell_loss_from_rounding_the_rate_does_or_the_doubt_is_said(read):
    rows = np.flatnonzero(np.arange(6000) % 10 < 9)
    assert read(rows / 50)[0].fs == 50  # no clock ticks in 0.02 s
    assert "taken to be rounded" in read(rows / 100)[0].notes[0]
    for fs, length in [(100, 5999), (90, 5400)]:
        recording, samples = read(rows / 100, fs=fs)
        assert (recording.fs, len(samples), recording.notes) == (fs, length, ())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("inner_s", [0, 2e-5, 2e-3])
@pytest.mark.parametrize("packet", [10, 25, 120])
def test_late_packets_open_no_gaps_and_lost_ones_do(read, packet, inner_s, seed):
    rng, values = np.random.default_rng(seed), vibration(12000, seed)
    rows = np.flatnonzero(~np.isin(np.arange(12000) // packet, [20, 50, 51]))
    late = rng.exponential(0.06, 12000 // packet)
    recording, samples = read(
        (rows // packet + late[rows // packet]) * packet / 50 + rows % packet * inner_s, values[rows]
    )
    assert recording.fs == pytest.approx(50, rel=1e-3)
    np.testing.assert_array_equal(samples, without(values, rows))


def test_packets_that_are_very_late_come_with_a_warning(read):
    packet, late = np.arange(6000) // 25, np.random.default_rng(0).exponential(0.3, 240)
    recording, _ = read(np.maximum.accumulate((packet + late[packet]) / 2) + np.arange(6000) * 1e-6)
    assert recording.fs == pytest.approx(50, rel=2e-3)
    assert "may be missed" in recording.notes[0]


def test_packets_of_any_size(read):
    ends = np.cumsum(np.random.default_rng(0).integers(10, 40, 400))
    rows = np.arange(ends[-1])
    end = ends[np.searchsorted(ends, rows, side="right")]
    recording, samples = read(UNIX_S + (end - 1) / 50 - (end - 1 - rows) * 2e-5)
    assert (recording.fs, len(samples)) == (50, len(rows))
    assert recording.start_ns == pytest.approx(UNIX_S * 10**9, abs=10**6, rel=0)


@pytest.mark.parametrize(("burst", "every"), [(256, 1024), (2000, 9000), (600, 60000)])
def test_bursts_with_pauses_are_not_packets(read, burst, every):
    rows = (every * np.arange(12)[:, None] + np.arange(burst)).ravel()
    values = vibration(rows[-1] + 1)
    recording, samples = read(rows / 1000, values[rows])
    assert recording.fs == 1000
    np.testing.assert_array_equal(samples, without(values, rows))


def test_a_pause_among_stamps_in_whole_seconds(read):
    rows = np.r_[10:3017, 5031:9000]
    recording, samples = read(UNIX_S + rows // 50)
    assert (recording.fs, recording.start_ns) == (50, UNIX_S * 10**9 + 200_000_000)
    np.testing.assert_array_equal(np.flatnonzero(np.isfinite(samples)), rows - 10)


def test_a_gap_may_be_longer_than_the_data(read):
    rows = np.r_[0:1000, 99000:100000]
    _, samples = read(rows / 100)
    np.testing.assert_array_equal(np.flatnonzero(np.isfinite(samples)), rows)


@pytest.mark.parametrize(
    ("name", "step", "modulus"),
    [("time_us", 5000, 2**32), ("SampleTimeFine", 5000, 2**32), ("millis", 5, 2**16)],
)
def test_a_counter_wraps(read, name, step, modulus):
    recording, samples = read((modulus - 1234 * step + step * np.arange(40000)) % modulus, name=name)
    assert (recording.fs, recording.start_ns, len(samples)) == (200, None, 40000)


def test_a_counter_of_unknown_unit_needs_the_rate_but_shows_gaps(read):
    ticks = 1_700_000_000 + 5000 * np.delete(np.arange(1000), [400, 401])  # microseconds, or Unix seconds?
    with pytest.raises(InputError, match=r"--fs HZ, or put the unit of 'time'"):
        read(ticks)
    recording, samples = read(ticks, fs=200)
    assert (recording.start_ns, np.flatnonzero(np.isnan(samples)).tolist()) == (None, [400, 401])


def test_a_packet_counter_shows_lost_rows_where_there_is_no_time(read):
    _, samples = read(np.delete(np.arange(65000, 66000), [400, 401]) % 2**16, name="PacketCounter", fs=100)
    assert np.flatnonzero(np.isnan(samples)).tolist() == [400, 401]


def changed(row, seconds):
    stamps = np.arange(3000) / 100
    stamps[row] = seconds
    return stamps


REFUSED = {
    r"repeats from 9.99 \(row 1000\) to 9.99 \(row 1001\)": changed(1000, 9.99),
    r"goes back from 9.99 \(row 1000\) to 3 ": changed(1000, 3),
    r"goes back from 99999 \(row 1001\)": changed(1000, 99999),
    r"jumps from 29.98 \(row 2999\) to 99999 ": changed(-1, 99999),
    r"jumps from -99999 \(row 1\)": changed(0, -99999),
    r"goes back from 29.99 \(row 3000\) to 0 ": np.tile(np.arange(3000) / 100, 2),
    r"sort the rows": np.arange(3000)[::-1] / 100,
    r"not steady": np.r_[np.arange(3000) / 100, 30 + np.arange(3000) / 128],
}


@pytest.mark.parametrize(("cause", "stamps"), REFUSED.items(), ids=REFUSED)
def test_bad_stamps_are_refused_and_can_be_ignored(read, cause, stamps):
    with pytest.raises(InputError, match=f"{cause}.*--no-timestamps"):
        read(stamps)
    recording, samples = read(stamps, timestamps=False, fs=50)
    assert (recording.names, recording.fs, len(samples)) == (("A1",), 50, len(stamps))


def test_a_given_rate_must_agree_with_the_file(read):
    assert read(np.arange(3000) / 100.01, fs=100)[0].fs == 100.01
    with pytest.raises(InputError, match="own rate is 100 Hz, not 200 Hz"):
        read(np.arange(3000) / 100, fs=200)


@pytest.mark.parametrize("fs", [0, -1, np.nan, np.inf])
def test_a_given_rate_must_be_positive(read, fs):
    with pytest.raises(InputError, match="positive"):
        read(np.arange(100) / 100, fs=fs)
