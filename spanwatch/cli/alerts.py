"""`spanwatch alerts`"""

import argparse

from spanwatch.cli.common import chosen, print_json
from spanwatch.errors import InputError
from spanwatch.monitor.alerts import DAEMON
from spanwatch.report.documents import alert_document
from spanwatch.report.wording import alert_text
from spanwatch.store.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "close"), default="list")
    parser.add_argument("id", nargs="?", type=int, metavar="ID", help="the alert to close")
    parser.add_argument("--reason", metavar="TEXT", help="why it is closed; it is kept with the alert")
    parser.add_argument("--all", action="store_true", help="list closed alerts too")


def run(args: argparse.Namespace) -> None:
    config, structures = chosen(args)
    with Store(config.state_dir) as store:
        if args.action == "list":
            alerts = [alert for structure in (*structures, DAEMON) for alert in store.alerts(structure.name)]
            alerts = [alert for alert in alerts if args.all or alert.closed_ns is None]
        elif args.id is not None and 0 < args.id < 2**63 and (args.reason or "").strip():
            alerts = [store.close_alert(args.id, args.reason.strip())]
        else:
            raise InputError('say which alert and why: spanwatch alerts close ID --reason "inspected, ..."')
    if args.json:
        for alert in alerts:
            print_json(alert_document(alert))
    else:
        print("\n".join(map(alert_text, alerts)) or f"No {'' if args.all else 'open '}alerts.")
