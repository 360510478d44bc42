"""Modes missed and false modes listed, on families of simulated records: `python -m benchmarks.selection`."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

import spanwatch
from benchmarks.peers import PEERS, Peer, Peers
from spanwatch.modal import selection
from spanwatch.modal.results import Spurious
from spanwatch.samples import Array
from testbed import records
from testbed.records import Record
from testbed.standins import standin

Listing = tuple[Array, Array]  # frequencies in Hz, and whether each is marked as uncertain


def main() -> None:
    families = {family.__name__: family for family in (*records.OWN, hundred_periods)}
    families |= {family.__name__: family for family in records.STANDINS if standin("recording")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", choices=families, help="default: all")
    parser.add_argument("--seed", type=int, default=9100, help="the first")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=(), help="run these too")
    parser.add_argument("--rules", action="store_true", help="take each rule out in turn")
    args = parser.parse_args()
    with ExitStack() as stack:
        tools: dict[str, Callable[[Record], Listing]] = {"spanwatch": own}
        if args.rules:
            tools |= {f"without {rule.name}": partial(own, without=rule) for rule in Spurious}
        if args.peers:
            peers = stack.enter_context(Peers())
            tools |= {peer: partial(of_peer, peers, peer) for peer in args.peers}
        totals = np.zeros((len(tools), 6), int)
        for name in args.families or families:
            drawn = map(families[name], range(args.seed, args.seed + args.seeds))
            counts = np.sum([[count(each, tool(each)) for tool in tools.values()] for each in drawn], axis=0)
            print(name, *rows(list(tools), counts), sep="\n", flush=True)
            totals += counts
        print("all", *rows(list(tools), totals), sep="\n")


def hundred_periods(seed: int) -> Record:
    """The lowest mode alone of `records.faint`, which has just 100 periods."""
    return replace(records.faint(seed), due=slice(1))


def own(record: Record, without: Spurious | None = None) -> Listing:
    with patch.object(selection, "RULES", selection.RULES - {without}):
        modes = spanwatch.identify(record.samples, record.fs).modes
    return np.array([m.frequency_hz for m in modes]), np.array([m.uncertain is not None for m in modes], bool)


def of_peer(peers: Peers, peer: Peer, record: Record) -> Listing:
    hz = peers.identify(peer, record.samples, record.fs).frequencies_hz
    return hz, np.zeros(len(hz), bool)


def count(record: Record, listing: Listing) -> list[int]:
    found, false = record.score(listing[0])
    return [found.sum(), len(found), found.all(), 1, false.sum(), (false & listing[1]).sum()]


def rows(tools: list[str], counts: Array) -> Iterator[str]:
    for tool, (found, due, whole, drawn, false, marked) in zip(tools, counts, strict=True):
        yield (
            f"  {tool:22} {found:4} of {due:4} modes, all in {whole:3} of {drawn:3} records; "
            f"{false:3} false, of which {marked} are marked as uncertain"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
