"""`spanwatch train`"""

import argparse

from threadpoolctl import threadpool_limits

from spanwatch.cli.common import print_json, selected
from spanwatch.errors import InputError
from spanwatch.models.baseline import Baseline
from spanwatch.models.model import train
from spanwatch.models.sensitivity import Limit, blind_spots, detection_limits
from spanwatch.models.twin import beam_of
from spanwatch.report.wording import percent
from spanwatch.store.commissioning import baseline_path, model_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="a quarter of the time, for a rougher network")


def run(args: argparse.Namespace) -> None:
    config, structure = selected(args)
    elements = beam_of(structure).elements
    if not baseline_path(config, structure).exists():
        raise InputError(f"{structure.name} has no baseline yet: run `spanwatch baseline` first")
    baseline = Baseline.load(baseline_path(config, structure), structure)
    with threadpool_limits(1):
        model = train(structure, baseline, args.seed, args.quick)
        model.save(model_path(config, structure))
        limits = detection_limits(structure, baseline, model.scan)
    deck, supports = limits[:elements], [limit for limit in limits if limit.site.kind != "deck"]
    if args.json:
        print_json(
            {
                "structure": structure.name,
                "mirrored": model.mirrored,
                "fold_errors": model.fold_errors,
                "held_out_error": model.held_out_error,
                "detectable": [
                    {"from_m": d.site.from_m, "to_m": d.site.to_m, "loss": d.severity} for d in deck
                ],
                "supports": [
                    {"name": s.site.name, "kind": s.site.kind, "severity": s.severity} for s in supports
                ],
                "blind_m": blind_spots(deck),
            }
        )
        return
    print(
        f"Trained {structure.name} on {len(model.pairing.measured)} modes, {'with' if model.mirrored else 'without'} mirroring."
    )
    print(
        f"Error in a zone's loss, on scenarios held out: {percent(model.held_out_error)} (root mean square)."
    )
    print("The smallest loss in one element that one window detects:")
    for limit in deck:
        print(f"  {limit.site.from_m:6.1f} to {limit.site.to_m:6.1f} m  {_bar(limit)}")
    blind = [f"from {start:g} to {end:g} m" for start, end in blind_spots(deck)]
    blind += [f"to {s.site.name} being {s.site.kind.split()[0]}" for s in supports if s.severity is None]
    print(f"Blind {', '.join(blind)}." if blind else "There are no blind spots.")


def _bar(limit: Limit) -> str:
    if limit.severity is None:
        return "  none"
    return f"{100 * limit.severity:4.0f} %  {'#' * round(50 * limit.severity)}"
