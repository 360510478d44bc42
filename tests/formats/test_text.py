"""Text files as people and loggers save them."""

from argparse import ArgumentParser
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from spanwatch.cli.recording import add_recording_arguments, chosen_recording
from spanwatch.errors import InputError
from spanwatch.formats.recordings import ReadOptions, open_recording, text

START = datetime(2026, 3, 25, 14, 0, tzinfo=UTC)
START_NS = int(START.timestamp()) * 10**9
VALUES = np.random.default_rng(0).normal(size=(300, 2)).round(5)
SECONDS = np.arange(300) / 100
MOMENTS = [START + timedelta(seconds=s) for s in SECONDS]
ROWS = [f"{t:.2f},{a},{b}" for t, (a, b) in zip(SECONDS, VALUES, strict=True)]
BODY = "\n".join(ROWS) + "\n"
CLEAN = "time,A1,A2\n" + BODY
UNTIMED = "".join(f"{a},{b}\n" for a, b in VALUES)


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        path = tmp_path / "recording.csv"
        path.write_bytes(content.encode(encoding))
        recording = open_recording(path, **options)
        return recording, np.concatenate(list(recording.chunks()))

    return read


def with_line(number, line):
    lines = CLEAN.splitlines()
    lines[number - 1] = line
    return "\n".join(lines) + "\n"


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "".join(
        '"' + line.replace(",", '"|"').replace(".", ",").replace("|", ",") + '"\n'
        for line in CLEAN.splitlines()
    ),
    "tabs": CLEAN.replace(",", "\t"),
    "commas and tabs": CLEAN.replace(",", ",\t"),
    "aligned": "".join(
        "".join(f"{cell:>12}" for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()
    ),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the rows only": "time,A1,A2\n" + BODY.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("\n1.00,", "\n\n   \n,,\n1.00,") + ",,\n\n",
    "preamble": 'sep=,\nNorth bridge, span 2\n"Unclosed\nChannels,2,\nGain,10,10\n2026-03-25,,\n\n' + CLEAN,
    "long preamble": "".join(f"setting {n}: {n}\n" for n in range(700)) + CLEAN,
    "commented header": "# time A1 A2\n" + BODY.replace(",", " "),
    "group names above": ",deck,deck\n" + CLEAN,
    "units below": "time,A1,A2\n[s],[m/s²],[m/s²]\n" + BODY,
    "units and processing below": "time,A1,A2\ns,m/s^2,m/s^2\n,Smp,Smp\n" + BODY,
    "units in the names": "Time (s),A1 (m/s^2),A2 [m s-2]\n" + BODY,
    "units in names between spaces": "time [s] A1 [m/s2] A2 [m/s2]\n" + BODY.replace(",", " "),
    "time in another language": "Tid,A1,A2\n" + BODY,
    "index column": ",time,A1,A2\n" + "".join(f"{i},{row}\n" for i, row in enumerate(ROWS)),
    "text column": "time,A1,A2,note\n" + BODY.replace("\n", ",ok\n"),
    "sparse notes": "time,A1,A2,note\n" + BODY.replace("\n", ",\n").replace(",\n", ",truck\n", 1),
    "remarks that are left out when empty": "time,A1,A2,Comment\n" + BODY.rstrip(),
    "a temperature now and then": "time,A1,A2,temp\n" + BODY.replace("\n", ",12.5\n", 1),
    "an address in hexadecimal": "time,A1,A2,address\n" + BODY.replace("\n", ",0x50\n"),
    "parts of the date": "year,day,time,A1,A2\n" + "".join(f"2026,84,{row}\n" for row in ROWS),
    "a magnitude": "time,A1,A2,total\n" + BODY.replace("\n", ",9.8\n"),
    "names of several words": "Elapsed time   A1 (m/s2)   A2 (m/s2)\n" + BODY.replace(",", "  "),
    "comments among the rows": CLEAN.replace("\n1.00,", "\n# truck, northbound\n1.00,") + "# stopped\n",
    "typographic minus": CLEAN.replace("-", "−"),
    "last line cut off": CLEAN + "3.00,0.1",
    "comments after semicolons": ";Title, logger\n;Headers, time,A1,A2\n"
    + BODY
    + "; stopped: battery, low\n",
    "a commented header": ";time, A1, A2\n" + BODY,
    "a setting between the header and the rows": "time A1 A2\nGAIN = 2\n" + BODY.replace(",", " "),
    "a checksum": "time,A1,A2,crc\n" + "".join(f"{row},0x{i * 7 % 64:02X}\n" for i, row in enumerate(ROWS)),
    "a state that seldom changes": "time,A1,A2,state\n"
    + "".join(f"{row},{'ok' if i % 20 else 'sync'}\n" for i, row in enumerate(ROWS)),
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_file_as_it_was_saved_reads_as_the_clean_one(read, content):
    recording, samples = read(content)
    assert (recording.names, recording.fs, recording.start_ns) == (("A1", "A2"), 100, None)
    np.testing.assert_allclose(samples, VALUES, rtol=1e-14)


STAMPS = {
    "ISO": lambda m: m.isoformat(),  # which leaves out the fraction on a whole second
    "offset": lambda m: m.astimezone(timezone(timedelta(hours=5.5))).isoformat(" "),
    "dots": lambda m: f"{m:%d.%m.%Y %H:%M:%S,%f}",
    "day first": lambda m: f"{m:%d/%m/%Y %H:%M:%S.%f}",
    "American": lambda m: f"{m:%m/%d/%y %I:%M:%S.%f %p}",
    "slashes": lambda m: f"{m:%Y/%m/%d %H:%M:%S.%f}",
    "month by name": lambda m: f"{m:%d-%b-%Y %H:%M:%S.%f}",
    "month first by name": lambda m: f"{m:%B %d, %Y %H:%M:%S.%f}",
    "Unix s": lambda m: f"{m.timestamp():.2f}",
    "Unix ms": lambda m: f"{m.timestamp() * 1e3:.0f}",
    "Unix ns": lambda m: f"{m.timestamp() * 1e3:.0f}000000",
}


@pytest.mark.parametrize("spell", STAMPS.values(), ids=STAMPS)
def test_timestamps_give_the_rate_and_the_start(read, spell):
    rows = (f"{spell(m)};{a};{b}\n" for m, (a, b) in zip(MOMENTS, VALUES, strict=True))
    recording, samples = read("timestamp;A1;A2\n" + "".join(rows))
    assert (recording.fs, recording.start_ns) == (100, START_NS)
    np.testing.assert_allclose(samples, VALUES)


@pytest.mark.parametrize(("header", "separator"), [("Date,Time,A1,A2", ","), ("time A1 A2", " ")])
def test_date_and_time_may_be_two_columns(read, header, separator):
    rows = (f"{m:%Y-%m-%d,%H:%M:%S.%f},{a},{b}\n" for m, (a, b) in zip(MOMENTS, VALUES, strict=True))
    recording, _ = read(f"{header}\n" + "".join(rows).replace(",", separator))
    assert (recording.names, recording.fs, recording.start_ns) == (("A1", "A2"), 100, START_NS)


def test_times_of_day_pass_midnight(read):
    moments = (m + timedelta(hours=10, seconds=-1) for m in MOMENTS)
    recording, samples = read(
        "".join(f"{m:%H:%M:%S.%f},{a}\n" for m, a in zip(moments, VALUES[:, 0], strict=True))
    )
    assert (recording.fs, recording.start_ns, samples.shape) == (100, None, (300, 1))


UNNAMED = {
    "no header": UNTIMED,
    "time first": BODY,
    "counter first": "".join(f"{i} {a} {b}\n" for i, (a, b) in enumerate(VALUES)),
    "numbered columns": "0,1\n" + UNTIMED,
    "title": "Test of the north span\n" + UNTIMED,
    "title from a spreadsheet": "Report,\n,\n" + UNTIMED,
    "title of two words": "# North span\n\n" + UNTIMED.replace(",", "\t"),
    "settings of as many words as columns": "Made by hand\nNPTS= 300\n" + UNTIMED.replace(",", " "),
    "a count and a step first": "300 0.01\n" + UNTIMED.replace(",", " "),
    "a count first": "300\n" + BODY,
    "channels as rows": "".join(",".join(map(str, row)) + "\n" for row in VALUES.T),
}


@pytest.mark.parametrize("content", UNNAMED.values(), ids=UNNAMED)
def test_a_file_without_names_has_none(read, content):
    recording, samples = read(content, fs=100)
    assert recording.names is None
    np.testing.assert_allclose(samples, VALUES)


def test_channels_as_rows_keep_their_names_and_time(read):
    rows = zip(("time", "A1", "A2"), (SECONDS, *VALUES.T), strict=True)
    recording, samples = read("".join(f"{name},{','.join(map(str, row))}\n" for name, row in rows))
    assert (recording.names, recording.fs) == (("A1", "A2"), 100)
    np.testing.assert_allclose(samples, VALUES)


@pytest.mark.parametrize("header", ["time,101,102", "time,1X,1Y"])
def test_names_may_begin_with_digits(read, header):
    recording, samples = read(f"{header}\n{BODY}")
    assert (recording.names, len(samples)) == (tuple(header.split(",")[1:]), 300)


def test_one_column_with_decimal_commas_is_not_two_of_integers(read):
    _, samples = read("".join(f"{a:.5f}\n".replace(".", ",") for a in VALUES[:, 0]), fs=100)
    np.testing.assert_allclose(samples, VALUES[:, :1])
    counts = np.rint(VALUES * 1000)
    _, samples = read("".join(f"{a:.0f},{b:.0f}\n" for a, b in counts + 5000), fs=100)
    np.testing.assert_array_equal(samples, counts + 5000)


@pytest.mark.parametrize(
    "line",
    [
        "Sample rate: 256 Hz",
        "# fs=256",
        "Sampling Frequency (Hz),256",
        "dt = 3.90625 ms",
        "Delta_X,0.00390625",
    ],
)
def test_the_preamble_may_state_the_rate(read, line):
    assert read(f"{line}\nA1,A2\n{UNTIMED}")[0].fs == 256


def test_the_preamble_may_state_the_start_and_the_unit(read):
    recording, samples = read(f"Start time: 2026-03-25 14:00:00\nUnits: mg\nA1,A2\n{UNTIMED}", fs=100)
    assert (recording.start_ns, recording.units) == (START_NS, ("mg", "mg"))
    np.testing.assert_allclose(samples, VALUES * 9.80665e-3)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_given(read, encoding):
    content = "time,Süd [mm/s²],A2 [µg]\n" + BODY
    with pytest.raises(InputError, match=f"UTF-8.*--encoding {encoding}"):
        read(content, encoding)
    recording, samples = read(content, encoding, options=ReadOptions(encoding=encoding))
    assert recording.names == ("Süd", "A2")
    np.testing.assert_allclose(samples, VALUES * [1e-3, 9.80665e-6])


@pytest.mark.parametrize("cell", ["", "NaN", "NAN", "n/a", "inf", "-"])
def test_a_missing_value_is_nan(read, cell):
    _, samples = read(with_line(2, f"0.00,{cell},1"))
    assert np.argwhere(np.isnan(samples)).tolist() == [[0, 0]]


def test_a_row_of_nan_keeps_its_place_without_a_time_column(read):
    _, samples = read("nan,nan\n" + UNTIMED + "nan,nan\n\n" + UNTIMED, fs=100)
    assert np.flatnonzero(np.isnan(samples[:, 0])).tolist() == [0, 301]


REFUSED = {
    "the file is empty": "",
    "no rows of numbers": "time,A1,A2\n",
    r"line 2 has 'about 1' in column 'A1'": with_line(2, "0.00,about 1,2"),
    r"line 2 has 'about 0' in column 'time'": with_line(2, "about 0,1,2"),
    r"line 40 has '#DIV/0!' in column 'A2'": with_line(40, "0.38,1,#DIV/0!"),
    r"line 9 has '1,5'": with_line(9, '0.07,"1,5",2'),
    r"line 9 has '1.5'.*like -1234,5": with_line(9, "0.07,1?5,2").translate(str.maketrans(",.?", ";,.")),
    r"line 2 has more than the 3 values": with_line(2, "0.00,1,234.5,2"),
    r"line 9 has more than the 3 values": with_line(9, "0.07,1,234.5,2,345.5,7"),
    r"line 302 has 'Total'": CLEAN + "Total,1,2\n",
    r"line 302 has 'time'": CLEAN + CLEAN,
    r"line 2 has '.* g' in column 'A2'": "time,A1,A2\n" + BODY.replace("\n", " g\n"),
    r"line 1 has 2 names, but the rows below have 3": "time,A1\n" + BODY,
    r"line 9 has no time": with_line(9, ",1,2"),
    r"quotation mark": with_line(9, '0.07,"1,2'),
    r"decimal mark or, beside 987": "A1;A2\n" + "1,234;5\n987;6\n" * 9,
    r"different sensors": "time,sensor,value\n" + "".join(f"{t},A{k},0.5\n" for t in SECONDS for k in (1, 2)),
    r"'time' holds no times that can be read": "time,A1\n" + "00:01.5,0.3\n" * 9,
    r"states no sample rate": UNTIMED,
    r"rates of 50 and 100 Hz.*--fs": "Rate: 50\nRate: 100\n" + UNTIMED,
    r"JSON or XML, not a table": '{"t": 1.5, "z": [1, 2, 3]}\n' * 9,
    r"no values for A1, A2": "time,A1,A2\n" + "".join(f"{t}\n" for t in SECONDS),
    r"more than one table: lines 2 to 21": "x\n" + "1.5\n" * 20 + CLEAN,
    r"line 2 has numbers that run together": " 1.000 2.000\n 3.000-4.000\n" * 9,
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_a_doubtful_file_is_refused_with_the_cause(read, cause, content):
    with pytest.raises(InputError, match=rf"recording\.csv: .*{cause}"):
        read(content)


def test_utf_16_is_refused_with_the_remedy(read):
    with pytest.raises(InputError, match=r"Save it as CSV \(UTF-8\)"):
        read(CLEAN, encoding="utf-16")


def test_values_and_line_numbers_do_not_depend_on_the_pieces(read, monkeypatch):
    monkeypatch.setattr(text, "_PIECE_CHARACTERS", 100)
    np.testing.assert_allclose(read(SAME_AS_CLEAN["empty rows"])[1], VALUES)
    with pytest.raises(InputError, match="line 250 has 'x'"):
        read(with_line(250, "2.48,x,1"))


@pytest.mark.parametrize(
    ("label", "ids", "rows_in_turn"),
    [
        ("address", ["AA:01", "BB:02"], 1),
        ("", ["north", "south", "east"], 1),
        ("source", ["left", "right"], 25),
        ("addr", ["80", "81"], 50),
        ("id", ["1", "2", "3"], 5),
        ("quelle", ["7", "9"], 1),
    ],
)
def test_devices_that_take_turns_are_not_one_device(read, label, ids, rows_in_turn):
    rows = (f"{ids[i // rows_in_turn % len(ids)]},{row}\n" for i, row in enumerate(ROWS))
    with pytest.raises(InputError, match="rows belong to different sensors"):
        read(f"{label},time,A1,A2\n" + "".join(rows))


def test_quiet_channels_in_counts_are_not_taken_for_ids(read):
    counts = np.rint(VALUES)
    _, samples = read("ch1,sensor 2\n" + "".join(f"{a:.0f},{b:.0f}\n" for a, b in counts), fs=100)
    np.testing.assert_array_equal(samples, counts)


SMOOTH = np.convolve(np.random.default_rng(1).normal(size=2410), np.hanning(11), "valid")


def lines_of(table):
    return "".join(" ".join(f"{value:.5f}" for value in row) + "\n" for row in table)


@pytest.mark.parametrize("width", [2, 5, 8])
def test_samples_wrapped_across_a_line_are_not_channels(read, width):
    with pytest.raises(InputError, match=f"each line holds {width} consecutive samples"):
        read("dt = 0.01\n" + lines_of(SMOOTH.reshape(-1, width)))
    header = " ".join(["time", *(f"s{i}" for i in range(width))])
    with pytest.raises(InputError, match=f"each line holds {width} consecutive samples"):
        read(f"{header}\n" + lines_of(np.c_[np.arange(2400 / width) / 10, SMOOTH.reshape(-1, width)]))


@pytest.mark.parametrize("shape", [[1, 1, 1], [0.9, 1, 0.9], [1, -1]])
def test_channels_that_move_together_are_not_wrapped_samples(read, shape):
    table = np.outer(SMOOTH, shape) + 0.01 * np.random.default_rng(2).normal(size=(2400, len(shape)))
    np.testing.assert_allclose(read(lines_of(table), fs=100)[1], table, atol=1e-5)


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_the_stamps_of_a_serial_monitor_are_the_time(read, separator):
    lines = (f"{m:%H:%M:%S.%f}"[:-3] + f" -> {a},{b}\n" for m, (a, b) in zip(MOMENTS, VALUES, strict=True))
    content = "13:59:59.000 -> Starting\n13:59:59.500 -> A1,A2\n" + "".join(lines)
    recording, samples = read(content.replace(",", separator))
    assert (recording.names, recording.fs) == (("A1", "A2"), 100)
    np.testing.assert_allclose(samples, VALUES)


def test_milliseconds_after_a_colon_need_no_padding(read):
    stamps = (f"2026-3-25 14:0:{m.second}:{m.microsecond // 1000}" for m in MOMENTS)
    recording, _ = read(
        "time,A1\n" + "".join(f"{t},{a}\n" for t, a in zip(stamps, VALUES[:, 0], strict=True))
    )
    assert (recording.fs, recording.start_ns, recording.length) == (100, START_NS, 300)


def test_a_bad_date_matters_only_if_the_times_are_used(read):
    content = "time,A1\n" + "".join(f"{m.isoformat()},0.5\n" for m in MOMENTS).replace("00:01.01", "00:71.01")
    with pytest.raises(InputError, match=r"line 103 has .*--no-timestamps"):
        read(content)
    assert read(content, timestamps=False, fs=100)[0].length == 300


FIXED = "time,A1\n" + "".join(f"{t:.2f},{a:.4e}\n" for t, a in zip(SECONDS, VALUES[:, 0], strict=True))


@pytest.mark.parametrize(
    "ending", ["3.0", "3.00,", "3.00,-", "3.00,1.23", "3.00,1.2345e", "3.00,1.2345e-0", "3.00,1.2\0\0\0"]
)
def test_a_line_that_is_cut_off_is_left_out_with_a_warning(read, caplog, ending):
    _, samples = read(FIXED + ending)
    np.testing.assert_allclose(samples, VALUES[:, :1], rtol=1e-4)
    assert "302" in caplog.text


def test_zero_bytes_in_the_middle_leave_a_gap_and_a_warning(read):
    recording, samples = read(with_line(102, "1.00,0.1\0\0\0\x005,2"))
    assert np.flatnonzero(np.isnan(samples[:, 0])).tolist() == [100]
    assert "from line 102" in recording.notes[0]


def test_the_unit_of_one_channel_is_not_that_of_all(read):
    recording, samples = read(f"Channel: A1\nUnit: mm/s2\nChannel: A2\nUnit: g\n{CLEAN}")
    np.testing.assert_allclose(samples, VALUES)
    assert "several units" in recording.notes[0]


def test_times_that_contradict_the_stated_rate_hold_with_a_warning(read):
    recording, _ = read("Sample rate: 128 Hz\n" + CLEAN)
    assert (recording.fs, "states 128 Hz" in recording.notes[0]) == (100, True)


def test_a_title_in_another_encoding_does_no_harm_but_a_unit_does(read):
    assert read("Brücke Süd\n" + CLEAN, "cp1252")[0].names == ("A1", "A2")
    for content in ("Units: µg\n" + CLEAN, "time,A1,A2\ns,g,µg\n" + BODY, "time,A1,A2\ns,µg,µg\n" + BODY):
        with pytest.raises(InputError, match="--encoding"):
            read(content, "cp1252")


@pytest.mark.parametrize(
    ("content", "options", "names"),
    [
        (CLEAN.replace(",", "~"), {"separator": "~"}, ("A1", "A2")),
        ("time,A1,A2\nclock,north,south\n" + BODY, {"header_row": 1}, ("A1", "A2")),
        ("time,A1,A2\n[s],[m/s2],[m/s2]\n" + BODY, {"header_row": 1}, ("A1", "A2")),
        ("1.5\n" * 1200 + CLEAN, {"header_row": 1201}, ("A1", "A2")),
        ("0,101,102\n" + BODY, {"header_row": 1}, ("101", "102")),
        ("North span test\n" + BODY.replace(",", " "), {"header_row": 0}, None),
        (
            "time,t,A1,A2\n" + "".join(f"{i // 7},{row}\n" for i, row in enumerate(ROWS)),
            {"time_column": "t"},
            ("A1", "A2"),
        ),
        ("acc clock,A1,A2\n" + BODY, {"time_column": "1"}, ("A1", "A2")),
    ],
    ids=range(8),
)
def test_options_say_what_the_file_does_not(read, content, options, names):
    recording, samples = read(content, options=ReadOptions(**options))
    assert (recording.names, recording.fs) == (names, 100)
    np.testing.assert_allclose(samples, VALUES)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"separator": ";"}, "no rows of numbers, with ';' as the separator"),
        ({"separator": "::"}, "one character"),
        ({"header_row": 1}, "line 1 has 1 name"),
        ({"header_row": -1}, "line number from 1"),
        ({"header_row": 999}, "no rows of numbers"),
        ({"time_column": "clock"}, "no channel 'clock'"),
        ({"encoding": "klingon"}, "no encoding"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(read, options, cause):
    with pytest.raises(InputError, match=cause):
        read("Title\n" + CLEAN, options=ReadOptions(**options))


def test_the_command_line_passes_the_options_on(tmp_path):
    (tmp_path / "a.txt").write_text("clock\tSüd\tA2\nx\ty\tz\n" + BODY.replace(",", "\t"), "cp1252")
    add_recording_arguments(parser := ArgumentParser())
    options = "--separator tab --header-row 1 --time-column clock --encoding cp1252"
    recording = chosen_recording(parser.parse_args([str(tmp_path / "a.txt"), *options.split()]))
    assert (recording.names, recording.fs, recording.left_out) == (("Süd", "A2"), 100, ())
