"""A structure's present state, for the page and the terminal alike."""

from dataclasses import dataclass
from typing import NamedTuple

from spanwatch.alerts.alert import Alert
from spanwatch.config import Structure
from spanwatch.config.structure import SILENCE_S
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import NS
from spanwatch.store.store import Store
from spanwatch.wording import duration

LONGEST_PACKET_S = 60.0


class Badge(NamedTuple):
    text: str
    tone: str = ""  # the state whose colour it has

    @staticmethod
    def of(verdict: Assessment | None, was_damaged: bool, is_silent: bool, is_stale: bool) -> Badge:
        """Damage stays red until a verdict finds the structure healthy, and an old verdict is never green."""
        if was_damaged or (verdict and verdict.state == "damaged"):
            since = ", no data" if is_silent else ", stale" if is_stale else ", last known" * was_damaged
            return Badge(f"damaged{since}", "damaged")
        if is_silent:
            return Badge("no data", "inconclusive")
        if verdict is None:
            return Badge("no verdict")
        return Badge(f"stale, was {verdict.state}") if is_stale else Badge(verdict.state, verdict.state)


@dataclass(frozen=True)
class Status:
    structure: Structure
    assessment: Assessment | None
    age_s: float | None  # of the verdict, by this machine's clock
    receiving: bool
    open_alerts: list[Alert]  # the gravest first
    last_sample_ns: int | None
    is_silent: bool  # whether its samples have stopped
    last_damaged: Assessment | None  # where the present verdict is `inconclusive`

    @property
    def stale(self) -> bool:
        return is_stale(self.structure, self.assessment, self.age_s or 0)

    @property
    def badge(self) -> Badge:
        return Badge.of(self.assessment, self.last_damaged is not None, self.is_silent, self.stale)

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


def is_stale(structure: Structure, verdict: Assessment | None, age_s: float) -> bool:
    """A silence is told again only every few minutes."""
    return verdict is not None and age_s > longest_pause_s(structure) + SILENCE_S * verdict.is_silent


def last_known_damage(store: Store, name: str, verdict: Assessment | None, to_ns: int) -> Assessment | None:
    """The `damaged` verdict that still stands at a time whose own `verdict` decides nothing."""
    is_decided = verdict and verdict.state != "inconclusive"
    return None if is_decided else store.results(name, 0, to_ns).last_damaged()


def status_of(structure: Structure, store: Store, now_s: float, connected: bool = True) -> Status:
    name, latest = structure.name, store.latest(structure.name)
    verdict, age_s = (latest.assessment, now_s - latest.recorded_s) if latest else (None, None)
    is_overdue = is_stale(structure, verdict, age_s or 0)
    if latest and not structure.simulated:  # a fresh verdict on a backlog says nothing of the present
        age_s = now_s - min(latest.recorded_s, latest.assessment.time_ns / NS)
    alerts = store.alerts.open(name)
    alerts.sort(key=lambda alert: (alert.finding.level != "critical", alert.clears_itself))
    is_silent, last_sample_ns = not connected or bool(verdict and verdict.is_silent), None
    if verdict and structure.accelerometers and (is_silent or is_overdue):
        last_sample_ns = store.journal.end_ns(name)
        # If samples have come since the verdict, it is the analysis that is behind.
        is_silent |= 0 < (last_sample_ns or 0) <= verdict.time_ns + longest_pause_s(structure) * NS
    damaged = last_known_damage(store, name, verdict, verdict.time_ns) if verdict else None
    receiving = store.journal.has_readings(name)
    return Status(structure, verdict, age_s, receiving, alerts, last_sample_ns, is_silent, damaged)
