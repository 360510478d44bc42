"""The healthy windows from which the weather is learned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanwatch.detection.thermometry import by_name
from spanwatch.samples import NS, Array

COLUMNS = "time_ns", "seconds", "values", "temperatures"


@dataclass(frozen=True)
class History:
    """The windows do not overlap, and are in time order."""

    time_ns: Array
    seconds: Array
    values: Array  # windows × entries
    temperatures: Array  # windows × thermometers × 2 × lags, as `Thermometry.lagged` gives them
    thermometers: tuple[str, ...]

    @staticmethod
    def of(
        time_ns: Sequence[int], seconds: Array, values: Array, lagged: Sequence[dict[str, Array]]
    ) -> History:
        names = tuple(dict.fromkeys(name for window in lagged for name in window))
        return History(
            np.array(time_ns), seconds, values, np.array([by_name(each, names) for each in lagged]), names
        )

    def overlaps(self, from_ns: int, to_ns: int) -> Array:
        """Whether each window has a part in that period."""
        return np.asarray((self.time_ns > from_ns) & (self.time_ns - self.seconds * NS < to_ns))

    def rows(self, chosen: Array) -> History:
        return replace(self, **{name: getattr(self, name)[chosen] for name in COLUMNS})

    def joined(self, later: History) -> History:
        """Where both have a window, that of `later` is kept."""
        lone = len(self.thermometers) == len(later.thermometers) == 1
        names = later.thermometers if lone else tuple(dict.fromkeys(self.thermometers + later.thermometers))
        parts = [replace(each, temperatures=each.temperatures_of(names)) for each in (later, self)]
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS}
        both = History(**columns, thermometers=names)
        return both.rows(np.unique(both.time_ns, return_index=True)[1])

    def temperatures_of(self, names: Sequence[str]) -> Array:
        """A lone thermometer may have been renamed."""
        if len(self.thermometers) == len(names) == 1:
            return self.temperatures
        return np.array(
            [by_name(dict(zip(self.thermometers, row, strict=True)), names) for row in self.temperatures]
        )
