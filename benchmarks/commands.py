"""CPU time of each command, start-up included, and of the status page. It needs `make servers`.

Name a case: 2 or 64 channels at 50 Hz, 64 channels at 1kHz, a year of hourly bursts,
a day's backlog through the daemon, or a fleet of 1,000 structures.
"""

import argparse
import logging
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
from msgspec.structs import replace

from spanwatch.commissioning.files import baseline_path, load_commissioning
from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import Config, load_config
from spanwatch.finding import Cause, Finding
from spanwatch.formats.payloads import encode_binary
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import assess
from spanwatch.report.page import status_page
from spanwatch.samples import DAY_S, NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.store.database import FILE_NAME, pack, squeeze
from spanwatch.store.peaks import MINUTES, PEAK
from spanwatch.store.store import Store
from testbed import servers
from testbed.traffic import Firehose, commission, packets

START_S = 1_600_000_000
HOPS_S = {2: 5, 64: 50}  # by channels; at 5 s, a month of results from 64 would pass the disk's budget
FAST_S = 300  # of samples at 1 kHz
FLEET, OPEN_ALERTS, CLOSED_ALERTS = 1000, 2, 6  # the alerts are each structure's


def bridge(channels: int, rate_hz: int = 50, timing: str = "", name: str = "bridge") -> str:
    """Its table in the config."""
    places = [13, 48] if channels == 2 else [100 * (i + 0.5) / channels for i in range(channels)]
    sensors = ", ".join(f'{{ id = "A{i}", x_m = {x_m} }}' for i, x_m in enumerate(places))
    return f"""
        [[structures]]
        simulated = true
        name = "{name}"
        sample_rate_hz = {rate_hz}
        {timing}
        sensors = [{sensors}]
        beam = {{ spans_m = [30, 40, 30], bending_stiffness_n_m2 = 6e10, mass_kg_per_m = 11000 }}
    """


def write_config(structures: str, broker_url: str = "mqtt://127.0.0.1:1883") -> Config:
    Path("config.toml").write_text(f'mqtt.url = "{broker_url}"\nhttp.listen = "127.0.0.1:0"\n{structures}')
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


def await_verdict(store: Store, time_s: int) -> None:
    servers.eventually(store.results("bridge", time_s * NS, time_s * NS).first, timeout_s=1200)


def measure_daemon(config: Config) -> None:
    """Two hours of samples go through the broker into the store, and out again."""
    measure("check --seconds 0")
    with Store(config.state_dir) as store, measured("run") as daemon:
        servers.eventually(store.journal.notes)  # it has subscribed
        measure(f"replay 2h.npy --start {START_S}")
        await_verdict(store, START_S + 7200)
        daemon.terminate()
    for name in ("2h.csv", "2h.mat"):
        measure(f"export --out {name} --from {START_S} --to {START_S + 7200}")


def store_a_year(config: Config) -> None:
    """As the default retention leaves it: all results for 30 days, then one an hour, and all peaks."""
    [structure] = config.structures
    stream = Bridge(structure).stream(structure.renewal_s)
    *_, verdict = assess(structure, *load_commissioning(config, structure), stream)
    now_s = int(time.time())
    with Store(config.state_dir) as store:
        store.record(structure, [replace(verdict, time_ns=now_s * NS)], 0, None)
        latest = Bridge(structure).stream(20, start_ns=(now_s - 20) * NS)
        store.journal.append((structure.name, packet) for packet in packets(latest))

    def rows(from_days: int, to_days: int, step_s: float):
        for time_s in range(now_s - from_days * DAY_S, now_s - to_days * DAY_S, round(step_s)):
            yield time_s, verdict.state, squeeze(replace(verdict, time_ns=time_s * NS))

    def peaks():
        random = np.random.default_rng(0)
        for hour in range(now_s // 3600 - 365 * 24, now_s // 3600):
            minutes = random.random((len(verdict.levels), MINUTES)).astype(PEAK)
            minutes[:, 1 if structure.report_every_s else MINUTES :] = np.nan
            yield hour * 3600 * NS, pack(dict(zip(verdict.levels, map(bytes, minutes), strict=True)))

    with closing(sqlite3.connect(Path(config.state_dir, FILE_NAME))) as db, db:
        hourly = f"INSERT INTO hourly_results VALUES ('bridge', ?1 / 3600, ?2, ?1 * {NS}, ?3)"
        db.executemany(hourly, rows(365, 30, 3600))
        db.executemany(
            f"INSERT INTO results VALUES ('bridge', ?1 * {NS}, ?2, ?1, ?3)", rows(30, 0, structure.step_s)
        )
        db.executemany("REPLACE INTO peaks VALUES ('bridge', ?, ?)", peaks())


def store_a_fleet(config: Config) -> None:
    """Each structure has a verdict, some open alerts and more closed ones."""
    logging.getLogger("spanwatch.store.ledger").setLevel(logging.ERROR)
    now_ns = time.time_ns()
    faults = [
        Finding(Cause.SENSOR_DEAD, f"A{i}", "warning", f"sensor A{i} has no signal")
        for i in range(OPEN_ALERTS + CLOSED_ALERTS)
    ]
    with Store(config.state_dir) as store, store.transaction():
        for structure in config.structures:
            store.record(structure, [Assessment(structure.name, now_ns, "healthy")], 0, None)
            for fault in faults:
                store.alerts.raise_once(structure.name, fault, now_ns)
            for alert in store.alerts.open(structure.name)[OPEN_ALERTS:]:
                store.alerts.close(alert.id, "mended")


def measure_page(config: Config, *periods: str) -> None:
    """The first also reads the templates and the baseline."""
    with Store(config.state_dir) as store:
        for period in periods:
            began = time.process_time()
            page = status_page(config, store, time.time(), True, {"period": period})
            spent_s = time.process_time() - began
            print(f"{spent_s:8.2f} s  the page for a {period}, of {len(page) // 1000} kB", flush=True)


def measure_results(config: Config) -> None:
    store_a_year(config)
    for command in ("status", "alerts", "export"):
        measure(command)
    for name in ("report.html", "results.csv"):
        measure(f"report --out {name} --from {int(time.time()) - 365 * DAY_S}")
    measure_page(config, "day", "day", "year")


def measure_all(channels: int, lengths_s: list[int]) -> None:
    with servers.durable_mosquitto(Path.cwd()) as broker:
        for command in ("--help", "init", "demo --until-alert"):
            measure(command)
        config = write_config(bridge(channels, timing=f"hop_s = {HOPS_S[channels]}"), broker.url)
        measure("simulate --out 2h.npy --seconds 7200 --seed 1")
        for command in ("baseline 2h.npy", "model", "train --quick", "train"):
            measure(command)
        measure_daemon(config)
    measure_results(config)
    table = (f"{1 + (row * 7919 % 100) / 1e5},{3 + (row * 104_729 % 97) / 1e5}\n" for row in range(365 * 24))
    Path("year.csv").write_text("f1,f2\n" + "".join(table))
    measure("trend year.csv --learn 2000")
    for seconds in lengths_s:
        measure(f"simulate --out {seconds}s.npy --seconds {seconds} --seed 2")
        measure(f"identify {seconds}s.npy --fs 50")
        measure(f"assess {seconds}s.npy")


def measure_fast_channels() -> None:
    config = write_config(bridge(64, 1000))
    [structure] = config.structures
    measure(f"simulate --out fast.npy --seconds {FAST_S} --seed 1")
    stream = Bridge(structure).stream(FAST_S, start_ns=START_S * NS)
    with Store(config.state_dir) as store:
        store.journal.append((structure.name, packet) for packet in packets(stream))
    for name in ("fast.csv", "fast.mat"):
        measure(f"export --out {name} --from {START_S} --to {START_S + FAST_S}")
    for command in ("identify fast.npy --fs 1000", "identify fast.csv"):
        measure(command)


def measure_bursts() -> None:
    config = write_config(bridge(5, timing="report_every_s = 3600"))
    [structure] = config.structures
    week = Bridge(structure).stream(7 * DAY_S, seed=1)
    learn_baseline(structure, [week]).save(baseline_path(config, structure))
    measure_results(config)


def measure_backlog(seconds: int = DAY_S) -> None:
    """Five sensors send a packet a second while the daemon is away."""
    with servers.durable_mosquitto(Path.cwd()) as broker:
        config = write_config(bridge(5, 100), broker.url)
        [structure] = config.structures
        commission(config, network=True)
        with Store(config.state_dir) as store:
            with measured("run") as daemon:  # it leaves a session, for which the broker queues
                servers.eventually(store.journal.notes)
                daemon.terminate()
            hose, stream = Firehose(broker.port), Bridge(structure).stream(seconds, start_ns=START_S * NS)
            for batch in batched(packets(stream), 1000, strict=False):
                hose.send(encode_binary(structure.name, packet) for packet in batch)
            with measured("run") as daemon:
                await_verdict(store, START_S + seconds)
                daemon.terminate()


def measure_fleet() -> None:
    config = write_config("".join(bridge(8, name=f"bridge {i}") for i in range(FLEET)))
    store_a_fleet(config)
    for command in ("status", "status --json", "alerts", "alerts --all"):
        measure(command)
    measure_page(config, "day", "day")


def main() -> None:
    others = {"1kHz": measure_fast_channels, "bursts": measure_bursts}
    others |= {"backlog": measure_backlog, "fleet": measure_fleet}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=[*map(str, HOPS_S), *others])
    parser.add_argument(
        "--seconds", type=int, nargs="*", default=[60, DAY_S], help="of samples, for 2 and 64"
    )
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with TemporaryDirectory() as folder, chdir(folder):
        if args.case in others:
            others[args.case]()
        else:
            measure_all(int(args.case), args.seconds)


if __name__ == "__main__":
    main()
