"""`spanwatch demo`"""

import argparse
import logging
import re
import shlex
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import groupby, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from spanwatch.alerts.alert import Notice
from spanwatch.alerts.links import Links
from spanwatch.alerts.notification import notification
from spanwatch.cli.common import DEMO_PREFIX, print_json, until_stopped
from spanwatch.commissioning.files import baseline_path, model_path
from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import EXAMPLES, Config, Http, Mqtt, Retention, load_config
from spanwatch.daemon.service import Daemon
from spanwatch.models.training.model import train
from spanwatch.report.documents import alert_document
from spanwatch.samples import DAY_S, NS, Reading
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.broker import embedded_broker
from spanwatch.simulator.events import Damage
from spanwatch.simulator.publisher import publish
from spanwatch.store.store import Store
from spanwatch.wording import clock_time, percent

log = logging.getLogger(__name__)

TRAFFIC = "moderate"
BASELINE_S = 3200
DAMAGE_AT_S = 2100
DAMAGED_ZONE, LOSS = 1, 0.2
CALM, FAST, SLOW = 10, 100, 20  # times real time: when healthy, while damage fills the window, and after
LENGTH_S = 30 * DAY_S


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--until-alert", action="store_true", help="end at the first damage alert")
    parser.epilog = "It needs no config, and leaves nothing behind."


def run(args: argparse.Namespace) -> None:
    with until_stopped(), ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix=DEMO_PREFIX)))
        path = (EXAMPLES / "three-span.toml").copy(folder / "config.toml")
        config = replace(
            load_config(path),
            mqtt=Mqtt(stack.enter_context(embedded_broker()), "3.1.1"),
            http=Http("127.0.0.1:0"),
            retention=Retention(samples_days=0.01, results_days=0.1),
        )
        with threadpool_limits(1):  # on a busy machine, more threads only wait for each other
            _commission(config)
        pool = stack.enter_context(ThreadPoolExecutor(1))
        daemon = stack.enter_context(Daemon(config))
        if not daemon.subscribed.wait(30):
            raise ConnectionError("the embedded broker does not answer")
        log.info("open %s to see the bridge live", daemon.url)
        log.info("in another terminal, try: spanwatch status -c %s", path)
        traffic = pool.submit(_send_traffic, config, daemon.stopping, FAST if args.until_alert else CALM)
        notice = _await_damage(config, daemon.stopping, traffic)
        if notice and args.json:
            print_json(alert_document(notice.alert))
        elif notice:
            text = "\n".join(notification(notice, Links(daemon.url, daemon.links.key)))
            option = f" -c {shlex.quote(str(path))}"
            text = re.sub(r"spanwatch alerts \w+ \d+", lambda command: command[0] + option, text)
            print("\nALERT", text, end="\n\n", flush=True)
        if not args.until_alert:
            log.info("watch the loss settle at %s; Ctrl-C ends the demo", daemon.url)
            traffic.result()


def _commission(config: Config) -> None:
    [structure] = config.structures
    log.info("learning the healthy bridge from %d s of simulated traffic", BASELINE_S)
    baseline = learn_baseline(structure, [Bridge(structure, TRAFFIC).stream(BASELINE_S, seed=1)])
    baseline.save(baseline_path(config, structure))
    log.info("training the network")
    train(structure, baseline, quick=True).save(model_path(config, structure))


def _send_traffic(config: Config, stopping: Event, healthy_speed: int) -> None:
    [structure] = config.structures
    zone = structure.zones[DAMAGED_ZONE]
    start_s = (int(time.time()) - DAMAGE_AT_S) // 60 * 60
    when = clock_time((start_s + DAMAGE_AT_S) * NS)
    wait_s = (DAMAGE_AT_S - structure.window_s) / healthy_speed
    log.info(
        "time runs fast: in about %.0f s it is %s, and %s loses %s", wait_s, when, zone.name, percent(LOSS)
    )

    def speed(reading: Reading) -> int | None:
        elapsed_s = reading.time_ns / NS - start_s
        if elapsed_s < structure.window_s:
            return None
        if elapsed_s < DAMAGE_AT_S:
            return healthy_speed
        return FAST if elapsed_s < DAMAGE_AT_S + structure.window_s else SLOW

    damage = [Damage(DAMAGE_AT_S, zone.from_m, zone.to_m, LOSS)]
    stream = Bridge(structure, TRAFFIC, events=damage).stream(LENGTH_S, start_ns=start_s * NS, seed=2)
    for pace, readings in groupby(takewhile(lambda _: not stopping.is_set(), stream.readings()), speed):
        publish(config.mqtt.url, structure, readings, pace)


def _await_damage(config: Config, stopping: Event, traffic: Future[None]) -> Notice | None:
    """The first damage alert that people would hear of, unless the daemon stops before it."""
    with Store(config.state_dir) as store:
        while not stopping.wait(0.1):
            if traffic.done():
                traffic.result()
            for alert in store.alerts.of(config.structures[0].name):
                if alert.kind == "damage" and alert.told:
                    return Notice(alert, "opened", store.alerts.evidence(alert))
    return None
