"""How long readings wait for their commit. Each commit wears the disk, however little it holds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from spanwatch.config import Structure
from spanwatch.samples import NS, Block, Reading
from spanwatch.store.pieces import MOST_READINGS
from spanwatch.streams.timeline import LOBES

LONGEST_S = 6.0  # a little over the default hop
LATENESS_SHARE = 0.25  # of `lateness_s`, beyond which no reading is held, lest its sensor seem late
MOST_SAMPLES = 2**21  # that one structure holds
EXACT_NS = 1000  # timestamps in JSON are cut to this

IN_FLIGHT = 40_000  # unacknowledged messages that the broker may send: a hop's of 8,000 sensors
# A broker may allow fewer without saying so: Mosquitto 20 under MQTT 3.1.1, EMQX 32 and AWS IoT 100.
SMALL_WINDOWS = range(10, 129)
QUIET_S = 2.5  # without any message, after which nothing is gained by waiting
LULL_S = 0.01  # the same, where the broker is thought to await acknowledgements
SAFE_QUEUE = 250  # messages that may wait at a broker meanwhile; by default it drops those beyond 1,000
TRUSTED_S = 600.0  # after which a window that has been found is put to the test again


@dataclass
class _Batch:
    """One structure's readings."""

    first_message: int
    due_s: float
    lacking: set[str]  # the accelerometers that have yet to reach the hop's end
    hop_end_ns: int | None = None
    samples: int = 0
    readings: list[Reading] = field(default_factory=list)


class Holding:
    """Keeps each structure's readings until they complete a hop, since no verdict can use them before."""

    def __init__(self, structures: Iterable[Structure]) -> None:
        self._structures = {structure.name: structure for structure in structures}
        self._batches: dict[str, _Batch] = {}  # the oldest first

    @property
    def first_message(self) -> int | None:
        """The number of the oldest message that has a reading here."""
        return next((batch.first_message for batch in self._batches.values()), None)

    def add(self, name: str, reading: Reading, message: int, now_s: float) -> None:
        structure = self._structures[name]
        if (batch := self._batches.get(name)) is None:
            due_s = now_s + min(LONGEST_S, LATENESS_SHARE * structure.lateness_s)
            batch = self._batches[name] = _Batch(message, due_s, set(structure.accelerometer_ids))
        batch.readings.append(reading)
        if reading.quantity == "acceleration":
            batch.samples += len(reading.values)
            batch.hop_end_ns = batch.hop_end_ns or structure.hop_end_ns(
                structure.last_hop(reading.start_ns) + 1
            )
            if _reaches(reading, batch.hop_end_ns, structure.sample_rate_hz):
                batch.lacking.discard(reading.sensor)
        if not batch.lacking or batch.samples >= MOST_SAMPLES or len(batch.readings) >= MOST_READINGS:
            batch.due_s = now_s

    def take(self, now_s: float) -> list[tuple[str, Reading]]:
        """Those that are due by then, each with its structure's name."""
        due = [name for name, batch in self._batches.items() if batch.due_s <= now_s]
        return [(name, reading) for name in due for reading in self._batches.pop(name).readings]


def _reaches(block: Block, end_ns: int, fs: float) -> bool:
    """Samples that are not on the structure's grid are resampled, which takes some beyond the hop's end."""
    beyond_ns = block.end_ns - end_ns
    return beyond_ns > LOBES * NS / fs or (abs(beyond_ns) <= EXACT_NS and block.fs == fs)


class BrokerWindow:
    """Tells a broker that has nothing to send from one that sends no more until it has acknowledgements."""

    def __init__(self, sensors: int) -> None:
        self._test_s = min(QUIET_S, SAFE_QUEUE / max(sensors, 1))  # each may send a message a second
        self._most = 0  # that it has let go unacknowledged
        self._size, self._trusted_until_s = 0, -math.inf

    def patience_s(self, unacknowledged: int, now_s: float) -> float:
        """For how long no message must come, for all that is held to be stored and acknowledged."""
        self._most = max(self._most, unacknowledged)
        if unacknowledged < max(self._most, SMALL_WINDOWS.start):
            return QUIET_S
        if unacknowledged >= IN_FLIGHT or (unacknowledged == self._size and now_s < self._trusted_until_s):
            return LULL_S
        return self._test_s if unacknowledged in SMALL_WINDOWS else QUIET_S

    def stalled(self, unacknowledged: int, now_s: float) -> None:
        """That patience has run out."""
        if unacknowledged == self._most and (unacknowledged != self._size or now_s >= self._trusted_until_s):
            self._size, self._trusted_until_s = unacknowledged, now_s + TRUSTED_S
