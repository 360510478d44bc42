"""Finds and undoes gross sensor faults: clock skew, swapped cables, reversed polarity, a wrong or lost gain.

Each changes one or two channels in every mode at once, which no damage does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanwatch.modal.change import zeroed
from spanwatch.modal.following import Setup
from spanwatch.modal.results import Fault
from spanwatch.modal.shapes import clock_skews
from spanwatch.modal.window import WindowModes
from spanwatch.samples import Array

NOTICEABLE = 0.01  # the mean loss of MAC below which nothing gross has happened
EXPLAINED = 0.25  # repairs must leave no more of that loss than this
MAX_REPAIRS = 3
MAX_SUSPECTS = 8
LOST_GAIN = 0.1


@dataclass(frozen=True)
class Repair:
    wiring: Array  # channels × sensors: takes shapes as measured to shapes as they are
    sensors: Array  # whether each still counts
    faults: list[Fault]

    def applied(self, observed: WindowModes) -> WindowModes:
        if not self.faults:
            return observed
        return replace(observed, modes=observed.modes.mapped(self.wiring), sensors=self.sensors)


def find_repair(observed: WindowModes, setup: Setup, names: Sequence[str]) -> Repair:
    shapes, reference = observed.modes.shapes, zeroed(setup.shapes[observed.tracks])
    skews_s = clock_skews(observed.modes.scaled(observed.sensors / setup.scale)).tolist()
    skewed = [
        Fault(name, "skew", f"its clock is off by {1000 * s:+.0f} ms")
        for name, s in zip(names, skews_s, strict=True)
        if s
    ]
    plain = repair = Repair(np.eye(len(names)), observed.sensors & np.equal(skews_s, 0), skewed)
    if len(shapes) < 2 or plain.sensors.sum() < 3:
        return plain
    start = misfit = float(_misfit(shapes, reference, plain.sensors, setup.scale))
    for _ in range(MAX_REPAIRS):
        if misfit < max(NOTICEABLE, EXPLAINED**2 * start):
            break
        step, after = _best_step(shapes @ repair.wiring, reference, repair.sensors, setup.scale, names)
        if after > 0.7 * misfit:
            break
        repair, misfit = Repair(repair.wiring @ step.wiring, step.sensors, repair.faults + step.faults), after
    swaps_only = all(fault.kind == "swap" for fault in repair.faults)  # those have nothing to fit
    return repair if misfit < EXPLAINED * (1 + swaps_only) * start else plain


def is_ambiguous(faults: Sequence[Fault]) -> bool:
    """Whether the repairs may have mirrored the structure, so that no place can be named."""
    return sum(fault.kind == "swap" for fault in faults) > 2


def gain_fault(sensor: str, gain: float) -> Fault:
    if gain < 0:
        return Fault(sensor, "polarity", "its sign is reversed")
    return Fault(sensor, "gain", f"it reads {100 * abs(gain - 1):.1f} % {'high' if gain > 1 else 'low'}")


def _best_step(
    shapes: Array, reference: Array, sensors: Array, scale: Array, names: Sequence[str]
) -> tuple[Repair, float]:
    """The one swap, gain or omission that brings `shapes` nearest to `reference`, and the misfit left."""
    live, identity = np.flatnonzero(sensors).tolist(), np.eye(len(sensors))
    others = sensors & (identity[live] == 0)
    without = _misfit(shapes, reference, others[:, None], scale)

    # Each sensor's gain, with every mode scaled to the reference by the other sensors.
    weights = others / scale**2
    held = weights @ (reference**2).T + 1e-300
    own, expected = (
        shapes[:, live].T / (weights @ (shapes * reference).T / held + 1e-300),
        reference[:, live].T,
    )
    trust = held / ((reference / scale) ** 2 @ sensors) ** 2
    gains = (trust * own.real * expected).sum(axis=1) / ((trust * expected**2).sum(axis=1) + 1e-300)
    undo = np.where(identity[live], 1 / np.where(np.abs(gains) > LOST_GAIN, gains, 1)[:, None], 1)
    regained = _misfit(shapes * undo[:, None], reference, sensors, scale)

    pairs = np.array([(live[k], j) for k in np.argsort(without)[:MAX_SUSPECTS] for j in live if j != live[k]])
    orders = np.tile(np.arange(len(sensors)), (len(pairs), 1))
    np.put_along_axis(orders, pairs, pairs[:, ::-1], axis=1)
    swapped = _misfit(shapes[:, orders].transpose(1, 0, 2), reference, sensors, scale)

    # Leaving a sensor out always helps, so it has to help far more than a repair.
    handicapped = 4 * without.min() + NOTICEABLE if len(live) > 3 else np.inf
    if swapped.min() < min(regained.min(), handicapped):
        # On a symmetric structure, swapping one pair can look just like swapping another.
        likely = np.unique(np.sort(pairs[swapped < 2 * swapped.min() + NOTICEABLE / 5]), axis=0)
        detail = ", or of ".join(f"{names[i]} and {names[j]}" for i, j in likely)
        faults = [
            Fault(names[i], "swap", f"the cables of {detail} are swapped") for i in np.unique(likely).tolist()
        ]
        return Repair(identity[:, orders[swapped.argmin()]], sensors, faults), swapped.min()
    if regained.min() < handicapped:
        k = int(regained.argmin())
        return Repair(np.diag(undo[k]), sensors, [gain_fault(names[live[k]], gains[k])]), regained[k]
    k = int(without.argmin())
    if np.abs(own[k]).max() < 2 * LOST_GAIN * np.abs(expected[k]).max():
        fault = Fault(names[live[k]], "dead", "it no longer moves with the structure")
    else:
        fault = Fault(
            names[live[k]], "inconsistent", "it disagrees with the others: check its clock and mounting"
        )
    return Repair(identity, others[k], [fault]), without[k]


def _misfit(shapes: Array, reference: Array, sensors: Array, scale: Array) -> Array:
    """The mean loss of MAC, with every channel in units of its usual size. Leading axes are kept."""
    shapes, reference = shapes * (sensors / scale), reference * (sensors / scale)
    norms = (np.abs(shapes) ** 2).sum(axis=-1) * (reference**2).sum(axis=-1) + 1e-300
    misfit: Array = (1 - np.abs((shapes * reference).sum(axis=-1)) ** 2 / norms).mean(axis=-1)
    return misfit
