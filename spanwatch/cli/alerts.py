"""`spanwatch alerts`"""

import argparse
import re

from spanwatch.alerts.policy import DAEMON, Alert
from spanwatch.alerts.wording import alert_text
from spanwatch.cli.common import chosen, print_json
from spanwatch.errors import InputError
from spanwatch.report.documents import alert_document
from spanwatch.samples import DAY_S
from spanwatch.store.store import Store

UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": DAY_S}
LONGEST_SILENCE_S = 30 * DAY_S


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = ("list", "ack", "acknowledge", "silence", "close")
    parser.add_argument("action", nargs="?", choices=actions, default="list")
    parser.add_argument("id", nargs="?", type=int, metavar="ID", help="the alert to act on")
    parser.add_argument("--reason", metavar="TEXT", help="it is kept with the alert; closing needs one")
    parser.add_argument("--for", dest="length", metavar="TIME", help="of a silence, such as 30m, 8h or 2d")
    parser.add_argument("--all", action="store_true", help="list closed alerts too")


def run(args: argparse.Namespace) -> None:
    config, structures = chosen(args)
    with Store(config.state_dir) as store:
        if args.action == "list":
            alerts = [alert for structure in (*structures, DAEMON) for alert in store.alerts(structure.name)]
            alerts = [alert for alert in alerts if args.all or alert.closed_ns is None]
        else:
            alerts = [_act(args, store)]
    if args.json:
        for alert in alerts:
            print_json(alert_document(alert))
    else:
        print("\n".join(map(alert_text, alerts)) or f"No {'' if args.all else 'open '}alerts.")


def _act(args: argparse.Namespace, store: Store) -> Alert:
    reason = (args.reason or "").strip() or None
    if args.action == "close":
        if args.id is None or reason is None:
            raise InputError('say which alert and why: spanwatch alerts close ID --reason "inspected, ..."')
        return store.close_alert(args.id, reason)
    if args.id is None:
        raise InputError(f"say which alert: spanwatch alerts {args.action} ID")
    if args.action == "silence":
        return store.silence_alert(args.id, _seconds(args.length or ""), reason)
    return store.acknowledge_alert(args.id, reason)


def _seconds(text: str) -> float:
    parts = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([smhd])", text)
    if not parts or (seconds := float(parts[1]) * UNITS_S[parts[2]]) > LONGEST_SILENCE_S:
        raise InputError("say for how long, up to 30 days: --for 30m, 8h or 2d; 0m ends a silence")
    return seconds
