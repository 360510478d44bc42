"""One structure in the daemon: its monitor, the clock that it lacks, and a fence around its failures."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from spanwatch.config import Config, Structure
from spanwatch.daemon.metrics import QUIET_S, Metrics
from spanwatch.errors import InputError
from spanwatch.monitor.assessment import Assessment, Finding, State
from spanwatch.monitor.monitor import Monitor
from spanwatch.report.wording import notification
from spanwatch.samples import NS
from spanwatch.store.commissioning import baseline_path, load_commissioning, model_path
from spanwatch.store.journal import Entry
from spanwatch.store.store import Store

if TYPE_CHECKING:
    from spanwatch.models.baseline import Baseline
    from spanwatch.models.model import Model

log = logging.getLogger(__name__)


class Watch:
    def __init__(self, config: Config, structure: Structure, store: Store, metrics: Metrics) -> None:
        self.refusal: Exception | None = None  # why there is no baseline, though there is a file
        self._config, self._structure, self._store, self._metrics = config, structure, store, metrics
        self._monitor = Monitor(structure)
        self._commissioning: tuple[Baseline | None, Model | None] = (None, None)
        self._file_times: list[int | None] = [None, None]
        self._journal_id = 0
        self._heard = time.monotonic()  # when the stream's time last moved
        self._failed = float("-inf")
        self._dropped: Counter[str] = Counter()
        self.reload()

    def reload(self) -> bool:
        """Take up a baseline or model whose file has changed. Returns whether one had."""
        paths = (baseline_path(self._config, self._structure), model_path(self._config, self._structure))
        file_times = [path.stat().st_mtime_ns if path.exists() else None for path in paths]
        if file_times == self._file_times:
            return False
        self._file_times = file_times
        try:
            commissioning = load_commissioning(self._config, self._structure)
        except (InputError, OSError) as error:
            log.error("%s: the baseline is refused: %s", self._structure.name, error)
            self.refusal = None if self._commissioning[0] else error
        else:
            self._commissioning, self.refusal = commissioning, None
            self._monitor.commission(*commissioning)
            loaded = [path.stem for path, part in zip(paths, commissioning, strict=True) if part]
            log.info("%s: loaded %s", self._structure.name, " and ".join(loaded) or "no baseline")
        return True

    def missed(self, last_id: int) -> Iterator[Entry]:
        """After a restart: what refills the window, and what was journalled but never analysed."""
        from_ns = 0
        if latest := self._store.latest(self._structure.name):
            self._journal_id = latest.journal_id
            self._publish(latest.assessment, latest.recorded_s)
            if latest.stream_ns is not None:
                from_ns = latest.stream_ns - round(
                    (self._structure.window_s + self._structure.lateness_s) * NS
                )
        return self._store.journal.since(self._structure.name, from_ns, last_id)

    def feed(self, entry: Entry) -> None:
        before = self._monitor.aligner.newest_ns
        assessments = self._guarded(lambda: self._monitor.feed(entry.reading))
        if self._monitor.aligner.newest_ns != before:
            self._heard = time.monotonic()
        if entry.id > self._journal_id:  # else its verdicts were recorded before the restart
            self._journal_id = entry.id
            self._record(assessments)

    def tick(self) -> None:
        self._record(self._guarded(lambda: self._monitor.tick(self._now_ns())))
        name, dropped = self._structure.name, self._monitor.aligner.dropped
        for cause, count in (dropped - self._dropped).items():
            text = f"{name}: left out {count} block(s) of samples: {cause}"
            self._metrics.trouble(self._metrics.dropped, (name, cause), text, count)
        self._dropped = dropped.copy()

    def _now_ns(self) -> int:
        """The stream's own time, which in a replay is far from this machine's."""
        newest_ns = self._monitor.aligner.newest_ns
        return (
            time.time_ns() if newest_ns is None else newest_ns + round((time.monotonic() - self._heard) * NS)
        )

    def _guarded(self, step: Callable[[], list[Assessment]]) -> list[Assessment]:
        started = time.monotonic()
        try:
            assessments = step()
        except Exception:
            return self._restart()
        for _ in assessments:
            self._metrics.hop_seconds.observe((time.monotonic() - started) / len(assessments))
        return assessments

    def _restart(self) -> list[Assessment]:
        """Begin again with an empty window, since the monitor's state is in doubt, and tell someone."""
        name, now_ns = self._structure.name, self._now_ns()
        self._metrics.failures.labels(name).inc()
        self._monitor, self._dropped = Monitor(self._structure, *self._commissioning), Counter()
        if time.monotonic() - self._failed < QUIET_S:
            return []
        self._failed = time.monotonic()
        log.exception("%s: the analysis failed and starts again", name)
        summary = "the analysis failed and starts again with an empty window; the daemon's log has the cause"
        finding = Finding("silence", "analysis", "warning", summary)
        return [Assessment(name, now_ns, "inconclusive", "the analysis failed", findings=(finding,))]

    def _record(self, assessments: list[Assessment]) -> None:
        if not assessments:
            return
        if self.refusal:
            finding = Finding("silence", "baseline", "warning", f"the baseline is refused: {self.refusal}")
            assessments = [replace(each, findings=(*each.findings, finding)) for each in assessments]
        stream_ns = self._monitor.aligner.newest_ns
        for notice in self._store.record(self._structure, assessments, self._journal_id, stream_ns):
            log.warning(
                "alert %d: %s: %s", notice.alert.id, notification(notice)[0], notice.alert.finding.summary
            )
        self._metrics.assessments.labels(self._structure.name).inc(len(assessments))
        self._publish(assessments[-1], time.time())

    def _publish(self, assessment: Assessment, recorded_s: float) -> None:
        name = self._structure.name
        self._metrics.last_verdict.labels(name).set(recorded_s)
        for state in get_args(State):
            self._metrics.state.labels(name, state).set(state == assessment.state)
        for zone in self._structure.watched_zones:
            known = assessment.zones.get(zone.name)
            self._metrics.loss.labels(name, zone.name).set(known.loss if known else float("nan"))
