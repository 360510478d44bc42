"""A column of timestamps as a steady rate with gaps. Jitter and rounding average out; the rest is refused."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import CHUNK_ROWS, MOST_MISSING, Channel, round_rate, slices
from spanwatch.formats.recordings.pace import SHORTEST_BURST_ROWS, Pace, Witness, pace_of
from spanwatch.samples import DAY_S, Array

_FITTED_ROWS = 2**18  # longer files are thinned to this many for the fit
_UNIX_S = (5e8, 3e9)  # 1985 to 2065: other numbers count from some unknown moment
_SCATTERS = 3  # median absolute deviations, which are two standard deviations of normal jitter
_REMEDY = "Correct the file, or ignore its times with --no-timestamps --fs HZ"


@dataclass(frozen=True)
class Clock:
    fs: float | None  # None where the unit of the timestamps is unknown
    start_ns: int | None
    gaps: dict[int, int]  # how many samples are missing before a row
    notes: tuple[str, ...] = ()


class _Fit(NamedTuple):
    """Parallel lines through the ticks of the runs of rows between gaps."""

    period: float
    error: float  # the standard error of the period
    offsets: Array
    residuals: Array


def read_clock(time: Channel, signals: Sequence[Channel], stated_fs: float | None) -> Clock:
    """The signals and the stated rate serve only to tell lost rows from uneven stamps."""
    if time.fault:
        raise InputError(f"{time.fault}, or ignore the times with --no-timestamps --fs HZ")
    pace = _pace(time, signals, stated_fs)
    rows, ticks, breaks = _scan(time, pace)
    packet_rows = pace.packets.rows if pace.packets else 1
    fit = _fit_runs(rows, ticks, breaks)
    # A gap shifts all later stamps by more than they scatter, but a late stamp shifts nothing after it.
    scatter = _SCATTERS * np.median(np.abs(fit.residuals)) if pace.loose else 0
    while not (lasting := np.diff(fit.offsets) > max(packet_rows * fit.period / 2, scatter)).all():
        breaks = breaks[lasting]
        fit = _fit_runs(rows, ticks, breaks)
    run_lengths = np.diff([0, *breaks, time.length])
    misses = np.abs(fit.residuals)
    if np.quantile(misses, 0.99) > max(2 * pace.longest_step, 0.002 * fit.period * run_lengths.max()):
        worst = _quote(time, rows[misses.argmax()])
        raise InputError(f"the rate of {time.name!r} is not steady, least so at {worst}. {_REMEDY}")
    # Stamps that scatter by more than a sample can only count the packets that were lost.
    whole_packets = pace.packets and pace.packets.equal and fit.residuals.std() > fit.period / 2
    fit, missing = _count_missing(rows, ticks, breaks, fit, packet_rows if whole_packets else 1)
    _check_gaps(time, breaks, missing, run_lengths)

    first = float(time.head[0])
    unit_s = _unit(time, first, fit.period)
    fs = round_rate(1 / (fit.period * unit_s), max(4 * fit.error / fit.period, 1e-7)) if unit_s else None
    if pace.packets:
        first += fit.offsets[0] + max(pace.packets.lag - fit.period, 0)
    start_ns = unix_ns(first * unit_s) if unit_s and not time.date_doubt else None
    gaps = dict(zip(breaks.tolist(), missing.astype(int).tolist(), strict=True))
    doubts = [pace.doubt]
    if pace.packets and np.abs(fit.residuals).max() > packet_rows * fit.period / 2:
        doubts.append("its packets were stamped so unevenly that a lost one may be missed or miscounted")
    return Clock(fs, start_ns, gaps, tuple(filter(None, doubts)))


def unix_ns(seconds: float) -> int | None:
    """Unix seconds in nanoseconds, if they are plausible as a date. A float holds them to a microsecond."""
    return round(seconds * 1e6) * 1000 if _UNIX_S[0] < seconds < _UNIX_S[1] else None


def unix_unit(stamp: float) -> float | None:
    """The unit, in seconds, in which a number is a plausible Unix time."""
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if unix_ns(stamp * unit)), None)


def _unit(time: Channel, first: float, period: float) -> float | None:
    if stated := labels.seconds_per_tick(time.name, time.unit):
        return stated
    unit = unix_unit(first) or 1.0
    # Steps of 10 may be in any unit, and those of 1e-7 in days.
    return unit if 1e-6 < period * unit < 0.99 else None


def _pace(time: Channel, signals: Sequence[Channel], stated_fs: float | None) -> Pace:
    """The pace of the first rows, where a step that is missing or wraps round counts as a usual one."""
    rows = min(time.length, CHUNK_ROWS)
    steps = np.diff(np.asarray(time.read(0, rows), float))
    if not np.sum(steps > 0) > np.sum(steps < 0):
        raise InputError(
            f"{time.name!r} does not advance from {_quote(time, 0)}: sort the rows by time. {_REMEDY}"
        )
    usual = np.nanmedian(steps)
    steps[~(steps > -np.quantile(steps[steps > 0], 0.99))] = usual

    def samples() -> Array:
        return np.column_stack([c.read(0, rows) for c in signals if c.length >= rows]).astype(float)

    unit_s = labels.seconds_per_tick(time.name, time.unit) or unix_unit(time.head[0]) or 1.0
    return pace_of(steps, Witness(unit_s, stated_fs, samples))


def _scan(time: Channel, pace: Pace) -> tuple[Array, Array, Array]:
    """Rows to fit and their unwrapped ticks, and the rows that follow a long step."""
    longest_step = pace.longest_step
    stride = time.length // _FITTED_ROWS + 1
    kept_rows, kept_ticks, breaks = [], [], []
    shift = -float(time.head[0])
    for start, stop in slices(0, time.length - 1):
        rows, stamps = np.arange(start, stop + 1), np.asarray(time.read(start, stop + 1), float)
        if not np.isfinite(stamps).all():
            raise InputError(f"{time.locate(rows[~np.isfinite(stamps)][0])} has no time. {_REMEDY}")
        ticks = stamps + shift + _wraps(stamps, longest_step, time.dates)
        shift = ticks[-1] - stamps[-1]
        steps = np.diff(ticks)
        wrong = np.flatnonzero(steps < -longest_step if pace.loose else steps <= 0)
        if len(wrong):
            row, how = int(rows[wrong[0]]), "goes back" if steps[wrong[0]] else "repeats"
            raise InputError(f"time {how} from {_quote(time, row)} to {_quote(time, row + 1)}. {_REMEDY}")
        long = np.flatnonzero(steps > longest_step)
        if pace.packets:
            keep = np.r_[steps > pace.packets.least_step, stop == time.length - 1]
        else:
            keep = (rows % stride == 0) & (rows < stop)
            keep[[*long, *(long + 1)]] = keep[-1] = True
        kept_rows.append(rows[keep])
        kept_ticks.append(ticks[keep])
        breaks.append(rows[long + 1])
    rows, ticks, after_long = map(np.concatenate, (kept_rows, kept_ticks, breaks))
    if pace.packets:  # the packet that ends a run may be incomplete, so it counts only where it is alone
        last = np.isin(rows + 1, [*after_long, time.length])
        keep = ~last | np.r_[True, last[:-1]]
        rows, ticks = rows[keep], ticks[keep]
    return rows, ticks, after_long


def _wraps(stamps: Array, longest_step: float, dates: bool) -> Array:
    """What to add to each stamp where a binary counter overflows, or a time of day passes midnight."""
    added = np.zeros(len(stamps))
    for row in np.flatnonzero(np.diff(stamps) < 0):
        before, after = stamps[row : row + 2]
        for modulus in (DAY_S,) if dates else (2.0**8, 2.0**16, 2.0**24, 2.0**31, 2.0**32):
            if before < modulus and 0 < after + modulus - before <= max(longest_step, modulus / 1000):
                added[row + 1 :] += modulus
    return added


def _fit_runs(rows: Array, ticks: Array, breaks: Array) -> _Fit:
    run = np.searchsorted(breaks, rows, side="right")
    counts = np.bincount(run)
    mean_row, mean_tick = (np.bincount(run, values) / counts for values in (rows, ticks))
    x, y = rows - mean_row[run], ticks - mean_tick[run]
    period = float(x @ y / (x @ x))
    residuals = y - period * x
    # Medians keep a few late stamps from shifting a run.
    middles = residuals[np.lexsort((residuals, run))][np.cumsum(counts) - counts // 2 - 1]
    error = float(residuals.std() / np.sqrt(x @ x))
    return _Fit(period, error, mean_tick - period * mean_row + middles, residuals)


def _count_missing(rows: Array, ticks: Array, breaks: Array, fit: _Fit, grain: int) -> tuple[_Fit, Array]:
    """The samples missing at each break, in multiples of `grain`, and the fit that goes with them.

    Short runs give a poor period. If the clock ran on through the gaps, one line gives a better one.
    """
    grains = (fit.offsets - fit.offsets[0]) / (grain * fit.period)
    if len(breaks) > 1:
        missing = grain * np.rint(np.diff(grains))
        shifts = np.cumsum(np.r_[0, missing])
        places = rows + shifts[np.searchsorted(breaks, rows, side="right")]
        line = _fit_runs(places, ticks, breaks[:0])
        if line.residuals.std() < 2 * fit.residuals.std():  # runs of two rows understate theirs by √2
            return line, missing
    return fit, grain * np.diff(np.rint(grains))


def _check_gaps(time: Channel, breaks: Array, missing: Array, run_lengths: Array) -> None:
    """Refuse gaps that dwarf the data, unless they lie between proper stretches of it."""
    if missing.sum() <= time.length:
        return
    widest = int(missing.argmax())
    if (
        run_lengths[widest : widest + 2].min() < SHORTEST_BURST_ROWS
        or missing.sum() > MOST_MISSING * time.length
    ):
        row = breaks[widest]
        raise InputError(
            f"time jumps from {_quote(time, row - 1)} to {_quote(time, row)}, "
            f"and the gaps are longer than the data. {_REMEDY}"
        )


def _quote(time: Channel, row: int) -> str:
    stamp = float(time.read(row, row + 1)[0])
    if not (time.dates and np.isfinite(stamp)):
        return f"{stamp:.15g} ({time.locate(row)})"
    shown = datetime.fromtimestamp(stamp, UTC).isoformat(" ", "milliseconds")[:-6]
    return f"{shown.removeprefix('1970-01-01 ')} ({time.locate(row)})"
