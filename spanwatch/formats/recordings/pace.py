"""How timestamps advance, and so which of their long steps are gaps.

A long step that keeps coming back has two explanations. Rows may have been lost there, or the stamps may
be uneven although the samples are not, because they are rounded or were taken as packets arrived. The
stated rate decides between the two, or else the signal, which jumps only where samples are missing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from spanwatch.formats.recordings.channel import ROUNDED_RATE
from spanwatch.samples import Array

SHORTEST_BURST_ROWS = 100  # fewer samples than this between pauses are no recording
_SHORTEST_BURST_S = 0.1  # nor are samples that span less than a period of a mode at 10 Hz
_GAP = 1.5  # steps: halfway between none and one lost
_SMALLEST_PACKET = 4  # rows; the unevenness of smaller ones averages out as jitter does
_NEAR = 0.35  # steps: 2.5 standard deviations of a step whose stamps have a jitter of a tenth
_CLEARLY = 4  # times: the margin in comparing steps or their counts, set on simulated clocks
_LONGEST_LOSS = 8  # steps; that a longer step is a whole multiple of the short one may be chance
_ODDS = 1000  # by which the signal must favour an explanation, so that it misleads at most that seldom


@dataclass(frozen=True)
class Pace:
    longest_step: float  # that is no gap
    loose: bool = False  # the stamps are coarse or jittery enough to repeat
    packets: Packets | None = None
    doubt: str = ""


@dataclass(frozen=True)
class Packets:
    """Rows that have nearly the same stamp. Only the last stamp of each packet tells the time."""

    least_step: float  # from one packet to the next
    rows: int  # in the usual packet
    equal: bool  # whether nearly all have that many
    lag: float  # from a stamp to the next, where stamps are cut down to whole seconds or the like


@dataclass(frozen=True)
class Witness:
    """What else is known of the rows that the steps lie between."""

    unit_s: float  # of the stamps, as far as it can be told
    fs: float | None
    samples: Callable[[], Array]  # rows × channels

    def saw_loss(self, long: Array, short_step: float, long_step: float, mean_step: float) -> bool | None:
        """Whether samples are missing at the long steps, or None if nothing tells."""
        for step, lost in ((mean_step, False), (short_step, True)):
            if self.fs and abs(step * self.unit_s * self.fs - 1) < ROUNDED_RATE:
                return lost
        evidence = _log_odds_of_loss(self.samples(), long, round(long_step / short_step))
        return evidence > 0 if abs(evidence) > math.log(_ODDS) else None


def pace_of(steps: Array, witness: Witness) -> Pace:
    if packeted := _in_packets(steps, witness):
        return packeted
    usual, high = np.quantile(steps[steps > 0], [0.5, 0.95], method="lower")
    repeats = np.sum(steps == 0) > max(0.01 * len(steps), 3)
    wobble = np.clip(steps, -high, high)
    wobble -= wobble.mean()
    # A step that jitter or rounding lengthens is paid back by the next ones, but a chance loss never is.
    paid_back = wobble[1:] @ wobble[:-1] < -0.1 * (wobble @ wobble) and high > 1.2 * usual
    pace = Pace(_GAP * high, loose=True) if paid_back else Pace(_GAP * usual, bool(repeats))
    return _unless_rows_are_lost(pace, steps, witness)


def _in_packets(steps: Array, witness: Witness) -> Pace | None:
    span = max(len(steps) // 4, 1)
    times = np.r_[0, np.cumsum(steps)]
    period = float(np.median(times[span:] - times[:-span])) / span  # a single pause does not lengthen it
    inner = float(np.median(steps))
    long = steps > _GAP * max(period, inner)
    sizes = np.diff(np.flatnonzero(long))
    if len(sizes) < 2 or np.median(sizes) < _SMALLEST_PACKET or inner > period * (1 - 1 / _CLEARLY):
        return None
    rows, between = round(np.median(sizes)), float(np.median(steps[long]))
    if inner > 0:
        lost = witness.saw_loss(long, inner, between, (between + (rows - 1) * inner) / rows)
        brief = rows < SHORTEST_BURST_ROWS or rows * inner * witness.unit_s < _SHORTEST_BURST_S
        if lost or (lost is None and not (brief and inner < period / _CLEARLY)):
            return Pace(_GAP * inner)
    equal = bool(np.mean(sizes == rows) > 1 - 1 / _CLEARLY)
    longest = between if equal else float(np.quantile(steps[long], 0.95, method="lower"))
    return Pace(_GAP * longest, True, Packets(_GAP * period, rows, equal, 0 if inner > 0 else between))


def _unless_rows_are_lost(uneven: Pace, steps: Array, witness: Witness) -> Pace:
    """The pace of uneven stamps, unless the long steps that it would let pass are a regular loss of rows."""
    passing = steps <= uneven.longest_step
    low = np.quantile(steps, 0.25)
    if low <= 0:
        return uneven
    short = float(steps[(steps > 0) & (steps < _GAP * low)].mean())
    multiples = steps / short
    long = passing & (multiples > 2 - _NEAR)
    scattered = passing & ~long & (np.abs(multiples - 1) > _NEAR)
    # Jitter has steps of every length, but a loss has only two kinds.
    if np.sum(long) <= _CLEARLY * np.sum(scattered):
        return uneven
    between, mean = float(np.median(steps[long])), float(steps[passing].mean())
    lost = witness.saw_loss(long, short, between, mean)
    if lost is None and _is_tick(short, witness.unit_s):
        doubt = (
            f"its times, which step by {short:g} or {between:g}, are taken to be rounded. "
            "If rows were lost instead, give the true rate with --fs HZ"
        )
        return replace(uneven, doubt=doubt)
    if lost is None:
        lost = between / short < _LONGEST_LOSS and abs(between / short - round(between / short)) < 0.1
    return Pace(_GAP * short) if lost else uneven


def _is_tick(step: float, unit_s: float) -> bool:
    """Whether a step may be the resolution of the stamps: a decimal place, or a tick such as 1/64 s."""
    decimal, binary = math.log10(step), math.log2(step * unit_s)
    return math.isclose(step, 10.0 ** round(decimal), rel_tol=0.01) or (
        step * unit_s < 1 and math.isclose(step * unit_s, 2.0 ** round(binary), rel_tol=0.01)
    )


def _log_odds_of_loss(samples: Array, long: Array, lag: int) -> float:
    """A sign test of whether the signal changes more over a long step than over the step before it.

    It does so half the time if nothing is missing, and otherwise as often as it does over `lag` rows.
    """
    lag = max(min(lag, len(samples) // 4), 1)
    steps = np.nan_to_num(np.diff(samples, axis=0))
    weights = 1 / np.maximum(np.mean(steps**2, axis=0), np.finfo(float).tiny)
    near = steps**2 @ weights
    leaps = np.nan_to_num(samples[lag + 1 :] - samples[1:-lag])
    far = leaps**2 @ weights
    before = near[: len(far)]
    chance = (np.sum(far > before) + 1) / (np.sum(far != before) + 2)
    at = np.flatnonzero(long[1:] & ~long[:-1]) + 1
    more, less = np.sum(near[at] > near[at - 1]), np.sum(near[at] < near[at - 1])
    return float(more * math.log(2 * chance) + less * math.log(2 - 2 * chance))
