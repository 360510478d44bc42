"""The smallest detectable damage in a frame's members, as a map and in a few lines."""

from collections.abc import Iterator, Sequence

import numpy as np

from spanwatch.config import Structure
from spanwatch.models.sensitivity import Limit
from spanwatch.samples import Array
from spanwatch.structures.frame import FrameModel
from spanwatch.structures.twin import model_of
from spanwatch.wording import listed

GRADES = {"under 25 %": 0.25, "25 to 50 %": 0.5, "over 50 %": 1.0, "not detectable": np.inf}
MOST_COLUMNS = 60
UNSEEN = 2.0  # stands for the severity of what no damage makes detectable


def grades(limits: Sequence[Limit]) -> list[str]:
    return [_grade(severity) for severity in _severities(limits)]


def summary(structure: Structure, limits: Sequence[Limit]) -> Iterator[str]:
    """`limits` are those of the frame's elements, in their order."""
    names, severities = _member_names(structure), _severities(limits)
    by_member = {name: severities[names == name] for name in dict.fromkeys(names.tolist())}
    usual = {name: np.quantile(each, 0.5, method="higher") for name, each in by_member.items()}
    for grade in GRADES:
        if members := [name for name in usual if _grade(usual[name]) == grade]:
            elements = np.concatenate([by_member[name] for name in members])
            unseen, count = int(np.sum(elements >= UNSEEN)), len(elements)
            what = f"the smallest detectable loss is {grade}"
            if usual[members[0]] == UNSEEN:
                what = "no loss is detectable"
            blind = f" Nothing is detectable in {unseen} of these {count} elements." * (0 < unseen < count)
            yield f"In most elements of {listed(members)}, {what}.{blind}"


def text_map(structure: Structure, limits: Sequence[Limit]) -> Iterator[str]:
    """A row for each name of a member, and a mark for each place along the structure."""
    names, severities = _member_names(structure), _severities(limits)
    places_m = np.array([limit.site.x_m for limit in limits]).round(3)
    count = min(len(np.unique(places_m)), MOST_COLUMNS)
    columns = np.rint((places_m - places_m.min()) / (np.ptp(places_m) or 1) * (count - 1))
    yield f"From {places_m.min():g} to {places_m.max():g} m, in tens of per cent; x is not detectable:"
    for name in dict.fromkeys(names.tolist()):
        worst = (severities[(names == name) & (columns == column)].max(initial=-1) for column in range(count))
        marks = (
            " " if each < 0 else "x" if each == UNSEEN else str(min(round(10 * each), 9)) for each in worst
        )
        yield f"  {name:{max(map(len, names))}}  {''.join(marks)}".rstrip()


def _grade(severity: float) -> str:
    return next(grade for grade, most in GRADES.items() if severity <= most)


def _member_names(structure: Structure) -> Array:
    model = model_of(structure)
    return np.array(model.member_names if isinstance(model, FrameModel) else [])


def _severities(limits: Sequence[Limit]) -> Array:
    return np.array([UNSEEN if limit.severity is None else limit.severity for limit in limits])
