"""An engineer's word on what was healthy, which the baseline keeps on record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanwatch.commissioning.summary import relearned
from spanwatch.detection.baseline import Baseline, Decision
from spanwatch.detection.history import History
from spanwatch.errors import InputError
from spanwatch.samples import NS, Reading, Stream

Period = tuple[int, int]


@dataclass(frozen=True)
class Review:
    accept: bool = False  # the new data is healthy, whatever the detector makes of it
    exclude: Sequence[Period] = ()  # from the new data and from the baseline that is extended
    reason: str = ""
    by: str = ""
    made_ns: int = 0

    def excluded(self, extending: Baseline | None) -> list[Period]:
        """What was excluded before stays out, unless it is now accepted."""
        earlier = extending.decisions if extending and not self.accept else ()
        return [*self.exclude, *((each.from_ns, each.to_ns) for each in earlier if each.action == "excluded")]

    def concluded(self, baseline: Baseline, new: History | None) -> Baseline:
        """Without the excluded windows, and with the decisions. `new` holds the windows that were added."""
        signed = self.reason, self.by, self.made_ns
        made = [Decision("excluded", start, end, *signed) for start, end in self.exclude]
        if self.accept and new:
            began_ns = int(new.time_ns[0]) - round(new.seconds[0] * NS)
            made.append(Decision("accepted", began_ns, int(new.time_ns[-1]), *signed))
        if len((history := without(baseline.history, self.exclude)).seconds) < len(baseline.history.seconds):
            baseline = relearned(baseline, history)
        return replace(baseline, decisions=(*baseline.decisions, *made))


def without(history: History, periods: Sequence[Period]) -> History:
    out = np.any(
        [np.zeros(len(history.seconds), bool), *(history.overlaps(*each) for each in periods)], axis=0
    )
    if out.all():
        raise InputError("every window lies in a period that is excluded")
    return history.rows(~out)


def outside(stream: Stream, periods: Sequence[Period]) -> Stream:
    """The thermometers' readings all stay, since the structure's temperature lags behind them."""
    if not (periods and stream.timed):
        return stream

    def readings() -> Iterator[Reading]:
        for each in stream.readings():
            if each.quantity != "acceleration" or not any(
                a < each.end_ns and each.time_ns < b for a, b in periods
            ):
                yield each

    return replace(stream, readings=readings)
