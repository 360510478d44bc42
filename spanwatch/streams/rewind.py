"""Notices that a structure's clocks have gone back, after which the monitor would drop all as late."""

from dataclasses import dataclass, field

from spanwatch.config import Structure
from spanwatch.samples import NS, Block

STEP_NS = 300 * NS  # a smaller step back is waited out


@dataclass
class Rewind:
    """Old timestamps may be repeats, which must change nothing. They are no repeats if they lie in a period
    that the stream leapt over, or if they keep coming at the pace of real time, where repeats come in a rush.
    """

    skipped_ns: tuple[int, int] = (0, 0)
    began: dict[str, tuple[int, float]] = field(default_factory=dict)  # a run behind: stamp, arrival
    returned: set[str] = field(default_factory=set)

    def moved(self, from_ns: int, to_ns: int) -> None:
        if to_ns - from_ns > STEP_NS:
            self.skipped_ns = from_ns, to_ns - STEP_NS

    def is_due(self, structure: Structure, block: Block, received_s: float, newest_ns: int) -> bool:
        """Whether, with this block, most sensors have been behind the stream for `lateness_s`."""
        if block.start_ns > newest_ns - STEP_NS:
            self.began.pop(block.sensor, None)
            self.returned.discard(block.sensor)
            return False
        first_ns, first_s = self.began.setdefault(block.sensor, (block.start_ns, received_s))
        stamped_s, waited_s = (block.start_ns - first_ns) / NS, received_s - first_s
        skipped = self.skipped_ns[0] - NS <= first_ns and block.start_ns < self.skipped_ns[1]
        if stamped_s >= structure.lateness_s and (skipped or waited_s / 2 < stamped_s < 2 * waited_s):
            self.returned.add(block.sensor)
        return 2 * len(self.returned) > len(structure.sensors)
