"""What the daemon tells Prometheus, and what it logs sparingly."""

import logging
import time
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from spanwatch.config import Structure
from spanwatch.monitor.assessment import Assessment, State

log = logging.getLogger(__name__)
QUIET_S = 60.0


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._warned: dict[tuple[str, ...], float] = {}

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"spanwatch_{name}", meaning, labels, registry=self.registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"spanwatch_{name}", meaning, labels, registry=self.registry)

        self.connected = gauge("mqtt_connected", "1 while subscribed at the broker")
        self.messages = counter("messages", "Messages put in the journal", "structure")
        self.bad_messages = counter("bad_messages", "Messages that could not be used", "cause")
        self.dropped = counter("dropped_blocks", "Blocks left out of the window", "structure", "cause")
        self.journal_backlog = gauge("journal_backlog", "Readings in the journal that await analysis")
        self.assessments = counter("assessments", "Verdicts given", "structure")
        self.failures = counter("analysis_failures", "Times that the analysis had to restart", "structure")
        self.last_verdict = gauge("last_verdict_timestamp_seconds", "When the last was given", "structure")
        self.state = gauge("state", "1 for the structure's present state", "structure", "state")
        self.loss = gauge("loss_ratio", "Stiffness lost, NaN where it is not known", "structure", "zone")
        self.open_alerts = gauge("open_alerts", "Alerts that are open", "structure", "level")
        self.outbox = gauge("outbox_items", "Items that await delivery", "destination")
        self.delivered = counter("delivered", "Items that left the outbox", "destination")
        self.delivery_failures = counter("delivery_failures", "Attempts to be repeated", "destination")
        self.rejected_points = counter("rejected_points", "Points that InfluxDB refused for good")
        self.deleted = counter("deleted_rows", "Rows deleted for their age or for room", "table", "cause")
        self.store_bytes = gauge("store_bytes", "The part of the database that is in use")
        self.hop_seconds = Histogram(
            "spanwatch_hop_seconds", "Time to give a verdict", registry=self.registry
        )

    def show(self, structure: Structure, verdict: Assessment, recorded_s: float) -> None:
        self.last_verdict.labels(structure.name).set(recorded_s)
        for state in get_args(State):
            self.state.labels(structure.name, state).set(state == verdict.state)
        for zone in structure.watched_zones:
            known = verdict.zones.get(zone.name)
            self.loss.labels(structure.name, zone.name).set(known.loss if known else float("nan"))

    def trouble(self, counter: Counter, labels: tuple[str, ...], message: str, count: int = 1) -> None:
        """Count it, and log it unless the same was logged within the last minute."""
        (counter.labels(*labels) if labels else counter).inc(count)
        key, now = (str(counter), *labels), time.monotonic()
        if key not in self._warned or now - self._warned[key] > QUIET_S:
            self._warned[key] = now
            log.warning("%s", message)
