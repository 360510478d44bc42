"""Tables of frequencies and temperatures."""

import numpy as np
import pytest

from spanwatch.errors import InputError
from spanwatch.formats.table import read_table

ROWS = "2027-01-01 00:00,3.91,5.02,-1.5\n2027-01-01 01:00,,5.03,\n2027-01-01 04:00,3.93,5.01,2\n"
CLEAN = "time,f1,f2,temp_air\n" + ROWS


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "table.csv").write_text(content)
        return read_table(tmp_path / "table.csv")

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "Modes of the deck\n\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Time,f1 [Hz],f2 [Hz],temp_air [°C]\n" + ROWS,
        "".join(f"{first},{line}\n" for first, line in zip(["", 0, 1, 2], CLEAN.splitlines(), strict=True)),
        "".join(
            f"{first},{line}\n" for first, line in zip(["row", 7, 8, 11], CLEAN.splitlines(), strict=True)
        ),
        CLEAN.replace("\n", ",dry\n").replace("dry", "weather", 1),
    ],
)
def test_columns_are_told_apart_and_empty_cells_are_nan(read, content):
    table = read(content)
    assert (table.frequency_names, table.temperature_names) == (("f1", "f2"), ("temp_air",))
    assert table.time_ns.tolist() == [(1_798_761_600 + 3600 * hour) * 10**9 for hour in (0, 1, 4)]
    np.testing.assert_array_equal(table.frequencies, [[3.91, 5.02], [np.nan, 5.03], [3.93, 5.01]])
    np.testing.assert_array_equal(table.temperatures, [[-1.5], [np.nan], [2]])


def test_frequencies_alone_beside_a_counter_of_any_name(read):
    table = read("hour,f1\n" + "".join(f"{i},{4 + i / 1000}\n" for i in range(20)))
    assert (table.time_ns, table.frequency_names, table.temperatures.shape) == (None, ("f1",), (20, 0))


def test_a_row_of_nan_counts_but_an_empty_one_does_not(read):
    table = read("f1,f2\n3.9,5.0\nNaN,NaN\n,\n3.8,5.1\n")
    np.testing.assert_array_equal(table.frequencies, [[3.9, 5.0], [np.nan, np.nan], [3.8, 5.1]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time,temp\n1,2.5\n2,3.5\n", "no column of frequencies"),
        (CLEAN.replace("04:00", "00:30"), "time goes back at line 4"),
        (CLEAN.replace("2027-01-01", "01/02/2027"), "day or the month first"),
        (CLEAN.replace("5.03", "5.03?"), r"line 3 has '5.03\?'"),
    ],
)
def test_a_doubtful_table_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)
