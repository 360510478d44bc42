"""Axes for the inline SVG plots. Positions are percentages, so that a plot fits any width."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Axis:
    start: float  # the value at the left, or at the top
    end: float

    @classmethod
    def upward(cls, values: Iterable[float], least_span: float) -> Self:
        """An axis that holds the values with some room, and does not magnify mere noise."""
        ordered = sorted(values)
        middle, half = (ordered[0] + ordered[-1]) / 2, 0.6 * max(ordered[-1] - ordered[0], least_span)
        return cls(middle + half, middle - half)

    def at(self, value: float) -> float:
        return round(float(100 * (value - self.start) / (self.end - self.start)), 2)

    def ticks(self, most: int) -> list[float]:
        """Round values within the axis."""
        low, high = sorted((self.start, self.end))
        decade = 10.0 ** math.floor(math.log10((high - low) / most))
        step = next(decade * factor for factor in (1, 2, 5, 10) if (high - low) / (decade * factor) <= most)
        return [round(i * step, 9) for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
