"""What every analysis offers the monitor."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from spanwatch.config import Structure
from spanwatch.finding import Cause, Finding
from spanwatch.modal.results import Fault
from spanwatch.samples import NS, Hop, Scalar
from spanwatch.wording import duration

BLIND_S = 2 * 3600  # as long as a deck may go without a verdict by default


@dataclass
class Report:
    results: Mapping[str, Struct]  # by sensor or cable
    findings: list[Finding] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # by sensor or cable, why a change could go unseen

    @property
    def doubt(self) -> str | None:
        return next(iter(self.doubts.values()), None)

    def tell(self, fault: Fault) -> None:
        """Of a fault that needs a technician."""
        cause = Cause.SENSOR_DEAD if fault.kind == "dead" else Cause.SENSOR_FAULT
        self.findings.append(
            Finding(cause, fault.sensor, "warning", f"sensor {fault.sensor}: {fault.detail}")
        )
        self.faults.append(fault)


@dataclass
class Blindness:
    """Tells of a lasting doubt on a structure whose verdict no modes give."""

    since_ns: int | None = None

    def review(self, report: Report, structure: Structure, has_baseline: bool, time_ns: int) -> None:
        """A sensor or cable that has a finding of its own is told of already."""
        told = {finding.subject for finding in report.findings}
        untold = [doubt for name, doubt in report.doubts.items() if name not in told]
        if not (untold and has_baseline) or structure.deck_ids:
            self.since_ns = None
        elif self.since_ns is None:
            self.since_ns = time_ns
        elif (blind_s := (time_ns - self.since_ns) / NS) > max(BLIND_S, structure.silence_s):
            summary = f"no verdict for {duration(blind_s)}: {untold[0]}"
            report.findings.append(Finding(Cause.NO_VERDICT, "verdict", "warning", summary))


class Analysis(ABC):
    """It takes hops, slow readings or both. What it carries over a restart, it changes in place."""

    key: str  # the field of `Assessment` that takes its results

    def push(self, hop: Hop) -> bool:
        """Returns whether someone must be told at once."""
        return False

    def refill(self, hop: Hop, last: int) -> None:  # noqa: B027
        """Take again a hop that was analysed before a restart, on the way to hop `last`."""

    def add(self, reading: Scalar) -> None:  # noqa: B027
        """After a restart some readings come a second time."""

    def finish(self, time_ns: int) -> None:  # noqa: B027
        """A finite stream has ended, and its last report follows."""

    @abstractmethod
    def report(self, time_ns: int) -> Report: ...
