"""An identification as a figure: the stabilisation diagram over the spectrum, and the mode shapes."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from spanwatch.errors import InputError
from spanwatch.modal.results import Identification, IdentifiedMode

_COLOURS = [colormaps["tab10"](i) for i in range(10) if i != 7]  # grey is for what is not a mode
_SHAPES_ACROSS = 4
_NAMED_CHANNELS = 12
_LINEAR_RANGE = 12  # modes that span a wider ratio get a logarithmic axis


def save_identification(path: Path, found: Identification, names: Sequence[str], title: str) -> None:
    """Write the figure in the format of the path's suffix."""
    figure = draw_identification(found, names, title)
    try:
        figure.savefig(path, dpi=130)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from error


def draw_identification(found: Identification, names: Sequence[str], title: str) -> Figure:
    rows = math.ceil(len(found.modes) / _SHAPES_ACROSS)
    names_height = 0.06 * max(map(len, names)) * (len(names) <= _NAMED_CHANNELS)
    figure = Figure(figsize=(12, 5 + 1.9 * rows + names_height), layout="constrained")
    figure.suptitle(title, parse_math=False)
    grid = figure.add_gridspec(1 + rows, _SHAPES_ACROSS, height_ratios=[3, *[1] * rows])
    _draw_diagram(figure.add_subplot(grid[0, :]), found)
    for i, mode in enumerate(found.modes):
        axes = figure.add_subplot(grid[1 + i // _SHAPES_ACROSS, i % _SHAPES_ACROSS])
        _draw_shape(axes, i, mode, names)
        if i % _SHAPES_ACROSS == 0:
            axes.set_ylabel("Shape ± 2 sd")
        axes.tick_params(labelbottom=i // _SHAPES_ACROSS == rows - 1)
    return figure


def _draw_diagram(axes: Axes, found: Identification) -> None:
    diagram = found.diagram
    frequencies = [mode.frequency_hz for mode in found.modes]
    low, high = 0.0, diagram.spectrum_hz.max(initial=0) or 1.0
    if frequencies:
        high = min(high, 2 * max(frequencies))
        if max(frequencies) > _LINEAR_RANGE * min(frequencies):
            low = min(frequencies) / 2
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())

    spectrum = axes.twinx()
    shown = (diagram.spectrum_hz > low) & (diagram.spectrum_hz <= high) & (diagram.spectrum > 0)
    spectrum.semilogy(diagram.spectrum_hz[shown], diagram.spectrum[shown], "k", linewidth=0.8, alpha=0.7)
    spectrum.set_ylabel("Spectrum, summed over the channels, (m/s²)²/Hz")
    spectrum.set_zorder(axes.get_zorder() - 1)
    axes.patch.set_visible(False)

    other = diagram.pole_mode < 0
    axes.plot([], [], "k", linewidth=0.8, label="spectrum")
    axes.plot([], [], "o", color=_COLOURS[0], markersize=4, label="poles of a mode")
    axes.plot(diagram.pole_hz[other], diagram.pole_order[other], ".", color="0.65", label="other poles")
    for i, frequency in enumerate(frequencies):
        own, colour = diagram.pole_mode == i, _COLOURS[i % len(_COLOURS)]
        axes.plot(diagram.pole_hz[own], diagram.pole_order[own], "o", color=colour, markersize=4)
        axes.axvline(frequency, color=colour, linewidth=0.6, alpha=0.5)
        axes.text(
            frequency,
            1.01 + 0.035 * (i % 3),  # staggered, for close modes
            str(i + 1),
            color=colour,
            ha="center",
            weight="bold",
            transform=axes.get_xaxis_transform(),
        )
    if found.rejected:
        rejected = [pole.frequency_hz for pole in found.rejected]
        axes.plot(rejected, np.zeros(len(rejected)), "kx", label="recurring, but rejected")
    axes.set(xlim=(low, high), xlabel="Frequency, Hz", ylabel="Model order")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.11), ncols=4, frameon=False)


def _draw_shape(axes: Axes, index: int, mode: IdentifiedMode, names: Sequence[str]) -> None:
    positions = np.arange(1, len(names) + 1)
    colour = _COLOURS[index % len(_COLOURS)]
    axes.axhline(0, color="0.8", linewidth=0.8)
    axes.errorbar(positions, mode.shape, 2 * np.array(mode.shape_sd), fmt="o-", color=colour, markersize=3)
    number = f"{index + 1}, uncertain" if mode.uncertain else index + 1
    axes.set_title(f"{number}: {mode.frequency_hz:.3f} Hz, damping {mode.damping_ratio:.2%}", fontsize=10)
    axes.set(ylim=(-1.2, 1.2), yticks=(-1, 0, 1))
    if len(names) <= _NAMED_CHANNELS:
        upright = 90 if sum(map(len, names)) > 24 else 0
        axes.set_xticks(positions, names, rotation=upright, fontsize=8, parse_math=False)
