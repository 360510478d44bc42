"""A structure's present state, for the page and the terminal alike."""

from dataclasses import dataclass

from spanwatch.config import Structure
from spanwatch.monitor.alerts import Alert
from spanwatch.monitor.assessment import Assessment
from spanwatch.report.wording import duration
from spanwatch.store.store import Store

LONGEST_PACKET_S = 60.0


@dataclass(frozen=True)
class Status:
    structure: Structure
    assessment: Assessment | None
    age_s: float | None  # since the verdict was given, by this machine's clock
    receiving: bool
    alerts: list[Alert]  # oldest first

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.closed_ns is None]

    @property
    def stale(self) -> bool:
        allowed_s = 2 * self.structure.hop_s + self.structure.lateness_s + LONGEST_PACKET_S
        return self.age_s is not None and self.age_s > allowed_s

    @property
    def waiting_for(self) -> str:
        """Why there is no verdict yet."""
        if self.receiving:
            return f"The first window is filling; it takes {duration(self.structure.window_s)} of samples."
        return "No samples have arrived."


def status_of(structure: Structure, store: Store, now_s: float) -> Status:
    latest = store.latest(structure.name)
    assessment, age_s = (latest.assessment, now_s - latest.recorded_s) if latest else (None, None)
    receiving = store.journal.has_readings(structure.name)
    return Status(structure, assessment, age_s, receiving, store.alerts(structure.name))
