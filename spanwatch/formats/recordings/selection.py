"""Which channels of a file are the accelerations, and which is the time."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
from msgspec import Struct

from spanwatch.errors import InputError
from spanwatch.formats.recordings import labels
from spanwatch.formats.recordings.channel import HEAD_ROWS, TEXT, Channel
from spanwatch.formats.recordings.runs import refuse_separate_runs
from spanwatch.samples import DAY_S

_SAME_RATE = 1e-6  # relative; single precision, in which formats keep rates, is good to 1e-7


class LeftOut(Struct, frozen=True):
    channel: str
    reason: str


def is_counter(channel: Channel) -> bool:
    whole = not channel.unusable and not (channel.head % 1).any()
    return whole and ((channel.named and labels.is_counter(channel.name)) or _steady_step(channel) == 1)


def is_time(channel: Channel) -> bool:
    """Whether a channel is a time, by its form or label, or because it rises as only a clock does."""
    if channel.unusable or channel.dates:
        return not channel.unusable
    if labels.is_time(channel.name, channel.unit):  # but `T` may be transverse, and `time_history` a signal
        steps = np.diff(channel.head)
        one_way = min(np.sum(steps > 0), np.sum(steps < 0)) <= len(steps) / 5
        return bool(one_way) or labels.words(channel.name) in ("time", "timestamp")
    return not channel.unit and not is_counter(channel) and _steady_step(channel) is not None


def is_temperature(channel: Channel) -> bool:
    return not channel.unusable and labels.is_temperature(channel.name, channel.unit)


def _steady_step(channel: Channel) -> float | None:
    steps = np.diff(channel.head) if not channel.unusable else np.empty(0)
    if len(steps) < 5:
        return None
    low, usual, high = np.quantile(steps, [0.05, 0.5, 0.8], method="nearest")
    return float(usual) if low > 0 and high < 2.1 * usual else None


def with_common_unit(channel: Channel, units: Sequence[str]) -> Channel:
    """Apply a unit stated once. One of acceleration is not meant for the time or the strain beside it."""
    if channel.unit or len(units) != 1 or (labels.acceleration_scale(units[0]) and _objection(channel)):
        return channel
    return replace(channel, unit=units[0], shares_unit=True)


def time_channel(channels: Sequence[Channel], signal: Channel) -> Channel | None:
    """The best clock for a signal: dates, else a time, else a counter to show lost rows."""
    fitting = [c for c in channels if c.length == signal.length and not c.unusable and len(c.head) > 1]
    times = [c for c in fitting if is_time(c)] or [
        c for c in fitting if is_counter(c) and _steady_step(c) == 1
    ]
    for channel in channels:
        if channel.unusable == TEXT and labels.is_time(channel.name, channel.unit) and not times:
            raise InputError(
                f"{channel.name!r} holds no times that can be read, from {channel.locate(0)} on. "
                "Write them like 2027-01-31 08:00:00.000, or ignore them with --no-timestamps --fs HZ"
            )

    def merit(time: Channel) -> tuple[bool, ...]:
        return (
            time.part == signal.part,
            bool(np.ptp(time.head)),
            time.dates,
            bool(time.dates and time.head[0] > DAY_S),
        )

    return max(times, key=merit, default=None)


def select(
    channels: Sequence[Channel], wanted: Sequence[str] | None, time: Channel | None
) -> tuple[list[Channel], dict[Channel, str]]:
    """The accelerations that can be analysed together, and why each other channel is not among them."""
    if wanted:
        chosen = list(
            dict.fromkeys(c for pattern in wanted for c in matching(channels, pattern) if c is not time)
        )
        reasons = {c: "not asked for" for c in channels if c not in chosen}
    else:
        reasons = _not_accelerations([c for c in channels if c is not time])
        if time:
            reasons[time] = "the time"
        chosen = [c for c in channels if c not in reasons]
    if not chosen:
        found = "; ".join(f"{c.name}: {reason}" for c, reason in reasons.items())
        raise InputError(
            f"no accelerations in it ({found}). To read a channel anyway, give it with --channels"
        )
    misfits = _misfits(chosen, [c for c in channels if c not in chosen and is_time(c)])
    if wanted and misfits:
        channel, reason = next(iter(misfits.items()))
        raise InputError(f"{channel.name} cannot be read with the other channels: {reason}")
    chosen = [c for c in chosen if c not in misfits]
    if not wanted:
        refuse_separate_runs(chosen)
        _refuse_rival_arrays(chosen)
    return chosen, reasons | misfits


def _refuse_rival_arrays(channels: Sequence[Channel]) -> None:
    """Matrices such as `raw` and `filtered` are not more sensors, though `north/acc` and `south/acc` are."""
    arrays = list(dict.fromkeys(c.name.rpartition(":")[0] for c in channels if not c.named and ":" in c.name))
    if len({re.sub(r".*/|\d+$", "", array) for array in arrays}) > 1:
        raise InputError(
            f"it holds several arrays ({', '.join(arrays)}): choose, as in --channels '{arrays[0]}:*'"
        )


def matching(channels: Sequence[Channel], pattern: str) -> list[Channel]:
    """The channels with a name, at a position counted from 1, or that fit a pattern such as `Acc*`."""
    pattern = labels.composed(pattern)
    fitting = [c for c in channels if fnmatchcase(labels.composed(c.name).casefold(), pattern.casefold())]
    found = (
        [c for c in channels if labels.composed(c.name) == pattern]
        or [c for position, c in enumerate(channels, 1) if str(position) == pattern]
        or [c for c in fitting if not (c.unusable or is_time(c))]
        or fitting
    )
    if not found:
        raise InputError(f"no channel {pattern!r}: it has {', '.join(c.name for c in channels)}")
    for channel in found:
        if channel.unusable:
            raise InputError(f"{channel.name} cannot be read: {channel.unusable}")
    return found


def _not_accelerations(channels: Sequence[Channel]) -> dict[Channel, str]:
    reasons = {c: reason for c in channels if (reason := _objection(c))}
    rest = [c for c in channels if c not in reasons]
    if any(labels.acceleration_scale(c.unit) for c in rest):
        doubtful = [c for c in rest if not labels.acceleration_scale(c.unit)]
        return reasons | dict.fromkeys(doubtful, "has no unit of acceleration, while others have")
    if any(labels.names_acceleration(c.name) for c in rest):
        doubtful = [c for c in rest if not labels.names_acceleration(c.name)]
        return reasons | dict.fromkeys(doubtful, "is not named as an acceleration, while others are")
    return reasons


def _objection(channel: Channel) -> str:
    if channel.unusable:
        return channel.unusable
    if labels.names_magnitude(channel.name) and (channel.head >= 0).all():
        return "a magnitude, which has no sign"
    if labels.acceleration_scale(channel.unit):
        return ""
    if channel.quantity:
        return f"it measures {channel.quantity}" + (f", in {channel.unit}" if channel.unit else "")
    if is_temperature(channel):
        return "a temperature"
    if is_time(channel):
        return "a time, or a ramp like one"
    if labels.measures_something_else(channel.unit):
        return f"its unit, {channel.unit}, is not one of acceleration"
    if is_counter(channel):
        return "a counter"
    if (quantity := labels.other_quantity(channel.name)) and not labels.names_acceleration(channel.name):
        return f"named as {quantity}"
    return ""


def _misfits(channels: Sequence[Channel], times: Sequence[Channel]) -> dict[Channel, str]:
    """The channels that lack the commonest rate, or whose length says that they do not belong."""
    samples_at: Counter[float | None] = Counter()
    for channel in channels:
        samples_at[channel.fs] += channel.length
    fs = samples_at.most_common(1)[0][0]
    reasons = {
        c: f"its rate is {f'{c.fs:.8g} Hz' if c.fs else 'not stated'}, unlike theirs"
        for c in channels
        if not _has_rate(c, fs)
    }
    longest = max(c.length for c in channels if c not in reasons)
    with_own_time = {time.length for time in times} - {longest}
    return {
        c: f"it has {c.length} samples beside {longest}"
        for c in channels
        if c.start_ns is None and (c.length < longest / 2 or c.length in with_own_time)
    } | reasons


def _has_rate(channel: Channel, fs: float | None) -> bool:
    """Rates are the same if they differ only by rounding, or by under half a sample in the whole channel."""
    if channel.fs is None or fs is None:
        return channel.fs == fs
    return abs(channel.fs / fs - 1) <= max(_SAME_RATE, 0.5 / max(channel.length, HEAD_ROWS))
