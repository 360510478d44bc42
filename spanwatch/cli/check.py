"""`spanwatch check`"""

import argparse
import logging
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from spanwatch.alerts.links import Links
from spanwatch.cli.common import chosen, print_json
from spanwatch.commissioning import listening
from spanwatch.commissioning.custody import has_had_baseline, sensor_changes
from spanwatch.commissioning.files import baseline_path, load_commissioning, load_slow_baseline, model_path
from spanwatch.commissioning.habits import quantities_of
from spanwatch.config import Config, InfluxDB, Structure
from spanwatch.errors import InputError
from spanwatch.outputs.delivery import Undelivered
from spanwatch.outputs.heartbeat import heartbeat_url
from spanwatch.outputs.influx import Influx
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.notify import Recipient, recipients
from spanwatch.store.salvage import verified_bytes
from spanwatch.store.store import Store
from spanwatch.wording import listed

log = logging.getLogger(__name__)


@dataclass
class Result:
    subject: str
    found: str = ""
    problems: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    status: int = 0  # to exit with


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=15, help="to listen; 0 leaves the sensors out")
    parser.add_argument("--skew-ms", type=float, default=50, help="allowed between clocks (default 50)")
    parser.add_argument("--notify", action="store_true", help="send a test to every recipient")
    parser.epilog = (
        "It can run beside the daemon. It exits with 2 for a bad config, and 1 for other problems."
    )


def run(args: argparse.Namespace) -> int:
    config, structures = chosen(args)
    if not (0 <= args.seconds <= 3600 and args.skew_ms > 0):
        raise InputError("--seconds must be from 0 to 3600, and --skew-ms above 0")
    status = 0
    for result in _results(
        replace(config, structures=structures), args.seconds, args.skew_ms / 1000, args.notify
    ):
        status = max(status, result.status)
        if args.json:
            facts = {key: getattr(result, key) for key in ("subject", "found", "problems", "cautions")}
            print_json({"ok": not result.status, **facts})
        else:
            print(f"{'FAIL' if result.status else 'ok':4}  {result.subject}: {result.found}".rstrip())
            for line in (*result.problems, *(f"note: {caution}" for caution in result.cautions)):
                print(f"        {line}", flush=True)
    return status


def _results(config: Config, seconds: float, skew_s: float, notify: bool) -> Iterator[Result]:
    yield (notifications := _tried("notifications", partial(_notifications, config)))
    if notify and not notifications.status:
        for recipient in recipients(config.alerts, Links(config.http.page_url)):
            yield _tried(recipient.name, partial(_test, recipient))
    yield _tried("state_dir", partial(_store, config))
    if config.influxdb:
        yield _tried("InfluxDB", partial(_influxdb, config.influxdb))
    for structure in config.structures:
        yield _tried(structure.name, partial(_commissioning, config, structure))
    heard: dict[str, dict[str, listening.Heard]] = {}

    def listen() -> str:
        heard.update(listening.listen(config, seconds))
        return f"connected to {config.mqtt.url}"

    if seconds:
        log.info("listening for %g s", seconds)
    yield (broker := _tried("broker", listen))
    if seconds and not broker.status:
        for structure in config.structures:
            yield from _sensors(structure, heard.get(structure.name, {}), skew_s)


def _sensors(structure: Structure, heard: dict[str, listening.Heard], skew_s: float) -> Iterator[Result]:
    names = *structure.accelerometer_ids, *(sensor.id for sensor in structure.sensors)
    sensors = {sensor: listening.Heard() for sensor in names} | heard
    for sensor, record in sensors.items():
        subject = f"{structure.name}/{sensor if sensor.isprintable() else repr(sensor)}"
        problems = tuple(listening.problems(structure, sensor, sensors, skew_s))
        cautions = tuple(listening.cautions(structure, sensor, record))
        yield Result(subject, listening.description(record), problems, cautions, int(bool(problems)))


def _tried(subject: str, test: Callable[[], str]) -> Result:
    try:
        return Result(subject, test())
    except (InputError, OSError, Undelivered, sqlite3.Error) as error:
        return Result(subject, problems=(str(error),), status=2 if isinstance(error, InputError) else 1)


def _notifications(config: Config) -> str:
    people, heartbeat = recipients(config.alerts), heartbeat_url(config.alerts)
    unheard = [s for s in config.structures if not any(each.hears(s.name, "warning") for each in people)]
    if real := [structure.name for structure in unheard if not structure.simulated]:
        raise InputError(f"nobody would hear of an alert at {', '.join(real)}; add a URL to alerts.notify")
    return f"{len(people)} recipient(s), and {'a' if heartbeat else 'no'} heartbeat"


def _test(recipient: Recipient) -> str:
    recipient.test()
    return "it accepted a test; see that it arrived"


def _store(config: Config) -> str:
    megabytes = verified_bytes(config.state_dir) / 1e6
    return f"{config.state_dir} can be written, and holds {megabytes:.0f} MB of sound data"


def _influxdb(settings: InfluxDB) -> str:
    Influx(settings, [], Metrics()).test()
    return f"{settings.url} takes writes to {settings.bucket}"


def _commissioning(config: Config, structure: Structure) -> str:
    learned = [_deck(config, structure)] if structure.deck_ids else []
    slow, quantities = load_slow_baseline(config, structure), quantities_of(structure)
    if lacking := [
        name for name, quantity in quantities.items() if not (slow and slow.habit(name, quantity))
    ]:
        learned.append(f"no baseline yet for {listed(lacking)}, so a change there goes unseen")
    elif quantities:
        learned.append("its cables and slow channels have a baseline")
    return "; ".join(learned)


def _deck(config: Config, structure: Structure) -> str:
    baseline, model = load_commissioning(config, structure)
    if not baseline:
        with Store(config.state_dir) as store:
            if has_had_baseline(store, structure):
                raise InputError(
                    f"{baseline_path(config, structure)} is missing; put it back, or learn a new one"
                )
        return "no baseline yet, so it reports modes alone"
    if not model and model_path(config, structure).exists():
        raise InputError("its model does not fit its baseline or config; run `spanwatch train` again")
    has = "it has a baseline" + (" and a model" if model else ", but no model to place damage")
    return "; ".join([has, *(change.summary for change in sensor_changes(structure, baseline))])
