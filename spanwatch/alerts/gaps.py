"""Notices samples that went missing while the daemon was away, as when a broker's queue has overflowed."""

from collections.abc import Mapping

from spanwatch.monitor.assessment import Cause, Finding
from spanwatch.samples import NS, Block
from spanwatch.wording import clock_time

SHORTEST_S = 60.0  # a shorter gap costs a window little, and lost packets make many
CATCHING_UP_S = 600.0  # of a connection, after which a gap is the sensors' own


class GapWatch:
    """One for each connection. A broker drops the newest messages, so a gap ends where live ones begin."""

    def __init__(self, newest_ns: Mapping[str, int], connected_s: float) -> None:
        """`newest_ns` is where each structure's stored samples end."""
        self._newest_ns, self._until_s = dict(newest_ns), connected_s + CATCHING_UP_S

    def gap(self, structure: str, block: Block, now_s: float) -> Finding | None:
        before_ns = self._newest_ns.get(structure)
        if before_ns is None or now_s > self._until_s:
            return None
        self._newest_ns[structure] = max(before_ns, block.end_ns)
        if block.start_ns - before_ns < SHORTEST_S * NS:
            return None
        del self._newest_ns[structure]
        summary = (
            f"no samples came for the time from {clock_time(before_ns)} to {clock_time(block.start_ns)}, "
            "when the daemon was away: the broker dropped them, or the sensors sent none"
        )
        return Finding(Cause.SAMPLES_LOST, "samples", "warning", summary, event_ns=before_ns)
