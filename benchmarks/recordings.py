"""Public recordings, with default settings: `SPANWATCH_DATA=FOLDER python -m benchmarks.recordings`."""

import os
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
from threadpoolctl import threadpool_limits

from spanwatch.config import Sensor, Structure
from spanwatch.errors import InputError
from spanwatch.formats.recordings import open_recording, streams
from spanwatch.formats.table import read_table
from spanwatch.modal.identify import identify_chunks
from spanwatch.modal.results import Identification
from spanwatch.modal.tracking import track
from spanwatch.models.trend import trend
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.commission import learn_baseline
from spanwatch.monitor.monitor import assess
from spanwatch.samples import Array

Z24 = Structure("z24", 100, tuple(Sensor(f"S{i + 1}", 10.0 * i) for i in range(5)))
LAST_HEALTHY_ROW, LAST_ROW_IN_TIME = 3462, 3486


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


def identified(path: Path, fs: float | None = None) -> Identification:
    recording = open_recording(path, fs=fs)
    assert recording.fs
    return identify_chunks(recording.chunks(), recording.fs, names=recording.names)


def tower_tracks(data: Path) -> Array:
    """Tracks × hours, by frequency: those that are seen in at least 50 hours."""
    with h5py.File(data / "tower" / "modal_accel.nc") as file:
        hours = [
            (hz[np.isfinite(hz)], shapes[np.isfinite(hz)])
            for hz, shapes in zip(file["frequencies"][:], file["modeshapes"][:], strict=True)
        ]
    identities = track(hours)
    table = np.full((np.concatenate(identities).max() + 2, len(hours)), np.nan)
    for hour, (numbers, (hz, _)) in enumerate(zip(identities, hours, strict=True)):
        table[numbers, hour] = hz  # the last row takes those without an identity
    table = table[:-1][np.isfinite(table[:-1]).sum(axis=1) >= 50]
    return table[np.argsort(np.nanmedian(table, axis=1))]


def z24_alerts(data: Path, learn: int, temperatures: bool) -> Array:
    table = read_table(data / "z24" / "year.csv")
    celsius = table.temperatures if temperatures else table.temperatures[:, :0]
    return np.array([row.alert for row in trend(table.frequencies, celsius, table.time_ns, learn)])


def z24_verdicts(data: Path) -> dict[str, Assessment]:
    records = {name: streams([data / "z24" / f"{name}.mat"], Z24) for name in ("xc1_1", "xc2_1", "xc5_1")}
    baseline = learn_baseline(Z24, records.pop("xc1_1"))
    return {name: list(assess(Z24, baseline, None, stream))[-1] for name, [stream] in records.items()}


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
