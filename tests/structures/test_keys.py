import pytest

from spanwatch.config import EXAMPLES, load_config
from spanwatch.errors import InputError

BEAM = "[structures.beam]\nspans_m = [9]\nbending_stiffness_n_m2 = 1\nmass_kg_per_m = 1\n"


@pytest.mark.parametrize(
    ("example", "old", "new", "message"),
    [
        ("railway", "# supports = [{ number = 1", "supports = [{ number = 3", "supports[0].number: use each"),
        ("railway", "# sections = [{ from_m = 0", "sections = [{ from_m = 9", "the section has no length"),
        ("railway", "# sections = [", "sections = [{ from_m = 7, to_m = 9 }, ", "overlaps an earlier one"),
        ("railway", "element_m = 0.4", "element_m = 0.001", "element_m: makes too many elements"),
        ("asce-frame", 'section = "column"', 'section = "post"', "members[0].section: there is no 'post'"),
        ("asce-frame", "to_m = [0, 0, 0.9]", "to_m = [0, 0, 0]", "the member has no length"),
        (
            "asce-frame",
            "to_m = [0, 0, 0.9]",
            "to_m = [0, 0.9]",
            "members[0].to_m: expected a list of length 3",
        ),
        ("asce-frame", "spacing_m = [0, 0, 0.9]", "spacing_m = [0, 0, 0]", "copies lie on one another"),
        ("asce-frame", "copies = [3, 3, 4]", "copies = [30, 30, 4]", "make over 1000 elements"),
        ("asce-frame", '"south-*"', '"sout"', "zones[0].members: no member is named 'sout'"),
        ("asce-frame", "[structures.frame]", BEAM + "[structures.frame]", "keep one of the two models"),
    ],
)
def test_a_mistake_in_a_model_is_refused_by_key(tmp_path, example, old, new, message):
    (path := tmp_path / "config.toml").write_text(
        (EXAMPLES / f"{example}.toml").read_text().replace(old, new)
    )
    with pytest.raises(InputError) as refusal:
        load_config(path)
    assert message in str(refusal.value)
