"""One structure's pipeline. It runs on the samples' own time, so a replay gives what the live run gave."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from statistics import fmean

from msgspec.structs import replace

from spanwatch.analyses.baseline import SlowBaseline
from spanwatch.analyses.suite import Carried, analyses_of
from spanwatch.config import Structure
from spanwatch.config.structure import SILENCE_S
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.thermometry import Thermometry
from spanwatch.finding import Cause, Finding
from spanwatch.modal.sliding import PREDICTOR_HOPS
from spanwatch.modal.window import OFFSET_HOPS
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment, Reason, State
from spanwatch.monitor.examiner import Examiner
from spanwatch.monitor.joint import joined
from spanwatch.monitor.learner import Learner
from spanwatch.monitor.state import Grid, MonitorState
from spanwatch.samples import NS, Hop, Reading, Stream
from spanwatch.streams.align import aligner_for
from spanwatch.streams.clocks import Offsets

SLOW_HOP_S = 60  # the least time between assessments of a structure that has no accelerometers


class Monitor:
    """Gives an assessment every hop, once a window's length has passed; or else one for each burst.

    If it is to be `early`, the hops before that have one too, without a verdict on the modes. Given an
    earlier `state`, it must be fed the readings from `refill_s` before that state's time. Those up to that
    time only fill the window again.
    """

    def __init__(
        self,
        structure: Structure,
        baseline: Baseline | None = None,
        model: Model | None = None,
        state: MonitorState | None = None,
        slow: SlowBaseline | None = None,
        early: bool = False,
    ) -> None:
        state = deepcopy(state)
        self._structure, self._is_early = structure, early
        self._has_baseline = (baseline if structure.deck_ids else slow) is not None
        self._thermometry = state.thermometry if state else Thermometry()
        self._carried = state.analyses if state else Carried()
        self._analyses = analyses_of(structure, slow, self._carried, baseline)
        state = state if state and state.fits(structure, baseline) else None
        self._began_ns = state.began_ns if state else None  # the end of the first hop
        self._latest_ns = state.time_ns if state else None  # the end of the last hop, or else the first tick
        self._assessed_ns = self._verdict_ns = self._refilled_ns = self._latest_ns
        self._slow_ns: int | None = None  # the time of slow readings that no assessment has had yet
        self._offsets = state.offsets if state else Offsets()
        self._aligner = aligner_for(structure, self._offsets, self._refilled_ns or 0)
        self._stage: Examiner | Learner | None = None
        if structure.deck_ids and baseline:
            examination = state.examination if state else None
            self._stage = Examiner(structure, baseline, model, self._thermometry, examination)
        elif structure.deck_ids:
            self._stage = Learner(structure.deck, self._thermometry, state.search if state else None)

    @property
    def latest_ns(self) -> int | None:
        """Where the last hop with usable samples ends."""
        return self._latest_ns if self._began_ns else None

    @property
    def due_ns(self) -> int | None:
        """The time that must be reached for the samples that are waiting to be assessed, if there are any."""
        return self._aligner.due_ns

    def state(self) -> MonitorState | None:
        """A copy of what it carries, as of its last hop; None before the first."""
        if self._began_ns is None or self._latest_ns is None:
            return None
        stage = self._stage
        search = stage.search() if isinstance(stage, Learner) else None
        examination = stage.examination() if isinstance(stage, Examiner) else None
        times = Grid.of(self._structure), self._began_ns, self._latest_ns
        return deepcopy(
            MonitorState(*times, self._thermometry, search, examination, self._offsets, self._carried)
        )

    def recall(self, judged_ns: int | None) -> None:
        """Learn since when people have had no verdict. A replay may reach one that the live run did not."""
        if judged_ns is not None and isinstance(self._stage, Examiner):
            self._stage.recall(judged_ns)

    def take_dropped(self) -> Counter[str]:
        """How many blocks were left out since the last call, by cause."""
        dropped, self._aligner.dropped = self._aligner.dropped, Counter()
        return dropped

    def feed(self, reading: Reading) -> list[Assessment]:
        """Readings come in the order of their times."""
        assessments = self._take(self._aligner.feed(reading)) + self._slow_alone(reading.time_ns)
        if reading.quantity == "acceleration":
            return assessments
        self._thermometry.add(reading)
        if reading.quantity != "temperature" and reading.time_ns > max(
            self._assessed_ns or -1, self._slow_ns or -1
        ):
            self._slow_ns = reading.time_ns
        for analysis in self._analyses:
            analysis.add(reading)
        return assessments

    def advance(self, complete_ns: int) -> list[Assessment]:
        """Learn that every reading which starts before this time has been fed."""
        return self._take(self._aligner.advance(complete_ns)) + self._slow_alone(complete_ns)

    def tick(self, now_ns: int) -> list[Assessment]:
        """Learn the stream's own time, and say so if usable samples are long overdue."""
        structure = self._structure
        now_ns = structure.hop_edge_ns(
            now_ns
        )  # so that a verdict on late samples takes the place of this one
        if self._latest_ns is None:
            self._latest_ns = now_ns
        quiet_s = (now_ns - self._latest_ns) / NS
        if (
            quiet_s < structure.silence_s + structure.lateness_s
            or now_ns - (self._assessed_ns or 0) < SILENCE_S * NS
        ):
            return []
        reason = f"no data for {quiet_s / 60:.0f} minutes"
        findings = (Finding(Cause.NO_DATA, "", "warning", reason),)
        return [
            self._completed(Assessment(structure.name, now_ns, "inconclusive", reason, findings=findings))
        ]

    def flush(self) -> list[Assessment]:
        """End a finite stream. One that is shorter than the window is assessed as one window."""
        slow_ns, assessments = self._slow_ns, self._take(self._aligner.flush()) + self._slow_alone(2**63)
        latest_ns = self._latest_ns if self._began_ns else None
        if latest_ns is not None and (self._verdict_ns or -1) < latest_ns:
            for analysis in self._analyses:
                analysis.finish(latest_ns)
            assessments.append(self._assess(latest_ns))
        elif slow_ns is not None and self._assessed_ns is None:
            draft = Assessment(self._structure.name, slow_ns, "inconclusive", Reason.TOO_LITTLE_DATA)
            assessments.append(self._completed(draft))
        return assessments

    def _take(self, hops: list[Hop]) -> list[Assessment]:
        structure, stage, assessments = self._structure, self._stage, []
        for hop in hops:
            on_deck = hop.first(len(structure.deck_ids))
            if self._refilled_ns is not None and hop.end_ns <= self._refilled_ns:
                last = structure.last_hop(self._refilled_ns)
                for analysis in self._analyses:
                    analysis.refill(hop, last)
                if stage:
                    stage.refill(on_deck, last)
                continue
            self._began_ns, self._latest_ns = self._began_ns or hop.end_ns, hop.end_ns
            is_shaken = stage and stage.push(on_deck)
            is_urgent = any([analysis.push(hop) for analysis in self._analyses])  # noqa: C419
            hops_had = round((hop.end_ns - self._began_ns) / NS / structure.hop_s) + 1
            if is_shaken or hops_had >= structure.window_hops:
                assessments.append(self._assess(hop.end_ns))
            elif is_urgent or self._is_early:
                state: State = "inconclusive" if self._has_baseline else "learning"
                early = Assessment(structure.name, hop.end_ns, state, Reason.FILLING)
                assessments.append(self._completed(replace(early, window_s=hops_had * structure.hop_s)))
        return assessments

    def _slow_alone(self, complete_ns: int) -> list[Assessment]:
        """Slow readings are assessed with the next hop, or by themselves if no hops come."""
        time_ns = self._slow_ns
        if time_ns is None or complete_ns <= time_ns:
            return []
        self._slow_ns = None
        if self._structure.accelerometers:
            return [] if self.due_ns else self.tick(time_ns)
        self._began_ns, self._latest_ns = self._began_ns or time_ns or 1, time_ns
        is_due = self._assessed_ns is None or time_ns - self._assessed_ns >= SLOW_HOP_S * NS
        return [self._assess(time_ns)] if is_due else []

    def _assess(self, time_ns: int) -> Assessment:
        self._verdict_ns = time_ns
        if self._stage:
            return self._completed(self._stage.assess(time_ns))
        self._thermometry.advance(time_ns)
        state: State = "healthy" if self._has_baseline else "learning"
        return self._completed(Assessment(self._structure.name, time_ns, state))

    def _completed(self, draft: Assessment) -> Assessment:
        self._assessed_ns, celsius = draft.time_ns, {} if draft.is_silent else self._thermometry.celsius
        draft = replace(
            draft, temperature_c=fmean(celsius.values()) if celsius else None, thermometers_c=celsius
        )
        reports = {analysis.key: analysis.report(draft.time_ns) for analysis in self._analyses}
        doubts = [report.doubt for report in reports.values() if report.doubt]
        if doubts and draft.state == "healthy" and not self._stage:
            draft = replace(draft, state="inconclusive", reason=doubts[0])
        return joined(draft, reports)


def refill_s(structure: Structure) -> float:
    """A window, and before it the hops in which the offsets and the excitation's predictor settle."""
    return structure.window_s + (OFFSET_HOPS + 4 * PREDICTOR_HOPS) * structure.hop_s


def assess(
    structure: Structure,
    baseline: Baseline | None,
    model: Model | None,
    stream: Stream,
    slow: SlowBaseline | None = None,
) -> Iterator[Assessment]:
    """What the daemon would say of a finite stream."""
    monitor = Monitor(structure, baseline, model, slow=slow)
    for reading in stream.readings():
        yield from monitor.feed(reading)
    yield from monitor.flush()
