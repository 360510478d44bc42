"""One structure's pipeline. It runs on the samples' own time, so a replay gives what the live run gave."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.thermometry import Thermometry
from spanwatch.modal.sliding import PREDICTOR_HOPS
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment, Cause, Finding
from spanwatch.monitor.examiner import Examiner
from spanwatch.monitor.learner import Learner
from spanwatch.monitor.state import Grid, MonitorState
from spanwatch.samples import NS, Hop, Reading, Stream
from spanwatch.streams.align import Aligner

SILENCE_S = 300


class Monitor:
    """Gives an assessment every hop, once a window's length has passed.

    Given an earlier `state`, it must be fed the readings from `refill_s` before that state's time. Those
    up to that time only fill the window again.
    """

    def __init__(
        self,
        structure: Structure,
        baseline: Baseline | None = None,
        model: Model | None = None,
        state: MonitorState | None = None,
    ) -> None:
        state = deepcopy(state)
        self._structure, self._aligner = structure, Aligner(structure)
        self._thermometry = state.thermometry if state else Thermometry()
        state = state if state and state.fits(structure, baseline) else None
        self._began_ns = state.began_ns if state else None  # the end of the first hop
        self._latest_ns = state.time_ns if state else None  # the end of the last hop, or else the first tick
        self._assessed_ns = self._refilled_ns = self._latest_ns
        self._stage = (
            Examiner(structure, baseline, model, self._thermometry, state and state.examination)
            if baseline
            else Learner(structure, self._thermometry, state and state.search)
        )

    @property
    def newest_ns(self) -> int | None:
        """The stream's own time: where its newest samples end."""
        return self._aligner.newest_ns

    def state(self) -> MonitorState | None:
        """A copy of what it carries, as of its last hop; None before the first."""
        if self._began_ns is None or self._latest_ns is None:
            return None
        stage = self._stage
        parts = (stage.search(), None) if isinstance(stage, Learner) else (None, stage.examination())
        grid = Grid.of(self._structure)
        return deepcopy(MonitorState(grid, self._began_ns, self._latest_ns, self._thermometry, *parts))

    def take_dropped(self) -> Counter[str]:
        """How many blocks were left out since the last call, by cause."""
        return self._aligner.take_dropped()

    def feed(self, reading: Reading) -> list[Assessment]:
        if reading.quantity == "acceleration":
            return self._take(self._aligner.feed(reading))
        self._thermometry.add(reading)
        return []

    def tick(self, now_ns: int) -> list[Assessment]:
        """Learn that time has passed, in the stream's own time."""
        assessments = self._take(self._aligner.tick(now_ns))
        if self._latest_ns is None:
            self._latest_ns = now_ns
        quiet_s = (now_ns - self._latest_ns) / NS
        unreported = now_ns - max(self._assessed_ns or 0, self._latest_ns) >= SILENCE_S * NS
        if quiet_s >= SILENCE_S + self._structure.lateness_s and unreported:
            self._assessed_ns, reason = now_ns, f"no data for {quiet_s / 60:.0f} minutes"
            findings = (Finding(Cause.NO_DATA, "", "warning", reason),)
            assessments.append(
                Assessment(self._structure.name, now_ns, "inconclusive", reason, findings=findings)
            )
        return assessments

    def flush(self) -> list[Assessment]:
        """End a finite stream. One that is shorter than the window is assessed as one window."""
        assessments = self._take(self._aligner.flush())
        if (
            self._began_ns is not None
            and self._latest_ns is not None
            and self._assessed_ns != self._latest_ns
        ):
            self._assessed_ns = self._latest_ns
            assessments.append(self._stage.assess(self._latest_ns))
        return assessments

    def _take(self, hops: list[Hop]) -> list[Assessment]:
        structure, assessments = self._structure, []
        for hop in hops:
            if self._refilled_ns is not None and hop.end_ns <= self._refilled_ns:
                self._stage.refill(hop)
                continue
            self._began_ns, self._latest_ns = self._began_ns or hop.end_ns, hop.end_ns
            urgent = self._stage.push(hop)
            if (
                urgent
                or round((hop.end_ns - self._began_ns) / NS / structure.hop_s) + 1 >= structure.window_hops
            ):
                self._assessed_ns = hop.end_ns
                assessments.append(self._stage.assess(hop.end_ns))
        return assessments


def refill_s(structure: Structure) -> float:
    """A window, and before it the hops in which the predictor of the excitation settles."""
    return structure.window_s + 3 * PREDICTOR_HOPS * structure.hop_s


def assess(
    structure: Structure, baseline: Baseline | None, model: Model | None, stream: Stream
) -> Iterator[Assessment]:
    """What the daemon would say of a finite stream."""
    monitor = Monitor(structure, baseline, model)
    for reading in stream.readings():
        yield from monitor.feed(reading)
    yield from monitor.flush()
