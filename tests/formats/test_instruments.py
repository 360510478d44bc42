"""The formats of LabVIEW, of strong-motion archives and of seismic recorders."""

import sys
from itertools import batched

import numpy as np
import pytest

from spanwatch.errors import InputError
from spanwatch.formats.recordings import open_recording

G = 9.80665
START_NS = 1_798_761_600 * 10**9
VALUES = np.random.default_rng(0).normal(size=(203, 2)).round(4)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "record").write_text(content)
        recording = open_recording(tmp_path / "record", **options)
        return recording, np.concatenate(list(recording.chunks()))

    return read


def wrapped(values, per_line, style):
    lines = batched((format(value, style) for value in values), per_line, strict=False)
    return "".join("".join(line) + "\n" for line in lines)


PEER = "A RECORD\nDeck, 1/1/2027\nACCELERATION TIME HISTORY IN UNITS OF G. FILTER POINTS: HP=0.1 Hz\n"


@pytest.mark.parametrize("style", ["15.7E", "11.4E"])
@pytest.mark.parametrize("line", ["NPTS=  203, DT=   .0050 SEC", "  203    0.0050    NPTS, DT"])
def test_peer_record(read, line, style):
    recording, samples = read(f"{PEER}{line}\n{wrapped(VALUES[:, 0], 5, style)}")
    assert (recording.fs, recording.names, recording.notes) == (200, None, ())
    np.testing.assert_allclose(samples, VALUES[:, :1] * G)


def test_peer_record_that_is_cut(read):
    recording, samples = read(f"{PEER}NPTS= 203, DT= .005 SEC\n{wrapped(VALUES[:, 0], 5, '15.7E')}"[:-20])
    np.testing.assert_allclose(samples, VALUES[:201, :1] * G)
    assert "201 of its 203" in recording.notes[0]


def test_peer_velocities_are_refused(read):
    header = "A RECORD\nDeck\nVELOCITY TIME SERIES IN UNITS OF CM/S\nNPTS= 203, DT= .005 SEC\n"
    with pytest.raises(InputError, match="cm/s, is not one of acceleration"):
        read(header + wrapped(VALUES[:, 0], 5, "15.7E"))


@pytest.mark.parametrize(
    "line",
    [
        "  203 points of accel data equally spaced at  .005 sec, in cm/sec2. (8f10.7)",
        "  203 POINTS OF ACCEL DATA EQUALLY SPACED AT  .005 SEC.  (UNITS: CM/SEC/SEC)",
    ],
)
def test_csmip_record_gives_the_accelerations_of_each_channel(read, line):
    def channel(values):
        velocities = f"  203 points of veloc data equally spaced at .005 sec\n{wrapped(-values, 8, '10.7f')}"
        return f"Corrected accelerogram\n    1    2\n{line}\n{wrapped(values, 8, '10.7f')}{velocities}/&\n"

    recording, samples = read("".join(map(channel, VALUES.T)))
    assert (recording.fs, recording.notes) == (200, ())
    np.testing.assert_allclose(samples, VALUES / 100)


def lvm(x_columns, segments=1, step=0.01):
    """Two channels, in g and in m/s², in segments of 100 rows."""
    lines = ["LabVIEW Measurement\t", "Separator\tTab", "Decimal_Separator\t.", f"X_Columns\t{x_columns}"]
    lines.append("***End_of_Header***\t")
    between = "\t\t" if x_columns == "Multi" else "\t"
    for segment in range(segments):
        header = {
            "Channels": [2, ""],
            "Date": ["2027/01/01"] * 2,
            "Time": [f"00:00:0{segment}.000000000000000001"] * 2,
            "Y_Unit_Label": ["g", "m/s^2"],
            "Delta_X": [f"{step:.6f}"] * 2,
        }
        lines += [
            "\t",
            *(f"{key}\t{a}{between}{b}\t" for key, (a, b) in header.items()),
            "***End_of_Header***",
        ]
        lines.append("X_Value\tA1\t" + "X_Value\t" * (x_columns == "Multi") + "A2\tComment")
        for row in range(100 * segment, 100 * segment + 100):
            time = "" if x_columns == "No" else f"{row * step:.6f}"
            lines.append(
                f"{time}\t{VALUES[row, 0]}\t" + f"{time}\t" * (x_columns == "Multi") + f"{VALUES[row, 1]}"
            )
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("segments", [1, 2])
@pytest.mark.parametrize("x_columns", ["No", "One", "Multi"])
def test_labview_measurement(read, x_columns, segments, decimal):
    recording, samples = read(lvm(x_columns, segments).replace(".", decimal))
    assert (recording.names, recording.fs, recording.start_ns) == (("A1", "A2"), 100, START_NS)
    np.testing.assert_allclose(samples, VALUES[: 100 * segments] * [G, 1])


def test_labview_without_timing_needs_the_rate(read):
    with pytest.raises(InputError, match="no sample rate"):
        read(lvm("No", step=1))


def test_labview_measurement_that_is_cut(read):
    recording, samples = read(lvm("No")[:-3])
    assert (len(samples), "cut off" in recording.notes[0]) == (99, True)


@pytest.mark.parametrize(
    ("kind", "suffix"), [("SAC", ".sac"), ("GSE2", ".gse2"), ("SLIST", ".txt"), ("TSPAIR", "")]
)
def test_formats_that_obspy_writes(tmp_path, kind, suffix):
    obspy = pytest.importorskip("obspy")
    counts = np.rint(VALUES[:, 0] * 1000).astype(np.int32)
    header = {
        "station": "DECK",
        "channel": "HNZ",
        "sampling_rate": 200,
        "starttime": obspy.UTCDateTime(2027, 1, 1),
    }
    obspy.Trace(counts, header).write(str(tmp_path / f"a{suffix}"), format=kind)
    recording = open_recording(tmp_path / f"a{suffix}")
    assert (recording.names, recording.fs, recording.start_ns) == ((".DECK..HNZ",), 200, START_NS)
    np.testing.assert_array_equal(next(recording.chunks())[:, 0], counts)


def test_without_obspy_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "obspy", None)
    (tmp_path / "a.sac").write_bytes(bytes(700))
    with pytest.raises(InputError, match=r"spanwatch\[seismic\]"):
        open_recording(tmp_path / "a.sac")
