"""A column of timestamps as a steady rate with gaps. Jitter and rounding average out; the rest is refused."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import CHUNK_ROWS, Channel, round_rate, slices
from spanwatch.samples import DAY_S, Array

_FITTED_ROWS = 2**18  # longer files are thinned to this many for the fit
_UNIX_S = (5e8, 3e9)  # 1985 to 2065: other numbers count from some unknown moment
_REMEDY = "Correct the file, or ignore its times with --no-timestamps --fs HZ"


@dataclass(frozen=True)
class Clock:
    fs: float | None  # None where the unit of the timestamps is unknown
    start_ns: int | None
    gaps: dict[int, int]  # how many samples are missing before a row


def read_clock(time: Channel) -> Clock:
    if time.fault:
        raise InputError(f"{time.fault}, or ignore the times with --no-timestamps --fs HZ")
    rows, ticks, breaks, longest_step = _scan(time)
    first = float(time.head[0])
    changes = np.flatnonzero(np.diff(ticks)) + 1
    coarse = not len(breaks) and 2 < len(changes) < len(rows) / 8
    if coarse:  # stamps in whole seconds are exact only where they change
        rows, ticks = rows[changes], ticks[changes]
    while True:
        period, offsets, residuals, error = _fit_runs(rows, ticks, breaks)
        lasting = np.diff(offsets) > period / 2  # a stamp that was merely late shifts nothing after it
        if lasting.all():
            break
        breaks = breaks[lasting]
    run_lengths = np.diff([0, *breaks, time.length])
    if np.quantile(np.abs(residuals), 0.99) > max(2 * longest_step, 0.002 * period * run_lengths.max()):
        worst = rows[np.abs(residuals).argmax()]
        raise InputError(
            f"the rate of {time.name!r} is not steady, least so at {_quote(time, worst)}. {_REMEDY}"
        )
    missing = np.diff(np.rint((offsets - offsets[0]) / period))
    _check_gaps(time, breaks, missing, run_lengths)

    unit_s = _unit(time, first, period)
    fs = round_rate(1 / (period * unit_s), max(4 * error / period, 1e-7)) if unit_s else None
    start_ns = unix_ns((first + coarse * offsets[0]) * unit_s) if unit_s and not time.date_doubt else None
    return Clock(fs, start_ns, dict(zip(breaks.tolist(), missing.astype(int).tolist(), strict=True)))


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


def _step_limit(steps: Array) -> tuple[float, bool]:
    """The longest step that is no gap, and whether the stamps are coarse or jittery enough to repeat."""
    forward = steps[steps > 0]
    usual, high = np.quantile(forward, [0.5, 0.95], method="lower")
    wobble = np.clip(steps, -high, high)
    wobble -= wobble.mean()
    # A step that jitter or rounding lengthens is paid back by the next ones, but a lost row never is.
    unsteady = wobble[1:] @ wobble[:-1] < -0.1 * (wobble @ wobble) and high > 1.2 * usual
    return 1.5 * (high if unsteady else usual), bool(
        unsteady or np.sum(steps == 0) > max(0.01 * len(steps), 3)
    )


def _scan(time: Channel) -> tuple[Array, Array, Array, float]:
    """Rows to fit and their unwrapped ticks, the rows that follow a long step, and the limit for that."""
    head_steps = np.diff(np.asarray(time.read(0, min(time.length, CHUNK_ROWS)), float))
    if not np.sum(head_steps > 0) > np.sum(head_steps < 0):
        raise InputError(
            f"{time.name!r} does not advance from {_quote(time, 0)}: sort the rows by time. {_REMEDY}"
        )
    longest_step, loose = _step_limit(head_steps[np.isfinite(head_steps)])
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
        wrong = np.flatnonzero(steps < -longest_step if loose else steps <= 0)
        if len(wrong):
            row, how = rows[wrong[0]], "goes back" if steps[wrong[0]] else "repeats"
            raise InputError(f"time {how} from {_quote(time, row)} to {_quote(time, row + 1)}. {_REMEDY}")
        long = np.flatnonzero(steps > longest_step)
        keep = (rows % stride == 0) & (rows < stop)
        keep[[*long, *(long + 1)]] = keep[-1] = True
        kept_rows.append(rows[keep])
        kept_ticks.append(ticks[keep])
        breaks.append(rows[long + 1])
    return np.concatenate(kept_rows), np.concatenate(kept_ticks), np.concatenate(breaks), longest_step


def _wraps(stamps: Array, longest_step: float, dates: bool) -> Array:
    """What to add to each stamp where a binary counter overflows, or a time of day passes midnight."""
    added = np.zeros(len(stamps))
    for row in np.flatnonzero(np.diff(stamps) < 0):
        before, after = stamps[row : row + 2]
        for modulus in (DAY_S,) if dates else (2.0**8, 2.0**16, 2.0**24, 2.0**31, 2.0**32):
            if before < modulus and 0 < after + modulus - before <= max(longest_step, modulus / 1000):
                added[row + 1 :] += modulus
    return added


def _fit_runs(rows: Array, ticks: Array, breaks: Array) -> tuple[float, Array, Array, float]:
    """Parallel lines through the runs between breaks: slope, offsets, residuals and the slope's error."""
    run = np.searchsorted(breaks, rows, side="right")
    counts = np.bincount(run)
    mean_row, mean_tick = (np.bincount(run, values) / counts for values in (rows, ticks))
    x, y = rows - mean_row[run], ticks - mean_tick[run]
    period = float(x @ y / (x @ x))
    residuals = y - period * x
    # Medians keep a few late stamps from shifting a run.
    middles = residuals[np.lexsort((residuals, run))][np.cumsum(counts) - counts // 2 - 1]
    return period, mean_tick - period * mean_row + middles, residuals, float(residuals.std() / np.sqrt(x @ x))


def _check_gaps(time: Channel, breaks: Array, missing: Array, run_lengths: Array) -> None:
    """Refuse gaps that dwarf the data, unless they lie between proper stretches of it."""
    if missing.sum() <= time.length:
        return
    widest = int(missing.argmax())
    if run_lengths[widest : widest + 2].min() < 100 or missing.sum() > 1000 * time.length:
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
