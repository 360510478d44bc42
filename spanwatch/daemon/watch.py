"""One structure in the analysis thread: the clock that its monitor lacks, and a fence around its failures."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from spanwatch.alerts.alert import Notice
from spanwatch.alerts.notification import notification
from spanwatch.commissioning.custody import Custody, InForce, has_had_baseline, sensor_changes
from spanwatch.config import Config, Structure
from spanwatch.finding import Cause, Finding
from spanwatch.models.device import chosen_gpu
from spanwatch.monitor.assessment import Assessment, Reason
from spanwatch.monitor.monitor import Monitor
from spanwatch.outputs.health import Health
from spanwatch.outputs.metrics import QUIET_S, Metrics
from spanwatch.store.pieces import Entry
from spanwatch.store.pipeline import Pipeline
from spanwatch.store.store import Store

log = logging.getLogger(__name__)

FAILED = Finding(
    Cause.ANALYSIS_FAILED,
    "analysis",
    "warning",
    "the analysis failed and starts again with an empty window; the log has the cause",
)


class Watch:
    def __init__(
        self, config: Config, structure: Structure, store: Store, metrics: Metrics, health: Health
    ) -> None:
        self.unrecorded: list[Assessment] = []
        self._structure, self._store, self._metrics, self._health = structure, store, metrics, health
        self._name, self._gpu = structure.name, chosen_gpu(config.device)
        self._pipeline, self._custody = Pipeline(structure, store), Custody(config, structure)
        self._in_force = InForce()
        self._unannounced: list[Finding] = []
        self._dataless: Monitor | None = None  # keeps this machine's time until the stream has its own
        self._latest_ns: int | None = None  # where its usable samples end
        self._failed = float("-inf")
        self._had_baseline = has_had_baseline(store, structure)
        self.reload()

    def reload(self) -> bool:
        """Take up a baseline or model whose file has changed. Returns whether one had."""
        if not self._custody.has_changed():
            return False
        self._guarded(self._commission)
        return True

    @property
    def is_behind(self) -> bool:
        """Whether `work` has more to do at once."""
        return self._pipeline.is_behind

    def resume(self, last_id: int) -> Iterator[Entry]:
        """Take up where the last run ended. Returns the entries that are yet to be observed."""
        if latest := self._store.latest(self._name):
            self._metrics.show(self._structure, latest.assessment, latest.recorded_s)
            self._guarded(self._pipeline.resume, latest)
        return self._pipeline.unsettled(last_id)

    def observe(self, entry: Entry) -> None:
        self._guarded(self._pipeline.observe, entry)

    def work(self, now_s: float) -> None:
        """`now_s` is a time of the store's clock, up to which every entry has been observed."""
        self._guarded(self._pipeline.work, now_s)
        if self._pipeline.now_ns(now_s) is None:
            self._dataless = self._dataless or Monitor(self._structure)
            self._guarded(self._dataless.tick, time.time_ns())
        if not self.is_behind and (latest_ns := self._pipeline.latest_ns) != self._latest_ns:
            self._latest_ns = latest_ns
            self._health.hear(self._structure)
        for cause, count in self._pipeline.take_dropped().items():
            text = f"{self._name}: left out {count} block(s) of samples: {cause}"
            self._metrics.trouble(self._metrics.dropped, (self._name, cause), text, count)

    def write(self) -> list[Notice]:
        for finding in self._unannounced:
            self._store.alerts.raise_once(self._name, finding, self.unrecorded[-1].time_ns)
        return self._pipeline.record(self.unrecorded)

    def announce(self, notices: list[Notice]) -> None:
        """What `write` wrote is committed."""
        for notice in notices:
            alert = notice.alert
            log.warning("alert %d: %s: %s", alert.id, notification(notice)[0], alert.finding.summary)
        self._pipeline.recorded()
        self._metrics.assessments.labels(self._name).inc(len(self.unrecorded))
        self._metrics.show(self._structure, self.unrecorded[-1], time.time())
        self.unrecorded, self._unannounced = [], []

    def checkpoint(self) -> None:
        self._pipeline.checkpoint()

    def _commission(self) -> None:
        self._adopt(in_force := self._custody.load(self._had_baseline))
        baseline, model = in_force.baseline, in_force.model
        self._had_baseline |= baseline is not None
        self._unannounced = sensor_changes(self._structure, baseline) if baseline else []
        self._pipeline.commission(baseline, model and model.on(self._gpu), in_force.slow)
        loaded = "baseline and model" if model else "baseline" if baseline else "no baseline"
        log.info("%s: loaded %s", self._name, loaded)

    def _adopt(self, in_force: InForce) -> None:
        self._in_force = in_force
        self._health.unwatched.discard(self._name)
        for trouble in in_force.troubles:
            log.error("%s: %s", self._name, trouble.summary)
        if in_force.troubles and not (in_force.baseline if self._structure.deck_ids else in_force.slow):
            self._health.unwatched.add(self._name)

    def _guarded[*Ts](self, step: Callable[[*Ts], list[Assessment] | None], *args: *Ts) -> None:
        """Take a step of the analysis, and keep its verdicts."""
        started = time.monotonic()
        try:
            assessments = step(*args) or []
        except sqlite3.Error:  # it concerns every structure
            raise
        except Exception:
            self._restart()
            return
        for assessment in assessments:
            self._metrics.hop_seconds.observe((time.monotonic() - started) / len(assessments))
            self._keep(assessment)

    def _keep(self, assessment: Assessment) -> None:
        baseline, troubles = self._in_force.baseline, self._in_force.troubles
        if baseline and not assessment.baseline:
            assessment = replace(assessment, baseline=baseline.fingerprint)
        if troubles:
            assessment = replace(assessment, findings=(*assessment.findings, *troubles))
        if self._name in self._health.unwatched and assessment.state == "learning":
            assessment = replace(assessment, state="inconclusive", reason=Reason.BASELINE_UNUSABLE)
        self.unrecorded.append(assessment)

    def _restart(self) -> None:
        """Begin again with an empty window, since the monitor's state cannot be trusted, and tell someone."""
        self._metrics.failures.labels(self._name).inc()
        if time.monotonic() - self._failed >= QUIET_S:
            self._failed = time.monotonic()
            log.exception("%s: the analysis failed and starts again", self._name)
            now_ns = self._pipeline.now_ns(self._store.clock()) or time.time_ns()
            reason = Reason.ANALYSIS_FAILED
            self._keep(Assessment(self._name, now_ns, "inconclusive", reason, findings=(FAILED,)))
        try:
            self._pipeline.empty()
        except Exception as error:
            summary = f"no monitor can be made of its baseline and model: {error}"
            self._adopt(InForce(troubles=(Finding(Cause.BASELINE_UNUSABLE, "baseline", "warning", summary),)))
            self._pipeline.commission(None, None)
