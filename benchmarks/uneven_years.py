"""False alarms under uneven weather: `python -m benchmarks.uneven_years`.

The stand-in grillage has sun on one side, asphalt and rubber that stiffen in the cold, and bearings that
seize in frost. A day of its waveforms gives the reference and the sampling error. The baseline's weather and
the years that follow are then simulated at the level of modes, for the eight lowest.
"""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from threadpoolctl import threadpool_limits

from benchmarks.years import report
from spanwatch.commissioning.choosing import Choice
from spanwatch.commissioning.learning import learn_baseline
from spanwatch.commissioning.summary import relearned
from spanwatch.detection.baseline import Baseline
from spanwatch.detection.history import History
from spanwatch.detection.thermometry import Thermometry
from spanwatch.modal.change import Change
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.verdict import Judge
from spanwatch.samples import DAY_S, NS, Array, Scalar
from spanwatch.simulator.weather import Weather
from spanwatch.structures.pairing import Reference
from spanwatch.structures.twin import measured_modes
from testbed import grillage
from testbed.standins import standin

MODES, FIRST_DAY, ICE = 8, 200, 3e8
GRID = (
    np.arange(-25, 46, 5),
    (-4, 0, 4),
    (0, 4, 8, 12),
    (0, 0.1, 0.3, 0.6, 1),
)  # deck, air less deck, sun, ice


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9000)
    parser.add_argument("--years", type=float, default=10)
    parser.add_argument("--learn-days", type=int, default=365, help="from the middle of July on")
    parser.add_argument("--no-thermometer", action="store_true")
    args = parser.parse_args()
    structure, hz = grillage.structure(), standin("grillage").modes()[0][:MODES]
    day = learn_baseline(structure, [grillage.stream(0, 24, args.seed)], choice=Choice(only=hz.tolist()))
    climate = Climate(day, args.seed, not args.no_thermometer)
    times_ns, changes, lagged = zip(*climate.windows(FIRST_DAY, args.learn_days), strict=True)
    seconds, values = (
        np.full(len(changes), structure.window_s),
        np.array([change.value for change in changes]),
    )
    baseline = relearned(day, History.of(times_ns, seconds, values, lagged))

    def verdicts() -> Iterator[Assessment]:
        judge, environment = Judge(structure, baseline, None), baseline.normal.environment
        for time_ns, change, _ in climate.windows(FIRST_DAY + args.learn_days, round(365 * args.years)):
            drivers = environment.drivers(climate.thermometry.read(baseline.history.thermometers))
            draft = Assessment(structure.name, time_ns, "inconclusive")
            yield judge.judge(draft, change, drivers, structure.window_s, steady=True)

    report(f"seed {args.seed}, {args.learn_days} days learned, {args.years:g} years", verdicts())


class Climate:
    def __init__(self, day: Baseline, seed: int, thermometer: bool) -> None:
        self._model, self._weather, self._rng = (
            standin("grillage"),
            Weather(seed),
            np.random.default_rng(seed),
        )
        self._window_s, self._has_thermometer, self.thermometry = (
            grillage.structure().window_s,
            thermometer,
            Thermometry(),
        )
        self._sampling = day.normal.sampling / self._window_s
        power, directions = np.linalg.eigh(self._sampling)
        self._root = (directions * np.sqrt(np.maximum(power, 0))).T
        reference, table = Reference(measured_modes(day), np.arange(MODES), day.layout.shapes), []
        for deck_c, air_c, sun_c, ice in product(*GRID):
            hz, deflections = self._model.modes(deck_c, deck_c + air_c, sun_c, ice=ice * ICE)
            shapes = np.array(
                [deflections[girder, x_m // 2, :MODES] for _, x_m, girder in self._model.SENSORS]
            )
            table.append(reference.changes(hz[:MODES], shapes.T))
        self._exact = RegularGridInterpolator(GRID, np.reshape(table, (*map(len, GRID), -1)))

    def windows(self, first_day: int, days: int) -> Iterator[tuple[int, Change, dict[str, Array]]]:
        """Exact modes, plus heavy-tailed errors with the waveforms' covariance, at a level that varies."""
        rng = self._rng
        for day in range(first_day, first_day + days):
            times_s = day * DAY_S + np.arange(0, DAY_S, self._window_s)
            # The project's climate gives the seasons and the spells, and the stand-in the course of each day.
            means_c = [
                (self._weather.air_c(t - DAY_S / 4) + self._weather.air_c(t + DAY_S / 4)) / 2 for t in times_s
            ]
            deck_c, air_c, sun_c = np.transpose(
                [self._model.weather(*at) for at in zip(times_s, means_c, strict=True)]
            )
            exact = self._exact((deck_c, air_c - deck_c, sun_c, np.clip(-air_c / 5, 0, 1)))
            for time_s, value, celsius in zip(times_s, exact, air_c + 0.2 * sun_c, strict=True):
                level, time_ns = np.exp(0.3 * rng.normal()), round(time_s * NS)
                error = level * rng.normal(size=len(value)) @ self._root * np.sqrt(20 / rng.chisquare(20))
                if self._has_thermometer:
                    self.thermometry.add(Scalar("air", "temperature", time_ns, celsius + 0.1 * rng.normal()))
                self.thermometry.advance(time_ns)
                yield time_ns, Change(value + error, level**2 * self._sampling), self.thermometry.lagged()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
