"""Tables whose columns are known by name."""

import pytest

from spanwatch.errors import InputError
from spanwatch.formats.columns import read_columns

CLEAN = "case,note,Süd\nhealthy,,0\ncut,deep,1\n"


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        (tmp_path / "cases.csv").write_text(content, encoding)
        return read_columns(tmp_path / "cases.csv", ["Süd", "case"])

    return read


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("\ufeff" + CLEAN.replace(",", ";"), [2, 3]),
        ("Cases, by hand\n\n" + CLEAN.replace(",", "\t"), [4, 5]),
        (CLEAN.replace("ü", "u\N{COMBINING DIAERESIS}").replace("\n", ",\n,,\n"), [3, 5]),
    ],
)
def test_cells_are_found_however_the_table_was_saved(read, content, lines):
    assert read(content) == dict(zip(lines, [["0", "healthy"], ["1", "cut"]], strict=True))


@pytest.mark.parametrize(
    ("content", "encoding", "cause"),
    [
        (CLEAN, "cp1252", "line 1: this is not UTF-8"),
        (CLEAN.replace("Süd", "Nord"), "utf-8", "no column Süd"),
        (CLEAN.replace("note", "case"), "utf-8", "more than one column case"),
        (CLEAN.replace("1", "0,5"), "utf-8", "line 3: it has more cells"),
    ],
)
def test_a_doubtful_table_is_refused(read, content, encoding, cause):
    with pytest.raises(InputError, match=cause):
        read(content, encoding)
