"""`spanwatch alerts`"""

import argparse
import re
from collections.abc import Sequence
from operator import attrgetter

from spanwatch.alerts.alert import LONGEST_SILENCE_S, Alert
from spanwatch.alerts.wording import alert_text, step_text
from spanwatch.cli.common import chosen, follow_demo, login, print_json
from spanwatch.config import Config, Structure
from spanwatch.errors import InputError
from spanwatch.report.documents import alert_document, step_document
from spanwatch.samples import DAY_S
from spanwatch.store.ledger import Ledger
from spanwatch.store.store import Store

UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": DAY_S}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = ("list", "show", "ack", "acknowledge", "silence", "close")
    parser.add_argument("action", nargs="?", choices=actions, default="list")
    parser.add_argument("id", nargs="?", type=int, metavar="ID", help="the alert to act on")
    parser.add_argument("--reason", metavar="TEXT", help="it is kept with the alert; closing needs one")
    parser.add_argument("--by", metavar="NAME", help="who acts, for the history; default: your login")
    parser.add_argument("--for", dest="length", metavar="TIME", help="of a silence, such as 30m, 8h or 2d")
    parser.add_argument("--all", action="store_true", help="list closed alerts too")


def run(args: argparse.Namespace) -> None:
    follow_demo(args)
    config, structures = chosen(args)
    with Store(config.state_dir) as store:
        if args.action == "list":
            alerts = _listed(store.alerts, config, structures, args.all)
        else:
            alerts = [_act(args, store.alerts)]
        history = store.alerts.history(alerts[0]) if args.action == "show" else []
    if args.json:
        for alert in alerts:
            print_json(
                alert_document(alert) | ({"history": list(map(step_document, history))} if history else {})
            )
    else:
        print("\n".join(map(alert_text, alerts)) or f"No {'' if args.all else 'open '}alerts.")
        for step in history:
            print(f"  {step_text(step)}")


def _listed(ledger: Ledger, config: Config, structures: Sequence[Structure], closed_too: bool) -> list[Alert]:
    """The daemon's own are among them, and those of a structure that left the config with one still open."""
    former = {alert.structure for alert in ledger.all_open()} - {each.name for each in config.structures}
    names = {None, *former, *(each.name for each in structures)}
    read = ledger.of if closed_too else ledger.open
    return sorted((alert for name in names for alert in read(name)), key=attrgetter("id"))


def _act(args: argparse.Namespace, ledger: Ledger) -> Alert:
    reason, by = (args.reason or "").strip() or None, args.by or login()
    if args.action == "close":
        if args.id is None or reason is None:
            raise InputError('say which alert and why: spanwatch alerts close ID --reason "inspected, ..."')
        return ledger.close(args.id, reason, by)
    if args.id is None:
        raise InputError(f"say which alert: spanwatch alerts {args.action} ID")
    if args.action == "silence":
        return ledger.silence(args.id, _seconds(args.length or ""), reason, by)
    if args.action != "show":
        return ledger.acknowledge(args.id, reason, by)
    if alert := ledger.get(args.id):
        return alert
    raise InputError(f"there is no alert {args.id}; `spanwatch alerts --all` lists them")


def _seconds(text: str) -> float:
    parts = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([smhd])", text)
    if not parts or (seconds := float(parts[1]) * UNITS_S[parts[2]]) > LONGEST_SILENCE_S:
        raise InputError("say for how long, up to 30 days: --for 30m, 8h or 2d; 0m ends a silence")
    return seconds
