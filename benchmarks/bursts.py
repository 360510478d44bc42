"""Sensors that wake for each train: a sound month, and then losses of 40 % over 3 m."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from threadpoolctl import threadpool_limits

from spanwatch.monitor.monitor import assess
from testbed.box import Box, on_time
from testbed.bursts import STRUCTURE, WATCHED_FROM_S, bursts, commissioned, stream_of, worsening

MONTH, SOUND, DAMAGED = 2160, 20, 20  # trains
PLACES_M = (5, 9, 14, 18, 23, 28, 32)


def sound_month(seed: int, skew_s: float) -> str:
    with tempfile.TemporaryDirectory() as folder, Box(Path(folder), STRUCTURE, *commissioned(seed)) as box:
        for burst in bursts(WATCHED_FROM_S, MONTH, seed, skew_s=skew_s):
            box.receive(on_time(burst))
        box.wait(60)
        told = [notice.alert.finding.summary for _, notice in box.notices]
        return f"{dict(Counter(verdict.state for verdict in box.verdicts))}, notices: {told}"


def trains_to_alert(seed: int, from_m: int, skew_s: float) -> int | None:
    """The train from which on every verdict is `damaged`."""
    stream = stream_of(worsening(SOUND, DAMAGED, seed + from_m, from_m, skew_s))
    states = [verdict.state for verdict in assess(STRUCTURE, *commissioned(seed), stream)][SOUND:]
    return next((i + 1 for i in range(DAMAGED) if set(states[i:]) == {"damaged"}), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[9300, 9301, 9302])
    parser.add_argument("--skew-s", type=float, default=0, help="the largest error of a clock in a burst")
    args = parser.parse_args()
    with threadpool_limits(1):
        for seed in args.seeds:
            found = {from_m: trains_to_alert(seed, from_m, args.skew_s) for from_m in PLACES_M}
            print(
                f"Seed {seed}. Trains to the alert, by the start of the loss in metres: {found}", flush=True
            )
            print(f"Seed {seed}. A sound month: {sound_month(seed, args.skew_s)}", flush=True)


if __name__ == "__main__":
    main()
