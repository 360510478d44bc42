"""Adds a season to a baseline, and carries what it has learned over to another set of sensors."""

from dataclasses import replace

import numpy as np

from spanwatch.commissioning.summary import relearned
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.roster import Roster
from spanwatch.modal.change import zeroed
from spanwatch.modal.following import Setup
from spanwatch.modal.tracking import Tracker
from spanwatch.samples import Array


def widened(old: Setup, roster: Roster, fresh: Setup) -> Setup:
    """The old modes on the present sensors. The new sensors take their entries from a `fresh` search."""
    shapes = roster.put(old.shapes, np.nan)
    kept = np.isfinite(shapes[0])
    both, reference, seen = kept & np.isfinite(fresh.shapes[0]), zeroed(shapes), zeroed(fresh.shapes)
    same = Tracker(old.frequency_hz, reference).match(fresh.frequency_hz, seen, both)
    scale = np.vecdot(reference, seen[same] * both) / (np.square(seen[same] * both).sum(axis=1) + 1e-300)
    guessed = fresh.shapes[same] * (scale * (same >= 0))[:, None]
    # The scales must be of one kind of traffic, so the new ones follow the old.
    scales = roster.put(old.scale, np.nan)
    scales = np.where(kept, scales, fresh.scale * np.median((scales / fresh.scale)[kept]))
    return replace(old, shapes=np.where(kept, shapes, guessed), scale=scales, mix=fresh.mix)


def carried_over(old: Baseline, roster: Roster, new: Baseline) -> Baseline:
    """`old` on the sensors of `new`. It knows nothing of the new ones but what `new` has of their error."""
    modes, used = old.layout.modes, np.isfinite(old.setup.shapes[0])

    def moved(entries: Array, blank: float) -> Array:
        by_sensor = np.where(used, entries[..., modes:].reshape(*entries.shape[:-1], modes, -1), blank)
        by_sensor = roster.put(by_sensor, blank).reshape(*entries.shape[:-1], -1)
        return np.concatenate([entries[..., :modes], by_sensor], axis=-1)

    added = moved(np.zeros(old.layout.size), 1) > 0
    sampling = moved(moved(old.normal.sampling, 0).T, 0) + np.diag(added * new.normal.sampling.diagonal())
    carried = replace(
        new,
        bias_variance=moved(old.bias_variance, 0) + added * new.bias_variance,
        peaks=roster.put(old.peaks, 0),
        decisions=old.decisions,
    )
    return relearned(carried, replace(old.history, values=moved(old.history.values, np.nan)), sampling)


def merged(old: Baseline, new: Baseline) -> Baseline:
    """Both have the same sensors and modes."""
    history = old.history.joined(new.history)
    share = min(new.history.seconds.sum() / history.seconds.sum(), 1)
    blended = replace(
        old,
        bias_variance=share * new.bias_variance + (1 - share) * old.bias_variance,
        levels=share * new.levels + (1 - share) * old.levels,
        lull=share * new.lull + (1 - share) * old.lull,
        peaks=np.maximum(new.peaks, old.peaks),
    )
    return relearned(blended, history, share * new.normal.sampling + (1 - share) * old.normal.sampling)
