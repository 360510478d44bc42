"""CPU time of each command, start-up included, and of the status page. It needs `make servers`."""

import argparse
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from msgspec.structs import replace

from spanwatch.commissioning.files import load_commissioning
from spanwatch.config import Config, load_config
from spanwatch.monitor.monitor import assess
from spanwatch.report.page import status_page
from spanwatch.samples import DAY_S, NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.store.database import FILE_NAME, pack
from spanwatch.store.store import Store
from testbed import servers

START_S = 1_600_000_000
HOPS_S = {2: 5, 64: 50}  # by channels; at 5 s, a month of results from 64 would pass the disk's budget


def write_config(channels: int, broker_url: str) -> Config:
    places = [13, 48] if channels == 2 else [100 * (i + 0.5) / channels for i in range(channels)]
    sensors = ", ".join(f'{{ id = "A{i}", x_m = {x_m} }}' for i, x_m in enumerate(places))
    Path("config.toml").write_text(f"""
        mqtt.url = "{broker_url}"
        http.listen = "127.0.0.1:0"
        [[structures]]
        simulated = true
        name = "bridge"
        sample_rate_hz = 50
        hop_s = {HOPS_S[channels]}
        sensors = [{sensors}]
        beam = {{ spans_m = [30, 40, 30], bending_stiffness_n_m2 = 6e10, mass_kg_per_m = 11000 }}
    """)
    return load_config(Path("config.toml"))


@contextmanager
def measured(command: str) -> Iterator[subprocess.Popen]:
    """The command runs beside the block."""
    with TemporaryFile("w+") as log:
        words = [sys.executable, "-m", "spanwatch", *command.split()]
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=log)
        try:
            yield process
        except BaseException:
            process.kill()
            raise
        _, status, used = os.wait4(process.pid, 0)
        log.seek(0)
        refusal = f"  {log.readlines()[-1:]}" if status else ""
    print(f"{used.ru_utime + used.ru_stime:8.2f} s  {command}{refusal}", flush=True)


def measure(command: str) -> None:
    with measured(command):
        pass


def measure_daemon(config: Config) -> None:
    """Two hours of samples go through the broker into the store, and out again."""
    measure("check --seconds 0")
    with Store(config.state_dir) as store, measured("run") as daemon:
        servers.eventually(store.journal.notes)  # it has subscribed
        measure(f"replay 2h.npy --start {START_S}")
        end_ns = (START_S + 7200) * NS
        servers.eventually(lambda: (last := store.latest("bridge")) and last.assessment.time_ns == end_ns)
        daemon.terminate()
    for name in ("2h.csv", "2h.mat"):
        measure(f"export --out {name} --from {START_S} --to {START_S + 7200}")


def store_a_year(config: Config) -> None:
    """As the default retention leaves it: every result for 30 days, and before that one an hour."""
    [structure] = config.structures
    *_, verdict = assess(structure, *load_commissioning(config, structure), Bridge(structure).stream(1600))
    now_s = int(time.time())
    with Store(config.state_dir) as store:
        store.record(structure, [replace(verdict, time_ns=now_s * NS)], 0, None)

    def rows(from_days: int, to_days: int, step_s: float):
        for time_s in range(now_s - from_days * DAY_S, now_s - to_days * DAY_S, round(step_s)):
            yield time_s, verdict.state, pack(replace(verdict, time_ns=time_s * NS))

    with closing(sqlite3.connect(Path(config.state_dir, FILE_NAME))) as db, db:
        hourly = f"INSERT INTO hourly_results VALUES ('bridge', ?1 / 3600, ?2, ?1 * {NS}, ?3)"
        db.executemany(hourly, rows(365, 30, 3600))
        db.executemany(
            f"INSERT INTO results VALUES ('bridge', ?1 * {NS}, ?2, ?1, ?3)", rows(30, 0, structure.hop_s)
        )
    table = (f"{1 + (row * 7919 % 100) / 1e5},{3 + (row * 104_729 % 97) / 1e5}\n" for row in range(365 * 24))
    Path("year.csv").write_text("f1,f2\n" + "".join(table))


def measure_results(config: Config) -> None:
    store_a_year(config)
    year_ago = f"--from {int(time.time()) - 365 * DAY_S}"
    for command in ("status", "alerts", "export", "trend year.csv --learn 2000"):
        measure(command)
    for name in ("report.html", "results.csv"):
        measure(f"report --out {name} {year_ago}")
    with Store(config.state_dir) as store:
        for period in ("day", "day", "year"):  # the first reads the templates and the baseline
            began = time.process_time()
            page = status_page(config, store, time.time(), True, {"period": period})
            print(
                f"{time.process_time() - began:8.2f} s  the page for a {period}, of {len(page) // 1000} kB",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("channels", type=int, choices=HOPS_S)
    parser.add_argument("--seconds", type=int, nargs="*", default=[60, DAY_S], help="of samples")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with TemporaryDirectory() as folder, chdir(folder), servers.durable_mosquitto(Path(folder)) as broker:
        measure("--help")
        measure("init")
        measure("demo --until-alert")
        config = write_config(args.channels, broker.url)
        for command in (
            "simulate --out 2h.npy --seconds 7200 --seed 1",
            "baseline 2h.npy",
            "model",
            "train --quick",
            "train",
        ):
            measure(command)
        measure_daemon(config)
        measure_results(config)
        for seconds in args.seconds:
            measure(f"simulate --out {seconds}s.npy --seconds {seconds} --seed 2")
            measure(f"identify {seconds}s.npy --fs 50")
            measure(f"assess {seconds}s.npy")


if __name__ == "__main__":
    main()
