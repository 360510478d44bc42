"""Follows each sensor's clock against the others', by its offset and its drift. Times count grid samples."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from spanwatch.samples import Array
from spanwatch.streams.delays import find_delays, frame_length

FRAMES = 4  # in one measurement, over which a drift of 100 ppm stays small against a mode's period
PATIENCE = 4  # times as many are gathered where those do not do, as on a crowded spectrum
MEMORY = 24  # measurements, which is about a quarter of an hour
STEP = 0.15  # samples: a larger error spoils the shapes of the highest modes, and is no noise
MOST_DRIFT = 2e-4  # between two crystals
UNSURE_SPAN = 0.3  # of a measurement; it keeps the drift of a few close measurements small


@dataclass
class Offsets:
    """The recent measurements of how late each sensor's samples are stamped. None while the clocks agree."""

    times: list[float] = field(default_factory=list)
    delays: list[Array] = field(default_factory=list)
    drift: Array = field(default_factory=lambda: np.zeros(1))


class Synchroniser:
    def __init__(self, fs: float, offsets: Offsets, learn_from: float = 0) -> None:
        """`offsets` already holds what was measured up to `learn_from`."""
        self._frame, self._offsets, self._learn_from = frame_length(fs), offsets, learn_from
        self._held: list[Array] = []
        self._end = 0
        self._centre: tuple[float, Array] | None = self._fitted_centre()

    @property
    def is_correcting(self) -> bool:
        return self._centre is not None

    def delays(self, times: Array | float) -> Array | None:
        """Sensors × times, or None where no correction is needed."""
        if self._centre is None:
            return None
        time, delays = self._centre
        drifted = np.outer(self._offsets.drift, times - time)
        drifted += delays[:, None]
        return drifted

    def push(self, number: int, end: int, values: Array) -> bool:
        """Take a hop that was read with `delays`. Returns whether those have just proved wrong."""
        if end - len(values) != self._end:
            self._held = []
        self._held.append(values)
        self._end, hops = end, -(-FRAMES * self._frame // len(values))
        if number % hops or 2 * len(self._held) < hops:  # fixed times outlast a restart
            return False
        patient = len(self._held) <= (PATIENCE - 0.5) * hops
        if patient and 2 * len(self._held) >= 3 * hops:
            return False
        held, earlier, self._held = np.concatenate(self._held), self._held, []
        if held.shape[1] < 2 or end < self._learn_from + 0.5:
            return False
        time = end - len(held) / 2
        errors, evident, complete = find_delays(held, self._frame, only_if_evident=self._centre is None)
        if patient and not complete:
            self._held = earlier
            return False
        if (used := self.delays(time)) is None and not evident:
            return False
        wrong = bool(np.ptp(errors) > 2 * STEP)
        if wrong and not evident:
            return False
        self._add(time, errors + (0 if used is None else used[:, 0]), wrong)
        return wrong

    def _add(self, time: float, delays: Array, wrong: bool) -> None:
        offsets = self._offsets
        kept = MEMORY - 1
        if wrong and offsets.times:  # either the drift was not known yet, or a clock has stepped
            could_drift = np.ptp(delays - offsets.delays[-1]) < MOST_DRIFT * (time - offsets.times[-1])
            kept = int(could_drift)
        first = max(len(offsets.times) - kept, 0)
        offsets.times = [*offsets.times[first:], time]
        offsets.delays = [*offsets.delays[first:], delays]
        times, measured = np.array(offsets.times) - np.mean(offsets.times), np.array(offsets.delays)
        prior = (UNSURE_SPAN * FRAMES * self._frame) ** 2  # which holds the drift near what it was
        offsets.drift = (times @ (measured - measured.mean(axis=0)) + prior * offsets.drift) / (
            times @ times + prior
        )
        self._centre = self._fitted_centre()

    def _fitted_centre(self) -> tuple[float, Array] | None:
        offsets = self._offsets
        return (float(np.mean(offsets.times)), np.mean(offsets.delays, axis=0)) if offsets.times else None


class ClockCheck:
    """A clock that steps looks like damage until the synchroniser next measures. This tells at once."""

    def __init__(self, fs: float, hop_samples: int) -> None:
        self._frame = frame_length(fs)
        self._recent: deque[Array] = deque(maxlen=-(-FRAMES * self._frame // hop_samples))

    def push(self, values: Array) -> None:
        self._recent.append(values)

    def fails(self) -> bool:
        """Whether the newest samples were aligned by clocks that are evidently wrong."""
        values = np.concatenate(self._recent)[-FRAMES * self._frame :]
        if len(values) < 2 * self._frame or values.shape[1] < 2:
            return False
        errors, evident, _ = find_delays(values, self._frame, only_if_evident=True)
        return evident and bool(np.ptp(errors) > 2 * STEP)
