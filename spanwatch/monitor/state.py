"""All that a monitor carries from window to window. The window itself is filled again from the readings.

It is plain data, which `archive` writes with a format number, so it outlasts a restart and an upgrade.
"""

from dataclasses import dataclass, field

from spanwatch.analyses.suite import Carried
from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.detector import Memory
from spanwatch.detection.steps import Lookback
from spanwatch.detection.thermometry import Thermometry
from spanwatch.modal.following import Setup, Tracks
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.events import Shaking
from spanwatch.monitor.standing import Standing
from spanwatch.samples import Array
from spanwatch.sensors.suspicion import Suspicion
from spanwatch.streams.clocks import Offsets


@dataclass(frozen=True)
class Search:
    """The modes that a structure without a baseline is following."""

    setup: Setup
    tracks: Tracks
    renew_ns: int  # when to search for modes afresh, unless some are seen before


@dataclass(frozen=True)
class Examination:
    """What has been gathered against one baseline."""

    baseline: str  # its fingerprint
    model: str | None
    first_hop: int  # of the window after a sudden change; else -1
    tracks: Tracks
    drivers: Array  # see `Environment.drivers`; by hop of the window, in a ring
    memory: Memory
    standing: Standing
    lookback: Lookback
    suspicion: Suspicion
    shaking: Shaking
    hops: int
    modes_lost_s: float
    # The time of the last verdict that was not `inconclusive`, or else of the first.
    judged_ns: int | None = None
    settled: Assessment | None = None  # the last verdict, if it stands while the modes hardly move
    unjudged_s: float = 0.0  # for which it has stood


@dataclass(frozen=True)
class Grid:
    """The settings without which a state's arrays and hop numbers mean nothing."""

    sample_rate_hz: float
    hop_samples: int
    window_hops: int
    sensors: int
    hop_offset: int = 0

    @staticmethod
    def of(structure: Structure) -> Grid:
        return Grid(
            structure.sample_rate_hz,
            structure.hop_samples,
            structure.window_hops,
            len(structure.deck_sensors),
            structure.hop_offset,
        )


@dataclass(frozen=True)
class MonitorState:
    grid: Grid | None  # None where it holds nothing of the modes
    began_ns: int  # the end of the first hop
    time_ns: int  # the end of the last hop
    thermometry: Thermometry
    search: Search | None = None
    examination: Examination | None = None
    offsets: Offsets = field(default_factory=Offsets)
    analyses: Carried = field(default_factory=Carried)

    def without_modes(self) -> MonitorState:
        return MonitorState(None, self.began_ns, self.time_ns, self.thermometry, analyses=self.analyses)

    def fits(self, structure: Structure, baseline: Baseline | None) -> bool:
        """Whether it was gathered with this baseline and window. If not, it holds only `without_modes`."""
        gathered_for = self.examination and self.examination.baseline
        return self.grid == Grid.of(structure) and gathered_for == (baseline and baseline.fingerprint)
