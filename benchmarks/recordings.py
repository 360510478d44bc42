"""Public recordings, with default settings: `SPANWATCH_DATA=FOLDER python -m benchmarks.recordings`."""

import os
from itertools import pairwise
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from spanwatch.errors import InputError
from testbed.public import (
    LAST_HEALTHY_ROW,
    LAST_ROW_IN_TIME,
    identified,
    tower_tracks,
    z24_alerts,
    z24_verdicts,
)


def main() -> None:
    data = Path(os.environ["SPANWATCH_DATA"])
    for path in sorted([*data.glob("z24/*.mat"), *data.glob("icshm2022/*.mat"), *data.glob("loggers/*")]):
        try:
            result = identified(path, None if path.parent.name == "loggers" else 100)
        except InputError as error:
            print(f"{path.name}: refused: {error}")
        else:
            faults = ", ".join(f"{fault.sensor} {fault.kind}" for fault in result.faults)
            print(f"{path.name}:", *(f"{mode.frequency_hz:.3f}" for mode in result.modes), "Hz", faults)

    hz = tower_tracks(data)
    print("Tower, neighbouring tracks within 2 %: medians, hours with both, and of those in the usual order")
    for low, high in pairwise(hz):
        if np.nanmedian(high) < 1.02 * np.nanmedian(low):
            both = np.isfinite(low + high)
            medians = f"{np.nanmedian(low):.3f} {np.nanmedian(high):.3f} Hz"
            print(f"  {medians} {both.sum():4} {np.mean((low < high)[both]):.1%}")

    for temperatures in (True, False):
        for learn in (3116, 2000):
            alerts = z24_alerts(data, learn, temperatures)
            first = LAST_HEALTHY_ROW + 1 + alerts[LAST_HEALTHY_ROW:].argmax()
            print(
                f"Z24's year, learning {learn} rows {'with' if temperatures else 'without'} temperatures: "
                f"{alerts[:LAST_HEALTHY_ROW].sum()} false rows, alert at {first}, "
                f"held for {alerts[LAST_ROW_IN_TIME - 1 :].mean():.1%}"
            )
    for name, verdict in z24_verdicts(data).items():
        print(f"{name} against xc1_1: {verdict.state}, index {verdict.change_index:.2f}, {verdict.faults}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
