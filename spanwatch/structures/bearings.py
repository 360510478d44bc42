"""A frame's bearings: their springs, and the lines of them that stand on one pier or abutment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.config.structure_frame import Frame
from spanwatch.samples import Array
from spanwatch.structures.mesh import Mesh
from spanwatch.structures.model import Site, SiteKind
from spanwatch.structures.springs import Springs

FLEXIBILITY_SD = 0.02  # of a bearing that is drawn as rigid; rubber and soil give 0.01 to 0.05
TILTS = (0.0, 0.5)  # how much one side of a scoured pier has softened, against the other


@dataclass(frozen=True)
class Line:
    name: str
    at_m: float
    bearings: Array  # their numbers
    across: Array  # where each stands, from 0 to 1 along y


def lines(frame: Frame, mesh: Mesh) -> list[Line]:
    places_m, found = mesh.nodes_m[list(mesh.bearings)], []
    for number, at_m in enumerate(frame.supports_m, 1):
        if len(here := np.flatnonzero(np.isclose(places_m[:, frame.axis], at_m, atol=0.01))):
            y_m = places_m[here, 1]
            found.append(Line(f"support {number}", at_m, here, (y_m - y_m.min()) / (np.ptp(y_m) or 1)))
    return found


def springs(frame: Frame, mesh: Mesh, deck_n_per_m: float) -> Springs:
    """`deck_n_per_m` is the structure's own stiffness, shared among its bearings."""
    span_m = np.ptp(mesh.nodes_m, axis=0).max() / max(len(frame.supports_m) - 1, 1)
    vertical, rotational = np.outer([1, span_m**2 / 12], np.full(len(mesh.bearings), deck_n_per_m))
    drawn = mesh.bearings.values()
    return Springs(
        vertical,
        rotational,
        vertical / [bearing.vertical_n_per_m or np.inf for bearing in drawn],
        [bearing.rotational_n_m_per_rad for bearing in drawn] / rotational,
    )


def softenings(line: Line) -> Iterator[tuple[Site, Array]]:
    """Each with its bearings' shares: the whole line alike, either side more, or one bearing alone."""
    patterns = [np.ones(len(line.bearings))]
    if line.across.any():
        patterns += [tilt + (1 - tilt) * side for tilt in TILTS for side in (line.across, 1 - line.across)]
        patterns += list(np.eye(len(line.bearings)))
    for pattern in patterns:
        yield Site(SiteKind.SOFTENED_SUPPORT, line.name, line.at_m, line.at_m), pattern


def seizures(every: Sequence[Line]) -> Iterator[tuple[Site, Array]]:
    """Each with the numbers of its bearings. Frost takes several lines at once."""
    groups = {line.name: [line] for line in every}
    if len(every) > 1:
        groups |= {"both ends": [every[0], every[-1]], "every support": list(every)}
    for name, group in groups.items():
        site = Site(SiteKind.SEIZED_SUPPORT, name, group[0].at_m, group[-1].at_m)
        yield site, np.concatenate([line.bearings for line in group])
