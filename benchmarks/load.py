"""Many bridges in real time, from full windows: the daemon's CPU time, memory, latency and writes to disk.

Every tenth bridge is damaged. Run it as `python -m benchmarks.load`. Linux only.
"""

import argparse
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from spanwatch.config import Config, load_config
from spanwatch.formats.payloads import encode
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import DAY_S, NS, Reading
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage
from spanwatch.simulator.weather import Weather
from spanwatch.store.store import Store
from testbed import servers
from testbed.traffic import START_NS, Firehose, commission, packets

FILLED_S = 1620  # of samples, which are in the journal when the daemon starts
WARM_UP_S = 15  # in real time, before anything is measured
LONGEST_START_S = 2000
CRAWL_S = 10  # while the daemon fills its windows, a second of samples may take this long
DAMAGED_EVERY = 10


class Fleet:
    """The bridges' sensors. All sound bridges send the same samples, and so do all damaged ones."""

    def __init__(self, config: Config, port: int, seconds: int, stagger_s: float) -> None:
        self._structures, self._hose, self._stagger_s = config.structures, Firehose(port), stagger_s
        self._seconds = [self._simulated(events, seconds) for events in ([], [Damage(0, 10.5, 11, 0.2)])]
        self.now_s = FILLED_S  # of the samples, from their start

    def fill(self, store: Store) -> None:
        """As if the daemon had been stopped just now, and had lost its checkpoints."""
        end_ns = START_NS + FILLED_S * NS
        for number, structure in enumerate(self._structures):
            past = self._seconds[_is_damaged(number)]
            store.journal.append(
                (structure.name, each) for second in range(FILLED_S) for each in past[second]
            )
        for structure in self._structures:
            store.record(
                structure, [Assessment(structure.name, end_ns, "learning")], store.journal.last_id(), end_ns
            )

    def send(self, seconds: int, started_s: float) -> None:
        """Each packet leaves as its last sample is taken, and sensor n's n staggers later."""
        sensors = self._structures[0].deck_ids
        for second in range(seconds):
            moments: dict[float, tuple[list, list]] = defaultdict(lambda: ([], []))
            for is_damaged, by_second in enumerate(self._seconds):
                for reading in by_second[self.now_s]:
                    turn = sensors.index(reading.sensor) if reading.quantity == "acceleration" else 0
                    moments[turn * self._stagger_s][is_damaged].append(encode("*", reading))
            self.now_s += 1
            for delay_s, messages in sorted(moments.items()):
                time.sleep(max(started_s + second + 1 + delay_s - time.time(), 0))
                self._hose.send(
                    (topic.replace("*", structure.name), body)
                    for number, structure in enumerate(self._structures)
                    for topic, body in messages[_is_damaged(number)]
                )

    def _simulated(self, events: list[Damage], seconds: int) -> dict[int, list[Reading]]:
        bridge = Bridge(self._structures[0], "dense", weather=Weather(0), events=events)
        seconds += FILLED_S + 2 * WARM_UP_S + LONGEST_START_S // CRAWL_S
        by_second = defaultdict(list)
        for reading in packets(bridge.stream(seconds, start_ns=START_NS, seed=2)):
            by_second[(reading.time_ns - START_NS) // NS].append(reading)
        return by_second


def _is_damaged(number: int) -> bool:
    return number % DAMAGED_EVERY == DAMAGED_EVERY - 1


def is_up_to_date(store: Store, config: Config, now_s: int) -> bool:
    reached = dict(store.db.execute("SELECT structure, max(time_ns) FROM results GROUP BY structure"))
    return all(reached[each.name] >= each.hop_edge_ns(START_NS + now_s * NS) for each in config.structures)


def written_bytes(store: Store, daemon: psutil.Process) -> int:
    """The kernel's count so far, once all that waits in SQLite's log has been copied to the database."""
    servers.eventually(lambda: not store.db.pragma("wal_checkpoint(FULL)"))
    return daemon.io_counters().write_bytes + psutil.Process().io_counters().write_bytes


def latencies_s(store: Store, origin_ns: int, started_s: float) -> list[float]:
    """From each window's last sample until its verdict was stored, since the samples' time `origin_ns`."""
    query = """SELECT latest.recorded_s - results.recorded_s FROM latest JOIN results USING (structure)
               ORDER BY results.rowid DESC LIMIT 1"""
    [behind_s] = store.db.execute(query).fetchone()  # the store's clock stands still while no daemon runs
    query = "SELECT recorded_s - ?1 - (time_ns - ?2) / 1e9 FROM results WHERE time_ns > ?2"
    return [each for [each] in store.db.execute(query, (started_s - behind_s, origin_ns))]


def measure(config: Config, store: Store, fleet: Fleet, daemon: psutil.Process, seconds: int) -> None:
    origin_ns, written = START_NS + fleet.now_s * NS, written_bytes(store, daemon)
    started_s, cpu_s = time.time(), sum(daemon.cpu_times()[:2])
    psutil.cpu_percent()
    fleet.send(seconds, started_s)
    servers.eventually(lambda: time.sleep(1) or is_up_to_date(store, config, fleet.now_s), 600)
    cpu_s, busy = sum(daemon.cpu_times()[:2]) - cpu_s, psutil.cpu_percent()
    written, latencies = written_bytes(store, daemon) - written, latencies_s(store, origin_ns, started_s)
    states = Counter(
        state for [state] in store.db.execute("SELECT state FROM results WHERE time_ns > ?", [origin_ns])
    )
    [saved] = store.db.execute("SELECT count(*) FROM checkpoints WHERE time_ns > ?", [origin_ns]).fetchone()
    sample_bytes = 4 * seconds * sum(each.sample_rate_hz * len(each.deck_ids) for each in config.structures)
    print(f"{states.total()} verdicts in {seconds} s: {dict(states)}; {saved} states were saved")
    print(f"CPU: {cpu_s:.1f} s, {cpu_s / seconds:.2f} of a core; the machine was {busy:.0f} % busy")
    print(f"memory: {daemon.memory_info().rss / 1e6:.0f} MB resident")
    print("latency: median {:.2f} s, 99th centile {:.2f} s".format(*np.percentile(latencies, [50, 99])))
    print(f"within 2 s: {np.mean(np.array(latencies) <= 2):.1%}")
    print(
        f"written: {written / seconds * DAY_S / 1e9:.2f} GB a day, {written / sample_bytes:.2f} × the samples"
    )
    print(f"waiting for delivery: {store.outbox.backlog()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bridges", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument(
        "--stagger-s", type=float, default=0, help="from one sensor's packet to the next one's"
    )
    parser.add_argument("--influxdb", action="store_true")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        stack.enter_context(threadpool_limits(1))
        broker = stack.enter_context(servers.durable_mosquitto(folder))
        tables = f'[mqtt]\nurl = "{broker.url}"\n'
        if args.influxdb:
            tables += f'[influxdb]\nurl = "{stack.enter_context(servers.InfluxDB(folder)).url}"\napi = "v1"\n'
        tables += "".join(servers.example_structure(f"bridge-{n}") for n in range(args.bridges))
        daemon = servers.Spanwatch(folder, tables)
        config = load_config(daemon.config)
        commission(config, network=True)
        fleet = Fleet(config, broker.port, args.seconds, args.stagger_s)
        store = stack.enter_context(Store(config.state_dir, durable=False))
        fleet.fill(store)

        launched_s = time.time()
        stack.enter_context(daemon)
        fleet.send(10, 0)
        while not is_up_to_date(store, config, fleet.now_s - 5):
            if time.time() - launched_s > LONGEST_START_S:
                raise TimeoutError("the daemon has not filled its windows")
            fleet.send(1, time.time() + min(args.bridges / 20, CRAWL_S - 1))
        print(f"filled every window from the journal in {time.time() - launched_s:.0f} s", flush=True)
        fleet.send(WARM_UP_S, time.time())
        measure(config, store, fleet, psutil.Process(daemon.process.pid), args.seconds)


if __name__ == "__main__":
    main()
