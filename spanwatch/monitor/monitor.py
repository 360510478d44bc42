"""One structure's pipeline. It runs on the samples' own time, so a replay gives what the live run gave."""

from collections.abc import Iterator

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment, Finding
from spanwatch.monitor.examiner import Examiner
from spanwatch.monitor.learner import Learner
from spanwatch.samples import NS, Hop, Reading, Stream
from spanwatch.streams.align import Aligner

SILENCE_S = 300


class Monitor:
    """Gives an assessment every hop, once a window's length has passed."""

    def __init__(
        self, structure: Structure, baseline: Baseline | None = None, model: Model | None = None
    ) -> None:
        self.structure, self.aligner = structure, Aligner(structure)
        self._stage: Learner | Examiner = Learner(structure)
        self._first: int | None = None  # the number of the first hop
        self._latest_ns: int | None = None  # the end of the last hop, or else the first tick
        self._assessed_ns: int | None = None
        self.commission(baseline, model)

    def commission(self, baseline: Baseline | None, model: Model | None) -> None:
        """Go on with another baseline or model. A change from one baseline to another empties the window."""
        stage = self._stage
        if baseline is None:
            self._stage = stage if isinstance(stage, Learner) else Learner(self.structure)
        elif isinstance(stage, Examiner) and stage.baseline.fingerprint == baseline.fingerprint:
            stage.judge.use(model)
        else:
            self._stage = Examiner(self.structure, baseline, model, stage.thermometry)
            for hop in stage.hops if isinstance(stage, Learner) else ():
                self._stage.push(hop)

    def feed(self, reading: Reading) -> list[Assessment]:
        if reading.quantity == "temperature":
            self._stage.thermometry.add(reading)
            return []
        return self._take(self.aligner.feed(reading))

    def tick(self, now_ns: int) -> list[Assessment]:
        """Learn that time has passed, in the stream's own time."""
        assessments = self._take(self.aligner.tick(now_ns))
        if self._latest_ns is None:
            self._latest_ns = now_ns
        quiet_s = (now_ns - self._latest_ns) / NS
        unreported = now_ns - max(self._assessed_ns or 0, self._latest_ns) >= SILENCE_S * NS
        if quiet_s >= SILENCE_S + self.structure.lateness_s and unreported:
            self._assessed_ns, reason = now_ns, f"no data for {quiet_s / 60:.0f} minutes"
            findings = (Finding("silence", "", "warning", reason),)
            assessments.append(
                Assessment(self.structure.name, now_ns, "inconclusive", reason, findings=findings)
            )
        return assessments

    def flush(self) -> list[Assessment]:
        """End a finite stream. One that is shorter than the window is assessed as one window."""
        assessments = self._take(self.aligner.flush())
        if self._first is not None and self._latest_ns is not None and self._assessed_ns != self._latest_ns:
            self._assessed_ns = self._latest_ns
            assessments.append(self._stage.assess(self._latest_ns))
        return assessments

    def _take(self, hops: list[Hop]) -> list[Assessment]:
        assessments = []
        for hop in hops:
            number = hop.number
            self._first, self._latest_ns = (
                number if self._first is None else min(self._first, number),
                hop.end_ns,
            )
            urgent = self._stage.push(hop)
            if urgent or number - self._first + 1 >= self.structure.window_hops:
                self._assessed_ns = hop.end_ns
                assessments.append(self._stage.assess(hop.end_ns))
        return assessments


def assess(
    structure: Structure, baseline: Baseline | None, model: Model | None, stream: Stream
) -> Iterator[Assessment]:
    """What the daemon would say of a finite stream."""
    monitor = Monitor(structure, baseline, model)
    for reading in stream.readings():
        yield from monitor.feed(reading)
    yield from monitor.flush()
