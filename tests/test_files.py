import pytest

from spanwatch.errors import InputError
from spanwatch.files import replacing


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    def write(path):
        with replacing(path) as file:
            file.write(b"half")
            raise OSError(28, "No space left on device")

    (path := tmp_path / "report.html").write_text("whole")
    with pytest.raises(OSError, match=r"report\.html: No space left"):
        write(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["whole"]


@pytest.mark.parametrize("name", ["absent/report.html", "file/report.html", "folder"])
def test_a_wrong_path_is_bad_input(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match=name), replacing(tmp_path / name):
        pass
    assert {each.name for each in tmp_path.iterdir()} == {"file", "folder"}


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (path := tmp_path / "report.html").touch(0o600)
    (link := tmp_path / "latest.html").symlink_to(path)
    with replacing(link, text=True) as file:
        file.write("m/s²")
    assert (path.read_text("utf-8"), path.stat().st_mode & 0o777, link.is_symlink()) == ("m/s²", 0o600, True)
