"""Random bridges, each commissioned from its drawings alone, with no tuning.

    .venv/bin/python -m benchmarks.random_bridges

As built, a bridge's stiffness is up to 20 % off its drawings, its elements scatter by 5 %, and its bearings
resist rotation. It is watched while healthy, and then loses 25 % over 2 m at one place after another,
with one window for each.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config.structure import Beam, Sensor, Structure, Support
from spanwatch.errors import InputError
from spanwatch.models.sensitivity import blind_spots, detection_limits
from spanwatch.models.training.model import train
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import assess
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage

HEALTHY_S = 4 * 3600
LOSS, EXTENT_M = 0.25, 2.0


def random_bridge(number: int) -> tuple[Structure, Bridge]:
    """As drawn, and as built."""
    rng = np.random.default_rng(number)
    spans = np.round(rng.uniform(18, 45) * rng.uniform(0.7, 1, 1 + number % 5), 1)
    mass, hz = rng.uniform(8e3, 2e4), rng.uniform(80, 120) / spans.max()
    stiffness = mass * (2 * hz * spans.max() ** 2 / np.pi) ** 2
    starts = np.cumsum(spans) - spans
    places = starts[:, None] + spans[:, None] * (
        np.array([0.25, 0.5, 0.75]) + rng.uniform(-0.05, 0.05, (len(spans), 3))
    )
    sensors = tuple(Sensor(f"A{i}", x_m) for i, x_m in enumerate(places.round(1).ravel().tolist(), 1))
    beam = Beam(tuple(spans.tolist()), float(stiffness), mass)
    drawn = Structure(f"bridge{number}", 100, sensors, hop_s=100, beam=beam)
    grips = 4 * stiffness / spans.max() * rng.uniform(0.02, 0.25, len(spans) + 1)
    built = structs.replace(
        beam,
        bending_stiffness_n_m2=stiffness * rng.uniform(0.8, 1.2),
        supports=tuple(Support(i, None, grip) for i, grip in enumerate(grips, 1)),
        element_m=min(2.0, spans.sum() / 35),  # not the mesh of the drawings' model
    )
    traffic = str(rng.choice(["sparse", "moderate"]))
    return drawn, Bridge(structs.replace(drawn, beam=built), traffic, scatter=0.05, build_seed=number)


def _covered(drawn: Structure, verdict: Assessment, x_m: float) -> bool:
    """Whether the interval of the zone that holds `x_m` holds the loss that is uniform over it."""
    zone = next(zone for zone in drawn.watched_zones if x_m <= zone.to_m)
    inside_m = min(x_m + EXTENT_M / 2, zone.to_m) - max(x_m - EXTENT_M / 2, zone.from_m)
    flexibility = LOSS / (1 - LOSS) * inside_m / (zone.to_m - zone.from_m)
    given = verdict.zones.get(zone.name)
    return given is not None and given.low <= flexibility / (1 + flexibility) <= given.high


def study(number: int, places: int, quick: bool) -> Counter[str]:
    drawn, built = random_bridge(number)
    baseline = learn_baseline(drawn, [built.stream(HEALTHY_S, seed=0)])
    model = train(drawn, baseline, quick=quick)
    blind = blind_spots(detection_limits(drawn, baseline, model.scan)[: model.scan.singles])
    healthy = list(assess(drawn, baseline, model, built.stream(HEALTHY_S, seed=1)))
    counts = Counter(
        modes=baseline.layout.modes,
        paired=len(model.physics.pairing.measured),
        healthy=len(healthy),
        false=sum(verdict.state == "damaged" for verdict in healthy),
        misadvised=sum(not v.advice or v.advice.condition != "undamaged" for v in healthy),
    )
    supports_m = np.array(drawn.supports_m)
    for i in range(places):
        x_m = EXTENT_M / 2 + (i + 0.5) / places * (supports_m[-1] - EXTENT_M)
        damaged = replace(built, events=[Damage(0, x_m - EXTENT_M / 2, x_m + EXTENT_M / 2, LOSS)])
        *_, verdict = assess(drawn, baseline, model, damaged.stream(drawn.window_s, seed=2 + i))
        span_m = np.diff(supports_m)[np.searchsorted(supports_m, x_m) - 1]
        detected, declared = verdict.state == "damaged", any(start <= x_m <= end for start, end in blind)
        located = detected and verdict.location_m is not None
        placed = located and abs(verdict.location_m - x_m) <= span_m / 10
        counts.update(
            places=1,
            detected=int(detected),
            placed=int(placed),
            misplaced=int(located and not placed),
            declared=int(declared),
            foreseen=int(declared and not detected),
            sized=int(detected and bool(verdict.zones)),
            covered=int(detected and _covered(drawn, verdict, x_m)),
        )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--first", type=int, default=200, help="those below 200 served in development")
    parser.add_argument("--bridges", type=int, default=20)
    parser.add_argument("--places", type=int, default=20, help="of damage, evenly along each deck")
    parser.add_argument("--full", action="store_true", help="train in full, not as `train --quick` does")
    args = parser.parse_args()

    columns = ("modes", "paired", "false", "detected", "placed", "misplaced", "declared", "foreseen")
    print(f"bridge  {'spans, m':28}" + "".join(f"{name:>10}" for name in columns))
    total, shares = Counter[str](), []
    for number in range(args.first, args.first + args.bridges):
        label = (
            f"{number:6}  {' + '.join(f'{span:.0f}' for span in random_bridge(number)[0].beam.spans_m):28}"
        )
        try:
            counts = study(number, args.places, not args.full)
            print(label + "".join(f"{counts[name]:10}" for name in columns), flush=True)
        except InputError as error:
            counts = Counter(places=args.places)
            print(f"{label}refused: {error}")
        total.update(counts)
        shares.append(counts["placed"] / args.places)
    missed = total["places"] - total["detected"]
    print(f"Healthy windows: {total['healthy']}, {total['false']} called damaged.")
    print(f"The classifier calls {total['misadvised']} of them anything but undamaged.")
    print(f"Of {total['places']} losses, {total['detected']} detected and {total['placed']} placed.")
    print(f"Losses by zone were given for {total['sized']}; {total['covered']} intervals hold the truth.")
    print(f"Placed over 80 % of the deck: {sum(s >= 0.8 for s in shares)} bridges; worst {min(shares):.0%}.")
    print(
        f"Places declared blind: {total['declared']}, holding {total['foreseen']} of the {missed} undetected."
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
