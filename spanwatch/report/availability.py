"""When a structure was watched, and in what state."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from spanwatch.config import Structure
from spanwatch.report.plots import Axis
from spanwatch.samples import NS
from spanwatch.store.results import Results

RANKS = ("no verdict", "inconclusive", "learning", "healthy", "damaged")  # a slot takes the last that it has
HOUR_S = 3600


@dataclass(frozen=True)
class Availability:
    slot_s: float
    slots: list[str]  # the state of each

    @classmethod
    def of(cls, structure: Structure, results: Results) -> Self:
        long = results.thinned() or results.to_ns - results.from_ns > 48 * HOUR_S * NS
        slot_ns = round(max(HOUR_S if long else 60, structure.step_s) * NS)
        states = dict(sorted(results.states(slot_ns), key=lambda slot: RANKS.index(slot[1])))
        numbers = range(results.from_ns // slot_ns, results.to_ns // slot_ns + 1)
        return cls(slot_ns / NS, [states.get(number, RANKS[0]) for number in numbers])

    def shares(self) -> dict[str, float]:
        return {state: count / len(self.slots) for state, count in Counter(self.slots).most_common()}

    def runs(self) -> list[tuple[str, float, float]]:
        """Each state with its start and end in per cent, damage last so that nothing is drawn over it."""
        axis, runs, start = Axis(0, len(self.slots)), [], 0
        for state, run in groupby(self.slots):
            end = start + len(list(run))
            runs.append((state, axis.at(start), axis.at(end)))
            start = end
        return sorted(runs, key=lambda run: run[0] == "damaged")
