"""A structure's present state, for the page and the terminal alike."""

from dataclasses import dataclass

from spanwatch.alerts.alert import Alert
from spanwatch.config import Structure
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import NS
from spanwatch.store.store import Store
from spanwatch.wording import duration

LONGEST_PACKET_S = 60.0


@dataclass(frozen=True)
class Status:
    structure: Structure
    assessment: Assessment | None
    age_s: float | None  # of the verdict, by this machine's clock
    receiving: bool
    open_alerts: list[Alert]  # the gravest first

    @property
    def stale(self) -> bool:
        return self.age_s is not None and self.age_s > longest_pause_s(self.structure)

    @property
    def waiting_for(self) -> str:
        """Why there is no verdict yet."""
        if self.receiving and self.structure.report_every_s:
            return "The first burst is arriving."
        if self.receiving:
            return f"The first window is filling; it takes {duration(self.structure.window_s)} of samples."
        return "No samples have arrived."


def longest_pause_s(structure: Structure) -> float:
    """Between two verdicts, while all is well."""
    return 2 * structure.step_s + structure.lateness_s + LONGEST_PACKET_S


def status_of(structure: Structure, store: Store, now_s: float) -> Status:
    latest = store.latest(structure.name)
    assessment, age_s = (latest.assessment, now_s - latest.recorded_s) if latest else (None, None)
    if latest and not structure.simulated:  # a fresh verdict on a backlog says nothing of the present
        age_s = now_s - min(latest.recorded_s, latest.assessment.time_ns / NS)
    receiving = store.journal.has_readings(structure.name)
    alerts = store.alerts.open(structure.name)
    alerts.sort(key=lambda alert: (alert.finding.level != "critical", alert.clears_itself))
    return Status(structure, assessment, age_s, receiving, alerts)
