"""The second paper's railway study: networks trained on the beam S, and tested on the richer model R.

.venv/bin/python -m benchmarks.railway
"""

import argparse

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from benchmarks import modal_study as study
from benchmarks.twin_girder import WIDTH_M, twin_girder
from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import EXAMPLES, load_config
from spanwatch.models.training.classifier import KEPT_VARIANCE, Search, train_classifier
from spanwatch.models.training.model import train
from spanwatch.monitor.monitor import assess
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage
from spanwatch.structures.calibration import modes_of
from spanwatch.structures.surrogate import surrogate_search
from spanwatch.structures.twin import model_of

MODES = 4
SCENARIOS = {
    "S1 healthy": [],
    "S2 flange at 19 m": [Damage(0, 18, 20, 0.9, "flange-left")],
    "S3 flange at 11 m": [Damage(0, 10, 12, 0.9, "flange-left")],
    "S4 flange at 33 m": [Damage(0, 32, 34, 0.9, "flange-right")],
    "S5 slab at 19 m": [Damage(0, 18, 20, 0.5, "slab-*")],
    "S6 slab at 9 m": [Damage(0, 8, 10, 0.5, "slab-*")],
    "S7 half slab at 28 m": [Damage(0, 26, 30, 0.5, "slab-left")],
}
NOISES = {"the paper's noise": study.Noise(), "a tenth of it": study.Noise(0.001, 0.005, 0.0004)}
CVS = (0.01, 0.03, 0.05, 0.1)


def modes_of_r(real):
    """In each scenario, as the mean of both girders, in which torsion cancels."""
    model = model_of(real)
    sensors = sum(model.readings([replace(s, y_m=y_m) for s in real.sensors]) for y_m in (0, WIDTH_M))
    for events in SCENARIOS.values():
        modes = modes_of(model, sensors, Bridge(real, events=events).condition(model, 0, 0), 12)
        yield modes.subset(np.sort(np.argsort(-np.linalg.norm(modes.shapes, axis=1))[:MODES]))


def calibrated(model, sensors, target_hz):
    """E and G from the frequencies alone, by surrogate-assisted evolution, as in the paper."""
    patterns = np.array([unknown.pattern for unknown in model.unknowns() if unknown.depth == 0])

    def gaps(values):
        return model.modes(-np.expm1(values @ patterns), MODES)[0] / target_hz - 1

    condition = -np.expm1(surrogate_search(gaps, np.zeros(2), np.full(2, -1.0), np.ones(2)) @ patterns)
    return condition, modes_of(model, sensors, condition, MODES)


def classifiers(drawn, real, search, seed):
    model, of_r = model_of(drawn), list(modes_of_r(real))
    sensors = model.readings(drawn.sensors)
    condition, healthy = calibrated(model, sensors, of_r[0].hz)
    print(f"Model R: {of_r[0].hz.round(3)} Hz. Model S, calibrated: {healthy.hz.round(3)} Hz.")
    exact, severities = study.one_at_a_time(
        model, sensors, condition, healthy, range(2, 100, 5), np.arange(1, 17) / 40
    )
    tests = np.array([study.features(modes, healthy) for modes in of_r])
    residual = exact[0] - tests[0]
    for label, noise in NOISES.items():
        rng = np.random.default_rng(seed)
        learning, held, bound = study.data_sets(exact, severities, MODES, noise, rng)
        print(f"\nWith {label}, on scenarios of S that were held out (true × predicted class):")
        study.print_score("Bayes", bound)
        networks = {}
        for kind in KEPT_VARIANCE:
            networks[kind] = network = train_classifier(learning, kind, search, seed)
            note = f"{network.filter.components} components, {network.architecture}"
            study.print_score(kind, network.score(held), note)
        print(f"  {'Exact modes of R':22}{'f1':>7}  {'without the residual: N1, N2, N3':36}with it")
        for name, row in zip(SCENARIOS, tests, strict=True):
            opinions = (study.opinion(n, row + added) for added in (0, residual) for n in networks.values())
            print(f"  {name:22}{row[0] / tests[0, 0] - 1:7.1%}  " + "".join(f"{o:12}" for o in opinions))
        sweep(networks, tests[0], residual, noise, rng)


def sweep(networks, healthy, residual, trained, rng):
    print(f"  Healthy R with the residual, classed undamaged by N1/N2/N3, in %. Shape CV across: {CVS}")

    def shares(noise):
        rows = study.normalised(noise.added(np.tile(healthy, (1000, 1)), MODES, rng), MODES) + residual
        return "/".join(
            f"{100 * np.mean(n.probabilities(rows).argmax(axis=1) == 0):.0f}" for n in networks.values()
        )

    print(f"    as trained         {shares(trained):>12}")
    for cv in CVS:
        print(f"    frequency CV {cv:<6}" + "".join(f"{shares(study.Noise(cv, each)):>12}" for each in CVS))


def monitored(drawn, real, seed):
    baseline = learn_baseline(drawn, [Bridge(real).stream(8 * drawn.window_s, seed=seed)])
    model = train(drawn, baseline, seed)
    paired = baseline.setup.frequency_hz[model.physics.pairing.measured]
    print(f"\nThe monitor with S, on accelerations of R: modes at {baseline.setup.frequency_hz.round(2)}")
    print(f"Hz, of which S has {paired.round(2)}, with a misfit of {model.physics.pairing.misfit:.1%}.")
    for i, (name, events) in enumerate(SCENARIOS.items(), 1):
        *_, verdict = assess(
            drawn, baseline, model, Bridge(real, events=events).stream(drawn.window_s, seed=seed + i)
        )
        place = "" if verdict.location_m is None else f"at {verdict.location_m:.1f} m"
        print(f"  {name:22}{verdict.state:10}{place:12}{study.advice(verdict):12}{verdict.reason or ''}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=100, help="those below 100 served in development")
    parser.add_argument("--candidates", type=int, default=5, help="architectures; the paper tries 100")
    parser.add_argument("--only", choices=("classifiers", "monitor"))
    args = parser.parse_args()
    drawn = load_config(EXAMPLES / "railway.toml").structures[0]
    real = replace(drawn, beam=None, frame=twin_girder())
    if args.only != "monitor":
        classifiers(drawn, real, Search(args.candidates, 500, 16_000, folds=5), args.seed)
    if args.only != "classifiers":
        monitored(drawn, real, args.seed)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
