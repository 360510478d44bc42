"""Finds the samples that must not be believed, and names what is wrong with each channel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from spanwatch.modal.interpolation import RESTORABLE, restore
from spanwatch.modal.results import Fault, FaultKind
from spanwatch.samples import Array, centred

RUN = 32  # samples are judged in runs of this length
TOWERING = 6  # times the samples around it: a spike
DEAD = 0.99  # the share of its samples that a dead channel lacks
_ONES = np.ones(RUN, np.float32)
TROUBLES: tuple[FaultKind, ...] = ("gap", "stuck", "clipping", "spikes")
WORDING = ("missing", "frozen at one value", "at the end of the sensor's range", "isolated spikes")


@dataclass(frozen=True)
class Screened:
    """Channels × samples, with zero in place of whatever was not believed and could not be restored."""

    values: Array
    unusable: Array | None  # channels × samples, where too much is amiss to correlate across; None if nowhere
    counts: Array  # channels × TROUBLES, in samples

    def unusable_in(self, channels: Array) -> Array:
        """By sample, whether any of `channels` is unusable."""
        if self.unusable is None:
            return np.zeros(self.values.shape[1], bool)
        return np.asarray(self.unusable[channels].any(axis=0))

    def spoiled_share(self) -> Array:
        """The share of each channel's runs that hold an unusable sample."""
        if self.unusable is None:
            return np.zeros(len(self.values))
        return np.asarray(_runs(self.unusable).any(axis=-1).mean(axis=-1))


def screen(values: Array) -> Screened:
    """Screen channels × samples that are centred on zero. `values` is mended in place."""
    counts = np.zeros((len(values), len(TROUBLES)), int)
    unusable = None
    for i, (broken, repeating, piled, peaky) in _suspects(values):
        channel, nothing = values[i], np.zeros(values.shape[1], bool)
        missing = ~np.isfinite(channel) if broken else nothing
        stuck = _stuck(channel) & ~missing if broken or repeating else nothing
        channel[missing | stuck] = 0
        spikes = _spikes(channel) if broken or peaky else nothing
        channel[spikes] = 0
        clipped = _clipped(channel) if broken or piled or spikes.any() else nothing
        counts[i] = [np.count_nonzero(mask) for mask in (missing, stuck, clipped, spikes)]
        if counts[i, :3].any():
            unusable = np.zeros(values.shape, bool) if unusable is None else unusable
            gap = missing & np.roll(missing, 1) & np.roll(missing, -1)
            lone = missing & ~(gap | np.roll(gap, 1) | np.roll(gap, -1))
            restorable = lone.mean() <= RESTORABLE
            unusable[i] = stuck | clipped | (gap if restorable else missing)
            restore(channel, np.flatnonzero(lone & restorable))
    return Screened(values, unusable, counts)


def blank_faults(values: Array) -> Array:
    """Put NaN in place of stuck samples and spikes. Returns each channel's largest spike, or 0."""
    with np.errstate(invalid="ignore"):
        suspects, largest = _suspects(centred(values)), np.zeros(len(values))
    for i, (broken, repeating, _, peaky) in suspects:
        channel = values[i]
        if broken or repeating:
            channel[_stuck(channel) | np.isinf(channel)] = np.nan
        if (broken or repeating or peaky) and (present := np.isfinite(channel)).any():
            around_zero = np.where(present, channel - _middle(channel[present]), 0)
            spikes = _spikes(around_zero)
            channel[spikes], largest[i] = np.nan, np.abs(around_zero[spikes]).max(initial=0)
    return largest


def name_troubles(counts: Array, samples: int, names: Sequence[str]) -> list[Fault]:
    dead = counts[:, :2].sum(axis=1) > DEAD * samples
    return [Fault(names[i], "dead", "it has no signal") for i in np.flatnonzero(dead).tolist()] + [
        Fault(names[i], TROUBLES[k], f"{counts[i, k]} of {samples} samples are {WORDING[k]}")
        for i, k in zip(*np.nonzero(counts * ~dead[:, None]), strict=True)
    ]


def distortion(counts: Array, samples: int) -> float:
    """The share of their power that clipping has added to Gaussian signals, by Bussgang's theorem."""
    clipped = float(counts[:, TROUBLES.index("clipping")].max(initial=0) / samples)
    if not 0 < clipped < 1:
        return clipped
    normal, gain = NormalDist(), 1 - clipped
    limit = normal.inv_cdf(1 - clipped / 2)
    power = gain - 2 * limit * normal.pdf(limit) + clipped * limit**2
    return 1 - gain**2 / power


def _suspects(values: Array) -> Iterator[tuple[int, list[bool]]]:
    """A quick look, which passes the clean channels and says what to look for in each of the others."""
    together = max(2**17 // values.shape[1], 1)  # as many as stay in the cache
    for first in range(0, len(values), together):
        part = values[first : first + together]
        with np.errstate(all="ignore"):
            highest, lowest = part.max(axis=1, keepdims=True), part.min(axis=1, keepdims=True)
            ranges = (highest - lowest)[:, 0].tolist()
            may_tower = _may_tower(part, highest, lowest)
            peaky = _peaky_runs(part)[0].any(axis=1).tolist() if may_tower else [False] * len(part)
        # A stuck stretch holds three in a row of these samples.
        coarse = part[:, :: max(min(RUN // 2, part.shape[1] // 3), 1)]
        same, extreme = coarse[:, 1:] == coarse[:, :-1], (part == highest) | (part == lowest)
        is_repeating = np.count_nonzero(same)
        for i, size in enumerate(ranges):
            repeating = bool(is_repeating and (same[i, 1:] & same[i, :-1]).any())
            signs = [not math.isfinite(size), repeating, int(np.count_nonzero(extreme[i])) > 4, peaky[i]]
            if any(signs):
                yield first + i, signs


def _may_tower(values: Array, highest: Array, lowest: Array) -> bool:
    """In steady vibration nothing towers over the typical run, which a few runs of a long stretch show."""
    if not (stride := values.shape[1] // (256 * RUN)):
        return True
    few, peaks = _runs(values)[:, ::stride], np.maximum(highest, -lowest)[:, 0]
    return bool((peaks > 0.95 * TOWERING * _typical(np.vecdot(few, few))).any())


def _middle(values: Array) -> float:
    """The median, of an even sample of them if they are many."""
    sample = np.sort(values[:: len(values) // 512 * 2 + 1])
    return float(sample[len(sample) // 2])


def _stuck(channel: Array) -> Array:
    changes = np.flatnonzero(np.diff(channel, prepend=np.nan, append=np.nan) != 0)
    lengths = np.diff(changes)
    return np.repeat(lengths >= min(2 * RUN, len(channel)), lengths)


def _spikes(channel: Array) -> Array:
    """Samples that tower over their neighbours on both sides. An impact rings on, and is no spike."""
    spikes = np.zeros(len(channel), bool)
    with np.errstate(all="ignore"):
        peaky, energy = _peaky_runs(channel)
    typical = _typical(energy)
    for run in np.flatnonzero(peaky) * RUN:
        peak = run + np.argmax(np.abs(channel[run : run + RUN]))
        around = slice(max(peak - RUN, 0), peak + RUN)
        sizes = np.abs(channel[around])
        usual = max(np.sort(sizes)[-5], typical)
        spikes[around] |= (sizes > TOWERING * usual) & (usual > 0)
    return spikes


def _clipped(channel: Array) -> Array:
    """Samples piled up at an extreme, more than the levels just inside it hold."""
    clipped = np.zeros(len(channel), bool)
    for side in (channel, -channel):
        top = side.max()
        at_top = side == top
        inside = side[~at_top]
        if at_top.sum() > 3 and top > 0 and len(inside):
            clipped |= at_top & (at_top.sum() > 2 * (inside >= inside.max() - 0.005 * top).sum())
    return clipped


def _typical(energy: Array) -> Array:
    """The root mean square of the median run."""
    typical: Array = np.sqrt(np.sort(energy)[..., energy.shape[-1] // 2] / RUN)
    return typical


def _peaky_runs(values: Array) -> tuple[Array, Array]:
    """Which runs owe their energy to a sample or two, and the energy of each."""
    squares = np.square(_runs(values))
    energy = squares @ _ONES[: squares.shape[-1]]
    return np.vecdot(squares, squares) >= 0.3 * energy**2 + 1e-37, energy


def _runs(values: Array) -> Array:
    size = min(RUN, values.shape[-1])
    return values[..., : values.shape[-1] // size * size].reshape(*values.shape[:-1], -1, size)
