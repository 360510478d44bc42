"""The public recordings and tables, run through the product. `data` is the folder that holds them."""

from pathlib import Path

import h5py
import numpy as np

from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import Sensor, Structure
from spanwatch.detection.trend import trend
from spanwatch.formats.recordings import open_recording, streams
from spanwatch.formats.table import read_table
from spanwatch.modal.identify import identify_chunks
from spanwatch.modal.results import Identification
from spanwatch.modal.tracking import track
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import assess
from spanwatch.samples import Array

Z24 = Structure("z24", 100, tuple(Sensor(f"S{i + 1}", 10.0 * i) for i in range(5)))
LAST_HEALTHY_ROW, LAST_ROW_IN_TIME = 3462, 3486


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
