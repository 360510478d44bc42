"""Known modes, followed hop by hop through a sliding window by NExT-ERA."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanwatch.modal import bands, screening
from spanwatch.modal.following import Follower, Found, Setup, Tracks
from spanwatch.modal.realisation import Estimates, Method
from spanwatch.modal.results import Fault, Mode
from spanwatch.modal.shapes import describe
from spanwatch.modal.sliding import SlidingBand
from spanwatch.samples import Array

OUTAGE = 1 / 16  # of a window: a sensor that spoils the hops for this long is left out, and the rest go on
MODEL_LIFE = 1 / 32  # of a window, in which its modes move by a quarter of their standard deviation
OFFSET_HOPS = 50  # over which a sensor's offset is averaged: far longer than any mode's period


@dataclass(frozen=True)
class WindowModes:
    """The modes in one window."""

    tracks: Array  # which of the setup's modes were found
    modes: Estimates  # those modes, in the sensors' own units
    sensors: Array  # whether each sensor counts
    seconds: float
    is_update: bool = False  # whether all were only moved on, by less than their errors

    def described(self) -> dict[int, Mode]:
        """The modes by their identities, counted from 1."""
        return dict(zip((self.tracks + 1).tolist(), describe(self.modes.scaled(self.sensors)), strict=True))


class Window:
    def __init__(self, setup: Setup, fs: float, hop_s: float, hops: int, method: Method = "ssi") -> None:
        self.setup, self._fs, self._follower = setup, fs, Follower(setup, fs, method)
        self._empty(hop_s, hops)

    def _empty(self, hop_s: float, hops: int) -> None:
        setup, fs = self.setup, self._fs
        self._hop_s, self._length, self._bands = hop_s, hops, []
        levels, rows = setup.sizes(fs).T
        for level in np.unique(levels).tolist():
            here = levels == level
            band = bands.following_band(
                level, fs, len(setup.mix), setup.frequency_hz[here].min(), setup.order
            )
            band = replace(band, rows=max(band.rows, int(rows[here].max())))
            self._bands.append(SlidingBand(band, setup.mix, hops))
        self._known = np.isfinite(setup.shapes).all(axis=0)
        sensors = len(setup.scale)
        self._sums = np.zeros((OFFSET_HOPS, 2, sensors))  # a ring of each hop's sum and count
        self._patience, self._model_hops = int(OUTAGE * hops), int(MODEL_LIFE * hops)
        # Spoiled hops in a row. A sensor is out until it first works.
        self._spoiled = np.full(sensors, self._patience)
        # By hop, in a ring:
        self.filled = np.zeros(hops, bool)
        self._out = np.zeros((hops, sensors), bool)
        self._counts = np.zeros((hops, sensors, len(screening.TROUBLES)), int)
        self._level = np.zeros((hops, sensors), np.float32)
        self._hop_samples = round(fs * hop_s)
        self.first = self.last = -1
        self._identified: tuple[WindowModes | None] | None = None  # the whole window's, until it moves

    @property
    def seconds(self) -> float:
        """How much data the window holds."""
        return float(np.count_nonzero(self.filled) * self._hop_s)

    @property
    def cut_at(self) -> int:
        """The first hop, if earlier ones were dropped before their time; else -1."""
        return self.first if self.first > self.last - self._length + 1 else -1

    @property
    def stale(self) -> bool:
        """Whether hops still come, but nothing usable has been in them for a while."""
        if self.filled[self.last % self._length]:
            return False
        recent = np.arange(self.last - self._patience, self.last + 1) % self._length
        return not self.filled[recent].any()

    @property
    def group_hops(self) -> int:
        return self._bands[0].group_hops

    def push(self, hop: int, samples: Array) -> Array:
        """Add hop number `hop`, samples × sensors. Returns each sensor's peak, in multiples of its scale."""
        if hop != self.last + 1:
            for band in self._bands:
                band.interrupt()
            self._sums[:] = 0
        self.drop_before(hop - self._length + 1)
        if self.last < self.first or self.last < 0:
            self.first = hop
        self.last, slot = hop, hop % self._length

        screened = screening.screen(self._centred(hop, samples))
        spoiled = screened.spoiled_share() > 0.3
        self._spoiled = (self._spoiled + 1) * spoiled
        out = ~self._known | (self._spoiled > self._patience)
        values = screened.values
        # A sensor that is out only for its gaps may come back with a blow, in less than a hop.
        faulty = ~self._known | out & screened.counts[:, 1:3].any(axis=1)
        peaks: Array = np.abs(values).max(axis=1) * ~faulty
        values[out] = 0
        unusable = screened.unusable_in(~out)
        for band in self._bands:
            band.push(hop, values, unusable)
        self.filled[slot] = not out.all() and 2 * np.count_nonzero(unusable) < len(samples)
        self._out[slot], self._counts[slot] = out & (self.filled[slot] | ~self._known), screened.counts
        logs = 0.5 * np.log(
            np.maximum(np.vecdot(values, values) - values.sum(axis=1) ** 2 / len(samples), 1e-30)
        )
        self._level[slot] = logs - np.sort(logs)[len(logs) // 2]
        return peaks

    def refill(self, hop: int, samples: Array, last: int) -> None:
        """Push a hop again, on the way to hop `last`, and find again the model that was then held."""
        self.push(hop, samples)
        if self._model_hops > 1 and hop // self._model_hops == last // self._model_hops:
            self.identify()

    def drop_before(self, hop: int) -> None:
        for old in range(max(self.first, 0), min(hop, self.last + 1)):
            slot = old % self._length
            self.filled[slot] = self._out[slot] = self._counts[slot] = 0
            for band in self._bands:
                band.forget(old)
        self.first, self._identified = max(self.first, hop), None

    def rewire(self, wiring: Array) -> bool:
        """Recognise the modes through `wiring`, channels × sensors. Returns whether that is new."""
        if np.abs(wiring - self._follower.wiring).max() < 0.2:
            return False
        self._follower.rewire(wiring)
        self._identified = None
        return True

    def identify(self, first: int | None = None) -> WindowModes | None:
        """The known modes in the whole window, or from the group of hop `first` on; None if none is found."""
        if first is not None:
            return self._identify(first)
        if self._identified is None:
            self._identified = (self._identify(self.first),)
        return self._identified[0]

    def follow(self, observed: WindowModes) -> None:
        """From now on, seek the modes nearer to where the whole window has just shown them."""
        if observed.sensors.all():
            self._follower.follow(observed.tracks, observed.modes)

    @property
    def tracks(self) -> Tracks:
        """All that a window which is filled again with the same hops would not know."""
        return self._follower.tracks

    def resume(self, tracks: Tracks) -> None:
        self._follower.resume(tracks)
        self._identified = None

    def _identify(self, first: int) -> WindowModes | None:
        # Hops that have left the window are cleared, so the whole ring can stand for the whole window.
        slots = slice(None) if first == self.first else np.arange(first, self.last + 1) % self._length
        sensors: Array = ~self._out[slots].any(axis=0)
        seconds = np.count_nonzero(self.filled[slots]) * self._hop_s
        if not sensors.any() or not seconds:
            return None
        # A long window moves so little that one model serves several hops.
        long = first == self.first and self._model_hops > 1 and 2 * seconds > self._length * self._hop_s
        scope = (self.last // self._model_hops, sensors.tobytes()) if long else None
        found = [self._find(band, first, sensors, scope) for band in self._bands]
        if not (parts := [part for part in found if part]):
            return None
        tracks, modes = parts[0].tracks, Estimates.joined([part.modes for part in parts])
        if len(parts) > 1:
            tracks = np.concatenate([part.tracks for part in parts])
            tracks, modes = np.sort(tracks), modes.subset(np.argsort(tracks))
        is_update = all(part and part.is_update for part in found)
        return WindowModes(tracks, modes.scaled(self.setup.scale), sensors, float(seconds), is_update)

    def _find(self, band: SlidingBand, first: int, sensors: Array, scope: object) -> Found | None:
        if scope and (found := self._follower.update(band.total, band.band, scope)):
            return found
        sums = band.groups(first, self.last)
        has_signal = sums[-1, :, 0].any() or sums[:, :, 0].any()
        return self._follower.find(sums, band.band, sensors, scope) if has_signal else None

    def mean(self, by_hop: Array) -> Array:
        """Over the window, of what is kept by hop number in a ring. NaN where most hops have that."""
        return mean_of_most(by_hop[self.filled])

    def levels(self) -> Array:
        """Each sensor's usual root mean square against the others', as a logarithm."""
        levels = np.sort(self._level[self.filled], axis=0)
        middle: Array = levels[len(levels) // 2]
        return middle

    def faults(self, names: Sequence[str]) -> list[Fault]:
        """What screening found in the window. A sensor that is out now is dead, whatever it did before."""
        if not self._counts.any():
            return []
        newest = self._counts[self.last % self._length]
        counts, samples = self._counts.sum(axis=0), max(self.last - self.first + 1, 1) * self._hop_samples
        counts[:, 0] -= newest[:, 0]  # the last hop of a recording is padded
        counts[(self._spoiled > self._patience) & (newest[:, :2].sum(axis=1) == self._hop_samples), 0] = (
            samples
        )
        return screening.name_troubles(counts * (counts > 1e-3 * samples), samples, names)

    def _centred(self, hop: int, samples: Array) -> Array:
        """Sensors × samples in units of their scale, less an offset that follows gravity and drift.

        That is a moving mean, which forgets outright, so a window that is filled again rounds as before.
        """
        values = np.array(samples.T, np.float32, order="C")
        finite = np.isfinite(values)
        self._sums[hop % OFFSET_HOPS] = values.sum(axis=1, dtype=float, where=finite), finite.sum(axis=1)
        total, count = self._sums.sum(axis=0)
        values -= (total / np.maximum(count, 1)).astype(np.float32)[:, None]
        values /= self.setup.scale[:, None]
        return values


def mean_of_most(rows: Array) -> Array:
    """The mean of each column's numbers, or NaN where it has fewer of those than of NaN."""
    if len(rows) and np.isfinite(total := rows.sum(axis=0)).all():
        return np.asarray(total / len(rows))
    known = np.isfinite(rows)
    count = known.sum(axis=0)
    total, divisor = rows.sum(axis=0, where=known), np.where(2 * count > len(rows), count, np.nan)
    mean: Array = total / divisor
    return mean
