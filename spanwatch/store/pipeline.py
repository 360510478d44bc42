"""One structure's monitor, kept in step with the journal, from which it can be made again."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence

from spanwatch.alerts.alert import Notice
from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.detector import MEMORY_WINDOWS
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import Monitor, refill_s
from spanwatch.monitor.state import MonitorState
from spanwatch.samples import DAY_S, NS, Reading
from spanwatch.store.checkpoints import Checkpoints
from spanwatch.store.journal import LAST, Entry
from spanwatch.store.store import Latest, Store
from spanwatch.streams.rewind import Rewind
from spanwatch.wording import clock_time

log = logging.getLogger(__name__)

STRAY_NS = DAY_S * NS  # how far behind its stream a reading may be stamped, and still be replayed
UNTIMED_NS = 3650 * DAY_S * NS  # recordings without timestamps count from 1970


class Pipeline:
    def __init__(self, structure: Structure, store: Store) -> None:
        self._structure, self._store = structure, store
        self._checkpoints = Checkpoints(store.db, structure.name)
        self._window_ns = round(structure.window_s * NS)
        self._baseline: Baseline | None = None
        self._model: Model | None = None
        self._position = 0  # the last entry of the journal that the monitor has had
        self.empty()

    @property
    def newest_ns(self) -> int | None:
        return self._monitor.newest_ns or self._resumed_ns

    def take_dropped(self) -> Counter[str]:
        return self._monitor.take_dropped()

    def empty(self, state: MonitorState | None = None) -> None:
        """Begin with a new monitor."""
        self._monitor, self._rewind = Monitor(self._structure, self._baseline, self._model, state), Rewind()
        self._unsaved: list[MonitorState] = []
        self._saved_ns = 0
        self._resumed_ns: int | None = None

    def commission(self, baseline: Baseline | None, model: Model | None) -> None:
        """Go on with another baseline or model."""
        self._baseline, self._model = baseline, model
        if (newest_ns := self.newest_ns) is None:
            self.empty()
        else:
            self._replay(newest_ns)

    def resume(self, latest: Latest) -> list[Assessment]:
        """Go back to where the last run gave its last verdict. Returns any that it had yet to give."""
        self._position = latest.journal_id
        verdicts = [] if latest.stream_ns is None else self._replay(latest.stream_ns)
        return [verdict for verdict in verdicts if verdict.time_ns > latest.assessment.time_ns]

    def missed(self, last_id: int) -> Iterator[Entry]:
        from_ns = (self.newest_ns or 0) - STRAY_NS
        return self._store.journal.arrived(self._structure.name, from_ns, LAST, self._position, last_id)

    def feed(self, entry: Entry) -> list[Assessment]:
        self._position, reading, before_ns = entry.id, entry.reading, self.newest_ns
        assessments = self._fed(reading)
        if reading.quantity == "acceleration" and before_ns is not None and (newest_ns := self.newest_ns):
            self._rewind.moved(before_ns, newest_ns)
            if self._rewind.is_due(self._structure, reading, entry.received_s, newest_ns):
                log.warning(
                    "%s: the clocks went back to %s", self._structure.name, clock_time(reading.end_ns)
                )
                self._replay(reading.end_ns)
        return assessments

    def tick(self, now_ns: int) -> list[Assessment]:
        return self._monitor.tick(now_ns)

    def record(self, verdicts: Sequence[Assessment]) -> list[Notice]:
        """Store verdicts, and the checkpoints that came with them. Call `recorded` once that is committed."""
        with self._store.transaction():
            for state in self._unsaved:
                self._checkpoints.save(state)
            return self._store.record(self._structure, verdicts, self._position, self.newest_ns)

    def recorded(self) -> None:
        self._unsaved = []

    def checkpoint(self) -> None:
        """Spares the next start some of its replay."""
        if self._saved_ns and (state := self._monitor.state()):
            self._checkpoints.save(state)

    def _fed(self, reading: Reading) -> list[Assessment]:
        assessments = self._monitor.feed(reading)
        due = assessments and assessments[-1].time_ns - self._saved_ns >= self._window_ns
        if due and (state := self._monitor.state()):
            self._unsaved.append(state)
            self._saved_ns = state.time_ns
        return assessments

    def _replay(self, end_ns: int) -> list[Assessment]:
        """Make the monitor anew as it stands at this time, from a checkpoint and the journal since."""
        refill_ns, state = round(refill_s(self._structure) * NS), self._checkpoints.at(end_ns)
        if state and state.fits(self._structure, self._baseline):
            from_ns, saved_ns = state.time_ns - refill_ns, state.time_ns
        else:
            from_ns, saved_ns = min(self._evidence_from_ns(end_ns), end_ns - refill_ns), 0
            earlier = self._checkpoints.at(from_ns) or state
            state = earlier and earlier.temperatures_only()
        self.empty(state)
        self._saved_ns, self._resumed_ns = saved_ns, end_ns
        readings = self._store.journal.between(self._structure.name, from_ns, end_ns, self._position)
        verdicts = [verdict for reading in readings for verdict in self._fed(reading)]
        self._monitor.take_dropped()  # they were counted when they came
        return verdicts

    def _evidence_from_ns(self, end_ns: int) -> int:
        """A new baseline gathers its evidence from as far back as the detector remembers.

        What came before the baseline's own data may be from before a repair, and is left out.
        """
        learned_ns = int(self._baseline.history.time_ns.max()) if self._baseline else 0
        return (
            max(learned_ns, end_ns - (MEMORY_WINDOWS + 1) * self._window_ns)
            if learned_ns > UNTIMED_NS
            else end_ns
        )
