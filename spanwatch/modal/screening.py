"""Finds the samples that must not be believed, and names what is wrong with each channel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.modal.results import Fault
from spanwatch.samples import Array

RUN = 32  # samples are judged in runs of this length
DEAD = 0.99  # the share of its samples that a dead channel lacks
TROUBLES = ("gap", "stuck", "clipping", "spikes")
WORDING = ("missing", "frozen at one value", "at the end of the sensor's range", "isolated spikes")


@dataclass(frozen=True)
class Screened:
    """Channels × samples, with zero in place of whatever was not believed."""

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
    if not (suspects := _suspects(values)):
        return Screened(values, None, counts)
    unusable = np.zeros(values.shape, bool)
    for i in suspects:
        channel = values[i]
        missing = ~np.isfinite(channel)
        stuck = _stuck(channel) & ~missing
        channel[missing | stuck] = 0
        spikes = _spikes(channel)
        channel[spikes] = 0
        clipped = _clipped(channel)
        counts[i] = [np.count_nonzero(mask) for mask in (missing, stuck, clipped, spikes)]
        # A lone missing sample costs a little noise, and is not worth the samples around it.
        unusable[i] = stuck | clipped | (missing & np.roll(missing, 1) & np.roll(missing, -1))
    return Screened(values, unusable if unusable.any() else None, counts)


def name_troubles(counts: Array, samples: int, names: Sequence[str]) -> list[Fault]:
    dead = counts[:, :2].sum(axis=1) > DEAD * samples
    return [Fault(names[i], "dead", "it has no signal") for i in np.flatnonzero(dead).tolist()] + [
        Fault(names[i], TROUBLES[k], f"{counts[i, k]} of {samples} samples are {WORDING[k]}")
        for i, k in zip(*np.nonzero(counts * ~dead[:, None]), strict=True)
    ]


def _suspects(values: Array) -> list[int]:
    """A quick look at all channels, which passes the clean ones."""
    suspects = []
    together = max(2**17 // values.shape[1], 1)  # as many as stay in the cache
    with np.errstate(all="ignore"):
        for first in range(0, len(values), together):
            part = values[first : first + together]
            highest, lowest = part.max(axis=1, keepdims=True), part.min(axis=1, keepdims=True)
            marks = (part == highest) | (part == lowest)
            marks[:, 1:] |= part[:, 1:] == part[:, :-1]
            energy, peakiness = _moments(part)
            odd = ~np.isfinite(highest - lowest)[:, 0] | (peakiness > 0.3 * energy**2).any(axis=1)
            suspects += [first + i for i, row in enumerate(marks) if odd[i] or np.count_nonzero(row) > 4]
    return suspects


def _stuck(channel: Array) -> Array:
    changes = np.flatnonzero(np.diff(channel, prepend=np.nan, append=np.nan) != 0)
    lengths = np.diff(changes)
    return np.repeat(lengths >= min(2 * RUN, len(channel)), lengths)


def _spikes(channel: Array) -> Array:
    """Samples that tower over their neighbours on both sides. An impact rings on, and is no spike."""
    spikes = np.zeros(len(channel), bool)
    energy, peakiness = _moments(channel.astype(float))
    for run in np.flatnonzero(peakiness > 0.3 * energy**2) * RUN:
        peak = run + np.argmax(np.abs(channel[run : run + RUN]))
        around = slice(max(peak - RUN, 0), peak + RUN)
        sizes = np.abs(channel[around])
        usual = max(np.sort(sizes)[-5], np.sqrt(np.median(energy) / RUN))
        spikes[around] |= (sizes > 6 * usual) & (usual > 0)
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


def _moments(values: Array) -> tuple[Array, Array]:
    squares = np.square(_runs(values))
    ones = np.ones(squares.shape[-1], squares.dtype)
    return squares @ ones, np.square(squares, out=squares) @ ones


def _runs(values: Array) -> Array:
    size = min(RUN, values.shape[-1])
    return values[..., : values.shape[-1] // size * size].reshape(*values.shape[:-1], -1, size)
