"""Cuts a long stream into periods that can be assessed side by side, and joins their verdicts again.

A verdict rests on those before it, but less and less. So each period is begun early, and counts only if its
verdicts have by then become those of the period before. If not, it is assessed again from that one's state.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.running import MEMORY_WINDOWS
from spanwatch.detection.thermometry import LAGS_S
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import Monitor, refill_s
from spanwatch.monitor.state import MonitorState
from spanwatch.samples import LONGEST_BLOCK_S, NS, Reading

MEMORIES, LAGS = (
    2,
    5,
)  # time constants of the running means and of the thermal lag, by which it is begun early
LONGEST = 8  # times that lead, for a period, which bounds the verdicts that are held
CLOSE = 0.05  # of the alert threshold, or of a larger change index: two that differ less are the same


class Period(NamedTuple):
    read_from_ns: int
    start_ns: int
    end_ns: float  # the last has none


@dataclass(frozen=True)
class Outcome:
    verdicts: list[Assessment]  # from a window before the period's start, until its end or a little later
    state: MonitorState | None


def periods(
    structure: Structure, baseline: Baseline | None, start_ns: int, end_ns: int, workers: int
) -> list[Period]:
    """Cables and slow channels remember for months, and without a baseline the modes' numbers do for ever."""
    if baseline is None or structure.cables or structure.slow_sensors:
        return [Period(start_ns, start_ns, math.inf)]
    lag_s = max((LAGS_S[gauge.lag] for gauge in baseline.normal.environment.gauges), default=0)
    lead_ns = round(max((MEMORIES * MEMORY_WINDOWS + 1) * structure.renewal_s, LAGS * lag_s) * NS)
    shared_ns = end_ns - start_ns - lead_ns  # the first period needs no lead, and is longer instead
    count = max(min(workers, shared_ns // lead_ns), math.ceil(shared_ns / (LONGEST * lead_ns)), 1)
    cuts_ns = [start_ns + lead_ns + shared_ns * i // count for i in range(1, count)]
    edges = pairwise([start_ns, *cuts_ns, math.inf])
    return [Period(round(start) - lead_ns, round(start), end) for start, end in edges]


def assess_period(
    structure: Structure, monitor: Monitor, readings: Iterable[Reading], period: Period
) -> Outcome:
    verdicts: list[Assessment] = []
    from_ns = period.start_ns - round(structure.renewal_s * NS)
    for reading in readings:
        if reading.time_ns >= period.read_from_ns:
            verdicts += [verdict for verdict in monitor.feed(reading) if verdict.time_ns > from_ns]
        if verdicts and verdicts[-1].time_ns >= period.end_ns:
            break
    return Outcome(verdicts + monitor.flush() if math.isinf(period.end_ns) else verdicts, monitor.state())


def joined(
    structure: Structure,
    outcomes: Iterable[tuple[Period, Outcome]],
    again: Callable[[Period, MonitorState | None], Outcome],
) -> Iterator[Assessment]:
    """`again` assesses a period with a monitor that starts from a state."""
    before: Outcome | None = None
    for period, outcome in outcomes:
        state = before and before.state
        done_ns = state.time_ns if state else -math.inf
        if before and state and not _agree(before.verdicts, outcome.verdicts, state.time_ns):
            from_ns = state.time_ns - round((refill_s(structure) + LONGEST_BLOCK_S) * NS)
            outcome = again(Period(from_ns, state.time_ns, period.end_ns), state)
        yield from (verdict for verdict in outcome.verdicts if verdict.time_ns > done_ns)
        before = outcome if outcome.state else before


def _agree(earlier: Sequence[Assessment], later: Sequence[Assessment], to_ns: int) -> bool:
    """Whether they overlap, and say the same there."""
    overlap = [verdict for verdict in later if verdict.time_ns <= to_ns]
    return 0 < len(overlap) <= len(earlier) and all(
        _gist(first) == _gist(second)
        and math.isclose(first.change_index or 0, second.change_index or 0, rel_tol=CLOSE, abs_tol=CLOSE)
        for first, second in zip(earlier[-len(overlap) :], overlap, strict=True)
    )


def _gist(verdict: Assessment) -> object:
    findings = [(each.cause, each.subject, each.level, each.event_ns) for each in verdict.findings]
    return verdict.time_ns, verdict.state, findings, [(each.sensor, each.kind) for each in verdict.faults]
