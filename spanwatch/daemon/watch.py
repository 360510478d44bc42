"""One structure in the daemon: its files, the clock that its monitor lacks, a fence around its failures."""

import logging
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from spanwatch.alerts.notification import notification
from spanwatch.alerts.policy import Notice
from spanwatch.commissioning.files import baseline_path, load_commissioning, model_path
from spanwatch.config import Config, Structure
from spanwatch.monitor.assessment import Assessment, Finding, State
from spanwatch.monitor.monitor import Monitor
from spanwatch.outputs.health import FLOW_S, Health
from spanwatch.outputs.metrics import QUIET_S, Metrics
from spanwatch.samples import NS
from spanwatch.store.journal import Entry
from spanwatch.store.pipeline import Pipeline
from spanwatch.store.store import Store

log = logging.getLogger(__name__)


class Watch:
    def __init__(
        self, config: Config, structure: Structure, store: Store, metrics: Metrics, health: Health
    ) -> None:
        self.refusal: Exception | None = None  # why there is no baseline, though there is a file
        self.unrecorded: list[Assessment] = []
        self._config, self._structure, self._store, self._metrics = config, structure, store, metrics
        self._name, self._heard = structure.name, health.heard
        self._pipeline = Pipeline(structure, store)
        self._dataless: Monitor | None = None  # keeps this machine's time until the stream has its own
        self._paths = baseline_path(config, structure), model_path(config, structure)
        self._file_times: list[int | None] = [None, None]
        self._recorded_id = 0  # the verdicts up to this entry were recorded before the restart
        self._silent_ns = 0  # how long the stream had then been silent
        self._failed = float("-inf")
        self.reload()

    def reload(self) -> bool:
        """Take up a baseline or model whose file has changed. Returns whether one had."""
        file_times = [_modified_ns(path) for path in self._paths]
        if file_times == self._file_times:
            return False
        self._file_times = file_times
        try:
            commissioning = load_commissioning(self._config, self._structure)
        except Exception as error:
            log.error("%s: the baseline is refused: %s", self._name, error)
            self.refusal = None if self._pipeline.baseline else error
        else:
            self.refusal = None
            if not self._guarded(self._pipeline.commission, *commissioning):
                loaded = [path.stem for path, part in zip(self._paths, commissioning, strict=True) if part]
                log.info("%s: loaded %s", self._name, " and ".join(loaded) or "no baseline")
        return True

    def resume(self, last_id: int) -> Iterator[Entry]:
        """Take up where the last run ended. Returns the entries that are yet to be fed."""
        if latest := self._store.latest(self._name):
            self._recorded_id = latest.journal_id
            self._publish(latest.assessment, latest.recorded_s)
        self._guarded(self._pipeline.resume, latest)
        if latest and latest.stream_ns is not None:
            self._silent_ns = max(latest.assessment.time_ns - latest.stream_ns, 0)
        return self._pipeline.missed(last_id)

    def feed(self, entry: Entry) -> None:
        before_ns, new = self._pipeline.newest_ns, entry.id > self._recorded_id
        self._guarded(self._pipeline.feed, entry, keep=new)
        if self._pipeline.newest_ns != before_ns:
            self._heard[self._name] = time.monotonic()
            if new:
                self._silent_ns = 0

    def tick(self, listening: bool) -> None:
        """Unless the daemon is `listening`, what is overdue may be at the broker, so it gets longer."""
        quiet_s = time.monotonic() - self._heard[self._name]
        if self._pipeline.newest_ns is None:
            self._dataless = self._dataless or Monitor(self._structure)
            self._guarded(self._dataless.tick, time.time_ns())
        elif quiet_s > (self._structure.lateness_s if listening else FLOW_S):
            self._guarded(self._pipeline.tick, self._now_ns())
        dropped = self._pipeline.monitor.aligner.dropped
        while dropped:
            cause, count = dropped.popitem()
            text = f"{self._name}: left out {count} block(s) of samples: {cause}"
            self._metrics.trouble(self._metrics.dropped, (self._name, cause), text, count)

    def write(self) -> list[Notice]:
        position = max(self._pipeline.position, self._recorded_id)
        return self._store.record(self._structure, self.unrecorded, position, self._pipeline.newest_ns)

    def announce(self, notices: list[Notice]) -> None:
        """What `write` wrote is committed."""
        for notice in notices:
            alert = notice.alert
            log.warning("alert %d: %s: %s", alert.id, notification(notice)[0], alert.finding.summary)
        self._metrics.assessments.labels(self._name).inc(len(self.unrecorded))
        self._publish(self.unrecorded[-1], time.time())
        self.unrecorded = []

    def checkpoint_age(self) -> float:
        return self._pipeline.checkpoint_age()

    def checkpoint(self) -> None:
        self._pipeline.checkpoint()

    def _now_ns(self) -> int:
        """The stream's own time, which in a replay is far from this machine's."""
        if (newest_ns := self._pipeline.newest_ns) is None:
            return time.time_ns()
        return newest_ns + self._silent_ns + round((time.monotonic() - self._heard[self._name]) * NS)

    def _guarded[*Ts](
        self, step: Callable[[*Ts], list[Assessment] | None], *args: *Ts, keep: bool = True
    ) -> bool:
        """Take a step of the analysis, and keep its verdicts. Returns whether it failed."""
        started = time.monotonic()
        try:
            assessments = step(*args)
        except Exception:
            self._restart()
            return True
        if assessments and keep:
            for assessment in assessments:
                self._metrics.hop_seconds.observe((time.monotonic() - started) / len(assessments))
                self._keep(assessment)
        return False

    def _keep(self, assessment: Assessment) -> None:
        if self.refusal:
            finding = Finding("silence", "baseline", "warning", f"the baseline is refused: {self.refusal}")
            assessment = replace(assessment, findings=(*assessment.findings, finding))
        self.unrecorded.append(assessment)

    def _restart(self) -> None:
        """Begin again with an empty window, since the monitor's state is in doubt, and tell someone."""
        self._metrics.failures.labels(self._name).inc()
        if time.monotonic() - self._failed >= QUIET_S:
            self._failed = time.monotonic()
            log.exception("%s: the analysis failed and starts again", self._name)
            summary = "the analysis failed and starts again with an empty window; the log has the cause"
            findings = (Finding("silence", "analysis", "warning", summary),)
            reason = "the analysis failed"
            self._keep(Assessment(self._name, self._now_ns(), "inconclusive", reason, findings=findings))
        try:
            self._pipeline.empty()
        except Exception as error:  # no monitor can be made of these files
            self.refusal = error
            self._pipeline.decommission()

    def _publish(self, assessment: Assessment, recorded_s: float) -> None:
        self._metrics.last_verdict.labels(self._name).set(recorded_s)
        for state in get_args(State):
            self._metrics.state.labels(self._name, state).set(state == assessment.state)
        for zone in self._structure.watched_zones:
            known = assessment.zones.get(zone.name)
            self._metrics.loss.labels(self._name, zone.name).set(known.loss if known else float("nan"))


def _modified_ns(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
