"""Feeds one structure's monitor from the journal, in time order, as far as the samples have all arrived.

So a verdict depends on the samples and not on how they came. When some come for a time that has passed, the
monitor goes back to a checkpoint and assesses that time again. A restart and a new baseline do the same.
"""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from spanwatch.alerts.alert import Notice
from spanwatch.analyses.baseline import SlowBaseline
from spanwatch.analyses.slow import LATEST_S as LATEST_SLOW_S
from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.running import MEMORY_WINDOWS
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import Monitor, refill_s
from spanwatch.monitor.state import MonitorState
from spanwatch.samples import DAY_S, LONGEST_BLOCK_S, NS, Reading
from spanwatch.store.checkpoints import Checkpoints
from spanwatch.store.pieces import Entry
from spanwatch.store.store import Latest, Store
from spanwatch.streams.rewind import Rewind
from spanwatch.streams.watermarks import Watermarks
from spanwatch.wording import clock_time

log = logging.getLogger(__name__)

BATCH = 500  # readings in one turn, so that a long replay holds up no other structure
LATEST_NS = 7 * DAY_S * NS  # a block that is any later is counted and left out, as stamped by a wrong clock
UNTIMED_NS = 3650 * DAY_S * NS  # recordings without timestamps count from 1970
LEAST_PAUSE_S, PAUSE_SHARE = 300.0, 0.25  # of a period, which is assessed again no more often than that
CLOSING_HOPS = 2  # that are taken to be empty once the sensors stop, so that their last samples are assessed


@dataclass
class _Late:
    """Samples that have come for a time which has passed."""

    from_ns: int
    first_id: int
    first_s: float  # when the first and the last arrived
    last_s: float


class Pipeline:
    def __init__(self, structure: Structure, store: Store) -> None:
        self._structure, self._store = structure, store
        self._checkpoints = Checkpoints(store.db, structure.name)
        self._renewal_ns = round(structure.renewal_s * NS)
        self._closing_ns = CLOSING_HOPS * round(structure.hop_s * NS)
        self._watermarks, self._rewind = Watermarks(structure), Rewind(structure)
        self._baseline: Baseline | None = None
        self._model: Model | None = None
        self._slow_baseline: SlowBaseline | None = None
        self._slow_ns = 0  # the time of the newest reading of a slow channel
        self._started_s = store.clock()
        self._had_samples = bool(structure.slow_sensors and store.journal.end_ns(structure.name))
        self._dropped: Counter[str] = Counter()
        self._position = 0  # the last entry of the journal that has been observed
        self._settled_id: int | None = None  # during a revision, the last entry that owes nothing to it
        self._late: _Late | None = None
        self._fed_ns = 0  # the monitor has had every reading that starts before this
        self._given_ns = 0  # where it had got to before it went back
        self._revised_from_ns: float = math.inf  # up to there, only verdicts from here on are given again
        self._moved_s: float | None = None  # when the last samples arrived that moved the horizon
        self._silent_ns = 0  # for how long the stream had been silent when the daemon started
        self.empty()

    @property
    def is_behind(self) -> bool:
        """Whether `work` has more to do at once."""
        return self._is_behind

    @property
    def latest_ns(self) -> int | None:
        """Where the last usable samples end that the monitor has had."""
        return self._monitor.latest_ns

    def now_ns(self, now_s: float) -> int | None:
        """The stream's own time, which in a replay is far from this machine's. None before any samples."""
        if self._moved_s is None:
            return None
        return self._watermarks.horizon_ns + self._silent_ns + round((now_s - self._moved_s) * NS)

    def take_dropped(self) -> Counter[str]:
        """How many blocks were left out since the last call, by cause."""
        dropped, self._dropped = self._dropped, Counter()
        return dropped

    def empty(self, state: MonitorState | None = None) -> None:
        """Go on with a new monitor."""
        self._monitor = Monitor(
            self._structure, self._baseline, self._model, state, self._slow_baseline, early=True
        )
        self._unsaved: list[MonitorState] = []
        self._stragglers: list[Reading] = []  # to be fed next, though they start before `_fed_ns`
        self._saved_ns, self._is_behind, self._has_caught_up = 0, False, False

    def commission(
        self, baseline: Baseline | None, model: Model | None, slow: SlowBaseline | None = None
    ) -> None:
        """Go on with another baseline or model."""
        self._baseline, self._model, self._slow_baseline = baseline, model, slow
        self._go_back(min(self._fed_ns, self._revised_from_ns))

    def resume(self, latest: Latest) -> None:
        """Go back to the last run's last verdict.

        The time since then counts as silence, or restarts could put off its alert for ever. It is cut short,
        so that queued samples have `lateness_s` to arrive and a wrong date can do no harm.
        """
        if latest.stream_ns:
            self._position, self._moved_s = latest.journal_id, self._store.clock()
            since_s = min(max(self._store.wall_clock() - latest.recorded_s, 0), self._structure.silence_s)
            self._silent_ns = max(latest.assessment.time_ns - latest.stream_ns, 0) + round(since_s * NS)
            self._fed_ns = self._watermarks.horizon_ns = latest.stream_ns
            self._go_back(latest.stream_ns)

    def unsettled(self, last_id: int) -> Iterator[Entry]:
        """The entries that an earlier run may not have finished with, which are to be observed again."""
        from_ns = self._given_ns - LONGEST_BLOCK_S * NS
        return self._store.journal.arrived(self._structure.name, from_ns, self._position or last_id, last_id)

    def observe(self, entry: Entry) -> None:
        """Learn of an entry of the journal, in order of arrival."""
        reading, is_fresh = entry.reading, entry.id > self._position
        self._position, passed_ns = max(entry.id, self._position), max(self._fed_ns, self._given_ns)
        if reading.quantity != "acceleration":
            self._observe_slow(entry, is_fresh)
            return
        overlaps = self._watermarks.has_arrived(reading.sensor, reading.start_ns, passed_ns)
        is_new = self._watermarks.observe(reading, entry.received_s)
        if not is_fresh or reading.start_ns >= passed_ns:
            self._rewind.forget(reading.sensor)
        elif is_new and overlaps:  # its stamp is a little early, and it holds nothing that was missed
            self._stragglers += [reading] * (reading.start_ns < self._fed_ns)
        elif start := self._rewind.start(reading, entry.received_s, entry.id, self._watermarks.horizon_ns):
            self._follow_clocks_back(*start)
        elif not is_new or reading.start_ns < passed_ns - LATEST_NS:
            self._dropped["late" if is_new else "duplicate"] += 1
        else:
            self._note_late(entry)

    def work(self, now_s: float) -> list[Assessment]:
        """Take a turn at what is due. Every entry that had arrived by `now_s` must have been observed."""
        before_ns = self._watermarks.horizon_ns
        if self._watermarks.advance(now_s) > before_ns:
            self._moved_s, self._silent_ns = min(self._watermarks.heard_s, now_s), 0
        slow_ns, horizon_ns = self._slow_horizon_ns(now_s), self._watermarks.horizon_ns
        if self._late and self._is_due(self._late, now_s):
            self._revise(self._late)
        if self._moved_s is None:
            return []
        # The monitor is fed once a hop, and again while a hop waits for the samples just beyond its end.
        waits = (self._monitor.due_ns or math.inf) <= self._fed_ns < horizon_ns
        if self._is_behind or waits or self._structure.hop_edge_ns(horizon_ns) > self._fed_ns:
            verdicts = self._feed(horizon_ns)
        elif self._watermarks.is_drained(now_s) and (self._monitor.due_ns or self._fed_ns < horizon_ns):
            verdicts = self._feed(max(horizon_ns, self._fed_ns) + self._closing_ns)
        elif slow_ns > self._fed_ns:
            verdicts = self._feed(slow_ns)
        else:
            verdicts = []
        if not self._is_behind:
            self._settled_id, self._revised_from_ns = None, math.inf
            # The time for which samples wait for another sensor's is no silence, and has its own limit.
            verdicts += self._monitor.tick(
                horizon_ns if self._watermarks.is_waiting else self.now_ns(now_s) or 0
            )
        return verdicts

    def record(self, verdicts: Sequence[Assessment]) -> list[Notice]:
        """Store verdicts, and the checkpoints that came with them. Call `recorded` once that is committed."""
        owing = [self._position, self._settled_id, self._late.first_id - 1 if self._late else None]
        settled_id = min(each for each in owing if each is not None)
        with self._store.transaction():
            for state in self._unsaved:
                self._checkpoints.save(state)
            stream_ns = max(self._fed_ns, self._given_ns) or None
            return self._store.record(self._structure, verdicts, settled_id, stream_ns)

    def recorded(self) -> None:
        self._unsaved = []

    def checkpoint(self) -> None:
        """Spares the next start some of its replay."""
        if self._saved_ns and not self._is_behind and (state := self._monitor.state()):
            self._checkpoints.save(state)

    def _observe_slow(self, entry: Entry, is_fresh: bool) -> None:
        """A thermometer is always a little behind. A slow channel's reading is judged in its own weather."""
        reading, late_ns = entry.reading, self._fed_ns - entry.reading.time_ns
        is_channel = reading.quantity != "temperature"
        is_future = (
            reading.time_ns > (self._store.wall_clock() + LATEST_SLOW_S) * NS
            and not self._structure.simulated
        )
        if is_channel and not is_future:
            self._slow_ns = max(self._slow_ns, reading.time_ns)
        if not is_fresh or late_ns <= 0:
            return
        if not is_channel or late_ns < LATEST_SLOW_S * NS:
            self._stragglers.append(reading)
        elif late_ns > LATEST_NS:
            self._dropped["late"] += 1
        else:
            self._note_late(entry)

    def _note_late(self, entry: Entry) -> None:
        time_ns = entry.reading.time_ns
        late = self._late = self._late or _Late(time_ns, entry.id, entry.received_s, 0)
        late.from_ns, late.last_s = min(late.from_ns, time_ns), entry.received_s

    def _slow_horizon_ns(self, now_s: float) -> int:
        """How far the slow channels may go on alone, while no accelerometer sends, as after a flood.

        Where none has ever sent, their readings keep the stream's time themselves.
        """
        structure, marks = self._structure, self._watermarks
        if self._slow_ns < self._fed_ns or not self._slow_ns or marks.is_waiting:
            return 0
        if self._had_samples or marks.heard_s > -math.inf:
            is_silent = now_s - max(marks.heard_s, self._started_s) > structure.silence_s
            return min(self._slow_ns + 1, self.now_ns(now_s) or 0) * is_silent
        if structure.accelerometers and now_s - self._started_s < structure.silence_s:
            return 0
        marks.horizon_ns, self._moved_s, self._silent_ns = self._slow_ns + 1, now_s, 0
        return 0

    def _is_due(self, late: _Late, now_s: float) -> bool:
        """Once late samples have stopped coming or have come for long, or if going back costs little."""
        ahead_ns = self._watermarks.horizon_ns - self._fed_ns
        if ahead_ns > 0 and 0 <= self._fed_ns - late.from_ns <= max(ahead_ns, self._closing_ns):
            return True
        pause_s = max(LEAST_PAUSE_S, PAUSE_SHARE * (self._fed_ns - late.from_ns) / NS)
        return now_s - late.last_s > self._structure.lateness_s or now_s - late.first_s > pause_s

    def _revise(self, late: _Late) -> None:
        log.info("%s: late samples have come, from %s on", self._structure.name, clock_time(late.from_ns))
        self._settled_id = min(
            late.first_id - 1, self._position if self._settled_id is None else self._settled_id
        )
        self._late, self._revised_from_ns = None, min(late.from_ns, self._revised_from_ns)
        self._go_back(self._revised_from_ns)

    def _follow_clocks_back(self, time_ns: int, entry_id: int) -> None:
        log.warning("%s: the clocks went back to %s", self._structure.name, clock_time(time_ns))
        self._store.journal.set_aside(self._structure.name, time_ns, entry_id)
        self._store.forget_verdicts(self._structure.name, time_ns)
        self._watermarks, self._rewind = Watermarks(self._structure, time_ns), Rewind(self._structure)
        for entry in self._store.journal.arrived(
            self._structure.name, time_ns, self._position, self._position
        ):
            if entry.reading.quantity == "acceleration":
                self._watermarks.observe(entry.reading, entry.received_s)
        self._late, self._fed_ns, self._given_ns = None, time_ns, time_ns
        self._go_back(time_ns)

    def _feed(self, horizon_ns: int) -> list[Assessment]:
        journal, name = self._store.journal, self._structure.name
        # A turn ends where the monitor had got to, so that it holds either revised verdicts or new ones.
        end_ns = self._given_ns if self._fed_ns < self._given_ns else max(horizon_ns, self._fed_ns)
        readings = journal.starting(name, self._fed_ns, end_ns, self._position, BATCH)
        if not (is_replay := self._fed_ns < self._given_ns) and not self._has_caught_up:
            self._monitor.recall(self._store.judged_ns(name, self._fed_ns))
        self._fed_ns, self._has_caught_up = end_ns, not is_replay
        if len(readings) >= BATCH:
            self._fed_ns = readings[-1].time_ns + 1
        self._is_behind = self._fed_ns < max(horizon_ns, self._given_ns)
        readings, self._stragglers = self._stragglers + readings, []
        verdicts = [verdict for reading in readings for verdict in self._saving(self._monitor.feed(reading))]
        verdicts += self._saving(self._monitor.advance(self._fed_ns))
        dropped = self._monitor.take_dropped()
        if not is_replay or self._fed_ns > self._revised_from_ns:  # better to count a block twice than never
            self._dropped += dropped
        if is_replay:
            return [replace(each, revised=True) for each in verdicts if each.time_ns > self._revised_from_ns]
        return verdicts

    def _saving(self, verdicts: list[Assessment]) -> list[Assessment]:
        if (
            verdicts
            and self._window_of(verdicts[-1].time_ns) > self._window_of(self._saved_ns)
            and (state := self._monitor.state())
        ):
            self._unsaved.append(state)
            self._saved_ns = state.time_ns
        return verdicts

    def _window_of(self, time_ns: int) -> int:
        """Windows are counted from the structure's own offset, so that a fleet saves its states in turn."""
        return (time_ns - self._structure.hop_end_ns(0)) // self._renewal_ns if time_ns else -(2**63)

    def _go_back(self, time_ns: float) -> None:
        """Make the monitor anew from a checkpoint, to be fed again from before this time."""
        time_ns, self._given_ns = round(time_ns), max(self._fed_ns, self._given_ns)
        refill_ns, state = round(refill_s(self._structure) * NS), self._checkpoints.at(time_ns)
        if state and state.fits(self._structure, self._baseline):
            from_ns, saved_ns = state.time_ns - refill_ns, state.time_ns
        else:
            from_ns, saved_ns = min(self._evidence_from_ns(time_ns), time_ns - refill_ns), 0
            earlier = self._checkpoints.at(from_ns) or state
            state = earlier and earlier.without_modes()
        self.empty(state)
        self._fed_ns, self._saved_ns = max(from_ns, 0), saved_ns
        self._is_behind = self._fed_ns < self._given_ns

    def _evidence_from_ns(self, end_ns: int) -> int:
        """A new baseline gathers its evidence from as far back as the detector remembers.

        What came before the baseline's own data may be from before a repair, and is left out.
        """
        learned_ns = int(self._baseline.history.time_ns.max()) if self._baseline else 0
        remembered_ns = end_ns - (MEMORY_WINDOWS + 1) * self._renewal_ns
        return max(learned_ns, remembered_ns) if learned_ns > UNTIMED_NS else end_ns
