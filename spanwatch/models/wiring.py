"""Finds and undoes gross sensor faults: clock skew, swapped cables, reversed polarity, a wrong or lost gain.

Each changes one or two channels in every mode at once, which no damage does.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spanwatch.modal.results import Fault
from spanwatch.modal.shapes import clock_skews
from spanwatch.modal.window import Setup, Sighting
from spanwatch.samples import Array

NOTICEABLE = 0.01  # the mean loss of MAC below which nothing gross has happened
EXPLAINED = 0.25  # repairs must leave no more of that loss than this
MAX_REPAIRS = 3
LOST_GAIN = 0.1


def repaired(sighting: Sighting, setup: Setup, names: Sequence[str]) -> tuple[Sighting, list[Fault]]:
    """The sighting as sound sensors would have given it, and the faults."""
    sighting, faults = _without_skew(sighting, setup, names)
    if len(sighting.tracks) < 2 or sighting.sensors.sum() < 3:
        return sighting, faults
    reference = setup.shapes[sighting.tracks]
    start = _misfit(sighting.modes.shapes, reference, sighting.sensors, setup.scale)
    trial, found, misfit = sighting, [], start
    for _ in range(MAX_REPAIRS):
        if misfit < max(NOTICEABLE, EXPLAINED**2 * start):
            break
        better, more, after = _best_repair(trial, reference, setup.scale, names)
        if after > 0.7 * misfit:
            break
        trial, found, misfit = better, found + more, after
    return (trial, faults + found) if misfit < EXPLAINED * start else (sighting, faults)


def is_ambiguous(faults: Sequence[Fault]) -> bool:
    """Whether the repairs may have mirrored the structure, so that no place can be named."""
    return sum(fault.kind == "swap" for fault in faults) > 2


def _without_skew(sighting: Sighting, setup: Setup, names: Sequence[str]) -> tuple[Sighting, list[Fault]]:
    skews_s = clock_skews(sighting.modes.scaled(sighting.sensors / setup.scale))
    faults = [
        Fault(names[i], "skew", f"its clock is off by {1000 * skews_s[i]:+.0f} ms")
        for i in np.flatnonzero(skews_s)
    ]
    return replace(sighting, sensors=sighting.sensors & (skews_s == 0)), faults


def _best_repair(
    sighting: Sighting, reference: Array, scale: Array, names: Sequence[str]
) -> tuple[Sighting, list[Fault], float]:
    shapes, sensors = sighting.modes.shapes, sighting.sensors
    live, identity = np.flatnonzero(sensors), np.eye(len(sensors))
    others = sensors & ~identity[live].astype(bool)
    without = _misfit(shapes, reference, others[:, None], scale)

    # Each sensor's gain, with every mode scaled to the reference by the other sensors.
    weights, known = others / scale**2, np.nan_to_num(reference)
    factors = (weights @ (shapes * known).T) / (weights @ (known**2).T + 1e-300)
    own, expected = (shapes[:, live].T / (factors + 1e-300)).real, known[:, live].T
    trust = (weights @ (known**2).T) / ((known / scale) ** 2 @ sensors) ** 2
    gains = (trust * own * expected).sum(axis=1) / ((trust * expected**2).sum(axis=1) + 1e-300)
    undo = np.where(identity[live], 1 / np.where(np.abs(gains) > LOST_GAIN, gains, 1)[:, None], 1)
    regained = _misfit(shapes * undo[:, None], reference, sensors, scale)

    suspects = live[np.argsort(without)[:8]]
    pairs = [(i, j) for i in suspects for j in live if i != j]
    orders = np.tile(np.arange(len(sensors)), (len(pairs), 1))
    np.put_along_axis(orders, np.array(pairs), np.array(pairs)[:, ::-1], axis=1)
    swapped = _misfit(shapes[:, orders].transpose(1, 0, 2), reference, sensors, scale)

    # Leaving a sensor out always helps, so it has to help far more than a repair.
    handicapped = 4 * without.min() + NOTICEABLE if len(live) > 3 else np.inf
    if swapped.min() < min(regained.min(), handicapped):
        # On a symmetric structure, swapping one pair can look just like swapping another.
        likely = sorted(
            {tuple(sorted(pairs[k])) for k in np.flatnonzero(swapped < 2 * swapped.min() + NOTICEABLE / 5)}
        )
        detail = ", or of ".join(f"{names[i]} and {names[j]}" for i, j in likely)
        faults = [Fault(names[i], "swap", f"the cables of {detail} are swapped") for i in np.unique(likely)]
        return (
            replace(sighting, modes=sighting.modes.mapped(identity[:, orders[swapped.argmin()]])),
            faults,
            swapped.min(),
        )
    if regained.min() < handicapped:
        k = int(regained.argmin())
        fault = gain_fault(names[live[k]], gains[k])
        return replace(sighting, modes=sighting.modes.scaled(undo[k])), [fault], regained[k]
    k = int(without.argmin())
    fault = Fault(names[live[k]], "dead", "it no longer moves with the structure")
    if (
        abs(gains[k]) > LOST_GAIN
        or np.abs(shapes[:, live[k]] / factors[k]).max() > 0.3 * np.abs(expected[k]).max()
    ):
        fault = Fault(
            names[live[k]], "inconsistent", "it disagrees with the others: check its clock and mounting"
        )
    return replace(sighting, sensors=others[k]), [fault], without[k]


def gain_fault(sensor: str, gain: float) -> Fault:
    if gain < 0:
        return Fault(sensor, "polarity", "its sign is reversed")
    return Fault(sensor, "gain", f"it reads {100 * abs(gain - 1):.1f} % {'high' if gain > 1 else 'low'}")


def _misfit(shapes: Array, reference: Array, sensors: Array, scale: Array) -> Array:
    """The mean loss of MAC, with every channel in units of its usual size. Leading axes are kept."""
    shapes, reference = shapes * sensors / scale, np.nan_to_num(reference) * sensors / scale
    norms = (np.abs(shapes) ** 2).sum(axis=-1) * (reference**2).sum(axis=-1) + 1e-300
    misfit: Array = (1 - np.abs((shapes * reference).sum(axis=-1)) ** 2 / norms).mean(axis=-1)
    return misfit
