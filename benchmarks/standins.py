"""Verdicts on bridges that owe nothing to the project's simulator: `python -m benchmarks.standins`.

Each seed has its own baseline and network, and draws the hours, places and sizes of its cases.
"""

import argparse
from collections import Counter
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from spanwatch.commissioning.learning import learn_baseline
from spanwatch.detection.baseline import Baseline
from spanwatch.models.model import Model
from spanwatch.models.training.model import train
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import assess
from spanwatch.samples import NS
from testbed import box_girder, grillage
from testbed.grillage import HOUR_S, START_S, WINDOW_H, between
from testbed.standins import standin
from testbed.traffic import START_NS

SOUND_RECORDS = 3  # of the box girder, before its state changes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9000, help="the first")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=("box-girder", "grillage"))
    parser.add_argument("--losses", type=int, default=100, help="in the grillage's girders, for each seed")
    args = parser.parse_args()
    for seed in range(args.seed, args.seed + args.seeds):
        if args.only != "grillage":
            box_girder_states(seed)
        if args.only != "box-girder":
            baseline = grillage.baseline(seed)
            model = train(grillage.structure(), baseline, seed)
            print(
                f"grillage, seed {seed}: network {model.held_out_error:.3f}, linear {model.linear_error:.3f}"
            )
            grillage_cases(baseline, model, seed)
            girders(baseline, model, seed, args.losses)


def summarise(title: str, verdicts: Iterable[Assessment], onset_ns: int, window_s: float) -> None:
    """The states from a window after the onset, and when each thing was first told."""
    states, told, left = Counter[str](), {}, ()
    for verdict in verdicts:
        states[verdict.state] += verdict.time_ns >= onset_ns + window_s * NS
        for finding in (left := verdict.findings):
            what = f"{finding.level} {finding.cause} {finding.subject}".strip()
            told.setdefault(what, f"{what} at {(verdict.time_ns - onset_ns) / NS / 60:.0f} min")
    print(
        f"  {title}: {dict(+states)}; {', '.join(told.values()) or 'nothing'}; {len(left)} left", flush=True
    )


def box_girder_states(seed: int) -> None:
    """Odd seeds have windows of one record, and even ones the default."""
    structure = replace(box_girder.STRUCTURE, window_s=640 if seed % 2 else 1600, hop_s=80)
    onset_ns = START_NS + (box_girder.HEALTHY_RECORDS + SOUND_RECORDS) * box_girder.RECORD_S * NS
    for thermometer in (False, True):
        print(f"box girder, seed {seed}, {'with' if thermometer else 'without'} a thermometer")
        baseline = box_girder.baseline(seed, thermometer, structure)
        for state in ("healthy", "settled-40", "tilted") if thermometer else standin("box_girder").STATES:
            stream = box_girder.stream(["healthy"] * SOUND_RECORDS + [state] * 12, seed, thermometer)
            summarise(state, assess(structure, baseline, None, stream), onset_ns, structure.window_s)


def grillage_cases(baseline: Baseline, model: Model, seed: int) -> None:
    rng, structure = np.random.default_rng(seed), grillage.structure()

    def case(title: str, hours: float, onset_h: int = 0, passing: bool = False, **options) -> None:
        onset_h = onset_h or 48 + int(rng.integers(200))
        own = {key: options.pop(key) for key in ("mean_c", "thermometer", "state") if key in options}
        own.setdefault("state", between(onset_h, onset_h + (1 if passing else hours), **options))
        stream = grillage.stream(onset_h - 0.5, onset_h + hours, seed, **own)
        onset_ns = (START_S + onset_h * HOUR_S) * NS
        summarise(title, assess(structure, baseline, model, stream), onset_ns, structure.window_s)

    frost_c, hot_c, queue = -int(rng.integers(4)), int(rng.integers(26, 34)), int(rng.integers(4, 9)) * 100
    frost = {"mean_c": frost_c, "state": standin("grillage").freezing(frost_c)}
    case("a sound day", 24)
    case(f"a day of {hot_c} °C without a thermometer", 6, 82, mean_c=hot_c, thermometer=False)
    case(f"a night of {frost_c} °C", 12, 70, **frost)
    extended = learn_baseline(structure, [grillage.stream(70, 82, seed, **frost)], baseline)
    print(f"  that night extends the baseline to {len(extended.history.seconds)} windows")
    case("bearings that stay seized", 2, ice=10 ** rng.uniform(8, 9))
    case("a queue of 500 kg/m", 2, passing=True, queue=500)
    case(f"a queue of {queue} kg/m in the other lane", 2, passing=True, queue=queue, queue_lane=1)
    for soil in ((0.5, 1), (0.4, 0.4), tuple(rng.uniform(0.3, 0.8, 2).round(2).tolist())):
        case(f"scour to {soil}", 1.5, soil=soil)


def girders(baseline: Baseline, model: Model, seed: int, count: int) -> None:
    """One window each, at any hour, with 15 to 70 % lost over 2 to 8 m within a zone."""
    rng, structure, counts, errors = (
        np.random.default_rng([seed, 1]),
        grillage.structure(),
        Counter[str](),
        [],
    )
    for number in range(count):
        zone, pieces = structure.zones[rng.integers(len(structure.zones))], rng.integers(1, 5)
        from_m = zone.from_m + 2 * rng.integers((zone.to_m - zone.from_m) // 2 - pieces + 1)
        damage = int(zone.members[1]) - 1, from_m, from_m + 2 * pieces, rng.uniform(0.15, 0.7)
        hour, truth = 48 + int(rng.integers(200)), grillage.zone_loss(zone.name, damage)
        stream = grillage.stream(
            hour, hour + WINDOW_H, seed + number, state=between(0, np.inf, damage=[damage])
        )
        *_, verdict = assess(structure, baseline, model, stream)
        counts.update([verdict.state, f"by {verdict.sized_by}"], sensors=bool(verdict.faults))
        if own := verdict.zones.get(zone.name):
            errors.append(own.loss - truth)
            largest = max(verdict.zones, key=lambda name: verdict.zones[name].loss)
            counts.update(largest=largest == zone.name, covered=own.low <= truth <= own.high)
    print(f"  {count} losses: {dict(counts)}; error {np.sqrt(np.mean(np.square(errors))):.3f}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
