"""The time by which stored rows age."""

import time


class RunningClock:
    """Goes on from a store's last stamp at the pace of a clock that is never set.

    So rows age only while a daemon runs, and no wrong date on the machine can make them look old.
    """

    def __init__(self, start_s: float) -> None:
        self._offset_s = start_s - time.monotonic()

    def __call__(self) -> float:
        return time.monotonic() + self._offset_s
