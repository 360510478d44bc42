"""Reprocessing and training in one process and on two of Dask's workers: `python -m benchmarks.cluster`."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from spanwatch import archive
from spanwatch.config import EXAMPLES, load_config
from spanwatch.fleet import Cluster, assess_files, train_fleet
from spanwatch.simulator.bridge import Bridge
from testbed.traffic import learned

FILES, FILE_S, BRIDGES = 4, 12 * 3600, 4


def compare(name: str, job: Callable[[Cluster], object]) -> None:
    results, seconds = [], []
    for workers in (1, 2):
        started = time.perf_counter()
        psutil.cpu_percent()
        with threadpool_limits(1):  # again, now that torch has brought its threads
            results.append(job(Cluster(workers)))
        seconds.append(time.perf_counter() - started)
        print(f"{name}, {workers} worker(s): {seconds[-1]:.1f} s; machine {psutil.cpu_percent():.0f} % busy")
    print(
        f"{name}: {'the same' if results[0] == results[1] else 'DIFFERENT'}, {seconds[0] / seconds[1]:.2f}×"
    )


def main() -> None:
    [structure] = load_config(EXAMPLES / "three-span.toml").structures
    with TemporaryDirectory() as folder, threadpool_limits(1):
        baseline, model = learned(structure, True)
        paths = [Path(folder, f"{number}.npy") for number in range(FILES)]
        for seed, path in enumerate(paths):
            np.save(path, Bridge(structure, "dense").samples(FILE_S, seed=seed))
        compare(
            "assess",
            lambda c: [list(each.assessments) for each in assess_files(structure, baseline, model, paths, c)],
        )
        fleet = [(replace(structure, name=f"bridge-{number}"), baseline) for number in range(BRIDGES)]
        compare("train", lambda c: [archive.encode(each) for each in train_fleet(fleet, c)])


if __name__ == "__main__":
    main()
