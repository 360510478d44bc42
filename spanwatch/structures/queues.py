"""Where a queue of standing traffic may lie on a deck."""

from collections.abc import Iterator, Sequence

import numpy as np

from spanwatch.samples import Array
from spanwatch.structures.model import Site, SiteKind

LANES = (0.0, 0.12, 0.25, 0.38, 0.5, 0.62, 0.75, 0.88, 1.0)  # their middles, as a part of the deck's width
LANE_REACH = 1 / 3  # of the width: how far to either side a deck spreads a lane's load


def queues(x_m: Array, y_m: Array, ends_m: Sequence[float]) -> Iterator[tuple[Site, Array]]:
    """Each queue, with the mass that it adds at each point as a multiple of its mean.

    A queue fills one span, or all spans from one end up to a support. It takes one lane or the whole width.
    """
    across, last = [np.ones(len(x_m))], len(ends_m) - 1
    if width_m := np.ptp(y_m):
        across += [np.maximum(LANE_REACH - np.abs((y_m - y_m.min()) / width_m - lane), 0) for lane in LANES]
    for i, j in sorted({ends for k in range(last) for ends in ((k, k + 1), (0, k + 1), (k, last))}):
        along = (ends_m[i] <= x_m) & (x_m <= ends_m[j])
        for share in across:
            if share[along].any():
                yield Site(SiteKind.ADDED_MASS, "", ends_m[i], ends_m[j]), along * share / share[along].mean()
