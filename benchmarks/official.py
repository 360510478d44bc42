"""The official IC-SHM 2022 records, through Mosquitto, the daemon and InfluxDB.

    make servers && SPANWATCH_DATA=FOLDER .venv/bin/python -m benchmarks.official

The records, in FOLDER/icshm2022, are only tested on: baseline and network come from simulated traffic.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from spanwatch.cli import main as spanwatch
from spanwatch.commissioning.files import baseline_path, model_path
from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import load_config
from spanwatch.models.training.model import train
from spanwatch.simulator.bridge import Bridge
from testbed.servers import InfluxDB, Mosquitto, Spanwatch, eventually, example_structure

ZONES = ("E7", "E22", "E38")
TRUTH = {"test_1": (0, 0.1, 0), "test_3": (0.2, 0, 0), "test_5": (0.2, 0.2, 0.2)}
WINDOW_S = 500
HEALTHY_S = 16_000
START_S = 1_798_761_600
TARGET = 1.5e-4


def commission(path: Path, seed: int) -> None:
    config = load_config(path)
    bridge = config.structures[0]
    baseline = learn_baseline(bridge, [Bridge(bridge, "dense").stream(HEALTHY_S, seed=seed)])
    model = train(bridge, baseline, seed=seed)
    for structure in config.structures:  # they are one bridge under three names
        baseline.save(baseline_path(config, structure))
        model.save(model_path(config, structure))


def replay(record: Path, config: Path, influxdb: InfluxDB) -> tuple[str, dict[str, dict]]:
    """The state, and the points by zone, of the window that ends with the record."""
    if spanwatch(
        ["replay", str(record), "-c", str(config), "--structure", record.stem, "--start", str(START_S)]
    ):
        sys.exit(1)
    last = f"WHERE structure = '{record.stem}' AND time = {START_S + WINDOW_S}s"
    [verdict] = eventually(lambda: influxdb.query(f"SELECT * FROM state {last}"))
    return verdict["state"], {
        point["zone"]: point for point in influxdb.query(f"SELECT * FROM damage {last}")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="of the healthy traffic and the training")
    args = parser.parse_args()
    records = Path(os.environ.get("SPANWATCH_DATA") or parser.error("set SPANWATCH_DATA")) / "icshm2022"

    with (
        TemporaryDirectory() as name,
        Mosquitto(folder := Path(name)) as broker,
        InfluxDB(folder) as influxdb,
    ):
        tables = f'[mqtt]\nurl = "{broker.url}"\n[influxdb]\nurl = "{influxdb.url}"\napi = "v1"\n'
        daemon = Spanwatch(folder, tables + "".join(example_structure(name, WINDOW_S) for name in TRUTH))
        with threadpool_limits(1):
            commission(daemon.config, args.seed)
        with daemon:
            results = {name: replay(records / f"{name}.mat", daemon.config, influxdb) for name in TRUTH}

    errors = []
    print(f"\n{'record':8}{'state':14}{'zone':6}{'true':>6}{'loss':>8}  95 % interval")
    for name, (state, points) in results.items():
        for zone, true in zip(ZONES, TRUTH[name], strict=True):
            loss, low, high = (points.get(zone, {}).get(field, np.nan) for field in ("loss", "low", "high"))
            errors.append(loss - true)
            print(f"{name:8}{state:14}{zone:6}{true:6.2f}{loss:8.3f}  {low:.3f} to {high:.3f}")
    print(f"mean squared error {np.mean(np.square(errors)):.2e} (target {TARGET:.1e})")


if __name__ == "__main__":
    main()
