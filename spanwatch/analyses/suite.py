"""The analyses that a structure's config asks for."""

from dataclasses import dataclass, field

from spanwatch.analyses.analysis import Analysis
from spanwatch.analyses.baseline import SlowBaseline
from spanwatch.analyses.cables import CableState, CableWatch
from spanwatch.analyses.levels import LevelState, LevelWatch
from spanwatch.analyses.slow import SlowState, SlowWatch
from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline


@dataclass(frozen=True)
class Carried:
    """What they carry over a restart. It holds whatever becomes of the modes' baseline."""

    levels: LevelState = field(default_factory=LevelState)
    cables: CableState = field(default_factory=CableState)
    slow: SlowState = field(default_factory=SlowState)


def analyses_of(
    structure: Structure, slow: SlowBaseline | None, carried: Carried, baseline: Baseline | None = None
) -> list[Analysis]:
    wanted = (
        structure.accelerometers and LevelWatch(structure, carried.levels, baseline),
        structure.cables and CableWatch(structure, slow, carried.cables),
        structure.slow_sensors and SlowWatch(structure, slow, carried.slow),
    )
    return [analysis for analysis in wanted if isinstance(analysis, Analysis)]
