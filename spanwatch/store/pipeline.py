"""One structure's monitor, kept in step with the journal, from which it can be made again."""

import logging
import math
from collections.abc import Iterator

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.models.model import Model
from spanwatch.monitor import checkpoint
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import Monitor
from spanwatch.samples import DAY_S, LONGEST_BLOCK_S, NS
from spanwatch.store.journal import Entry
from spanwatch.store.store import Latest, Store
from spanwatch.streams.rewind import Rewind
from spanwatch.wording import clock_time

log = logging.getLogger(__name__)

STRAY_NS = DAY_S * NS  # how far behind its stream a reading may be stamped, and still be replayed


class Pipeline:
    def __init__(self, structure: Structure, store: Store) -> None:
        self._structure, self._store = structure, store
        self.baseline: Baseline | None = None
        self._model: Model | None = None
        self.position = 0  # the last entry of the journal that the monitor has had
        self.empty()

    @property
    def newest_ns(self) -> int | None:
        return self.monitor.aligner.newest_ns

    def empty(self) -> None:
        self.monitor, self._rewind = Monitor(self._structure, self.baseline, self._model), Rewind()
        self._saved_ns: int | None = None  # the stream's time at a checkpoint that a replay can go on from

    def commission(self, baseline: Baseline | None, model: Model | None) -> None:
        earlier, self.baseline, self._model, self._saved_ns = self.baseline, baseline, model, None
        if earlier and (baseline and baseline.fingerprint) != earlier.fingerprint and self.newest_ns:
            self._refill(self.newest_ns)
        else:
            self.monitor.commission(baseline, model)

    def decommission(self) -> None:
        self.baseline = self._model = None
        self.empty()

    def feed(self, entry: Entry) -> list[Assessment]:
        self.position, reading, before_ns = entry.id, entry.reading, self.newest_ns
        assessments = self.monitor.feed(reading)
        if reading.quantity == "acceleration" and before_ns is not None and (newest_ns := self.newest_ns):
            self._rewind.moved(before_ns, newest_ns)
            if self._rewind.is_due(self._structure, reading, entry.received_s, newest_ns):
                log.warning(
                    "%s: the clocks went back to %s", self._structure.name, clock_time(reading.end_ns)
                )
                self._refill(reading.end_ns)
        return assessments

    def tick(self, now_ns: int) -> list[Assessment]:
        pending = self.monitor.aligner.has_samples
        assessments = self.monitor.tick(now_ns)
        if pending != self.monitor.aligner.has_samples:  # ticks are not in the journal
            self._saved_ns = None
        return assessments

    def resume(self, latest: Latest | None) -> None:
        """Go back to the checkpoint, or without one that fits, refill the window of the last verdict."""
        try:
            if saved := self._store.checkpoint(self._structure.name, self._signature()):
                self.monitor, self._rewind = checkpoint.restore(saved.state, (self.monitor, self._rewind))
                self.position, self._saved_ns = saved.journal_id, self.newest_ns
                return
        except Exception:
            log.exception("%s: the checkpoint is unusable", self._structure.name)
        if latest and latest.stream_ns is not None:
            log.info("%s: refilling the window from the journal", self._structure.name)
            self.position = latest.journal_id
            self._refill(latest.stream_ns)

    def missed(self, last_id: int) -> Iterator[Entry]:
        from_ns = (self.newest_ns or 0) - STRAY_NS
        return self._store.journal.arrived(self._structure.name, from_ns, 2**63 - 1, self.position, last_id)

    def checkpoint_age(self) -> float:
        """In windows. At 1 another is due."""
        if self.newest_ns is None:
            return 0
        window_ns = self._structure.window_s * NS
        return math.inf if self._saved_ns is None else (self.newest_ns - self._saved_ns) / window_ns

    def checkpoint(self) -> None:
        try:
            state = checkpoint.save((self.monitor, self._rewind))
        except Exception:
            log.exception("%s: no checkpoint can be taken", self._structure.name)
        else:
            self._store.save_checkpoint(self._structure.name, self._signature(), self.position, state)
        self._saved_ns = self.newest_ns

    def _signature(self) -> str:
        return checkpoint.signature(
            self._structure, self.baseline and self.baseline.fingerprint, self._model is not None
        )

    def _refill(self, end_ns: int) -> None:
        """Start again with the window that ends at this time. Its verdicts are not given a second time."""
        structure = self._structure
        from_ns = end_ns - round((structure.window_s + structure.lateness_s + LONGEST_BLOCK_S) * NS)
        self.empty()
        for entry in self._store.journal.arrived(structure.name, from_ns, end_ns, 0, self.position):
            self.monitor.feed(entry.reading)
