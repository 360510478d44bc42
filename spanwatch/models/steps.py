"""Finds a sudden change inside a window, so that the data before it can be let go."""

import numpy as np

from spanwatch.models.change import Change, Layout, Measurement, whitener
from spanwatch.samples import Array


def likeliest_step(measurement: Measurement, usual: Array, layout: Layout) -> tuple[int, Change] | None:
    """The first group after the likeliest step, and the step. `usual` is the window's usual sampling error."""
    pulls, shares = measurement.pulls * (1 - np.clip(measurement.shares, 0, 0.9)), np.maximum(measurement.shares, 0)
    known = np.isfinite(measurement.value)
    later = np.cumsum(shares[:0:-1], axis=0)[::-1] / (shares.sum(axis=0) + 1e-300)
    evenness = (later * (1 - later))[:, known].mean(axis=1)
    splits = np.flatnonzero((later * (1 - later))[:, known].min(axis=1, initial=1) > 0.002)
    if not len(splits):
        return None
    later = np.clip(later[splits], 1e-3, 1 - 1e-3)
    steps = np.cumsum(pulls[:0:-1], axis=0)[::-1][splits] / (later * (1 - later))
    whiten = whitener(usual + layout.floor / 10 + layout.harmless(measurement.value, gains=False), known)
    best = int(np.argmax(np.square(steps @ whiten.T).sum(axis=1) * evenness[splits]))

    # The step's error comes from the scatter on each side of it, around that side's own mean.
    first = int(splits[best]) + 1
    side = np.where(np.arange(len(pulls))[:, None] >= first, 1 - later[best], -later[best])
    errors = (pulls - shares * side * steps[best]) / np.abs(1 - np.abs(side))
    covariance = errors.T @ errors + usual / evenness[splits[best]] + np.diag(measurement.doubt)
    return first, Change(np.where(known, steps[best], np.nan), covariance)
