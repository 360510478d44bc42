"""`spanwatch baseline`"""

import argparse
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from spanwatch.cli.common import parse_time, print_json, selected
from spanwatch.cli.progress import with_progress
from spanwatch.config import Config, Structure
from spanwatch.errors import InputError
from spanwatch.formats.recordings import streams
from spanwatch.models.baseline import Baseline
from spanwatch.monitor.commission import learn_baseline
from spanwatch.report.wording import clock_time, duration, percent
from spanwatch.samples import DAY_S, NS, Stream
from spanwatch.store.commissioning import baseline_path, model_path
from spanwatch.store.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="healthy recordings")
    parser.add_argument("--from", dest="start", metavar="TIME", help="or a period that the daemon has stored")
    parser.add_argument("--to", dest="end", metavar="TIME", help="default: now")
    parser.add_argument("--extend", action="store_true", help="add a new season to the present baseline")


def run(args: argparse.Namespace) -> None:
    config, structure = selected(args)
    path = baseline_path(config, structure)
    if args.extend and not path.exists():
        raise InputError(f"{structure.name} has no baseline to extend: leave out --extend")
    sources = [with_progress(stream) for stream in _sources(args, config, structure)]
    with threadpool_limits(1):
        baseline = learn_baseline(structure, sources, Baseline.load(path, structure) if args.extend else None)
    _require_no_damage(config, structure, baseline, all(stream.timed for stream in sources))
    for old in (path, model_path(config, structure)):
        if old.exists():
            made = time.strftime("%Y%m%dT%H%M%S", time.gmtime(old.stat().st_mtime))
            (old.parent / "earlier").mkdir(exist_ok=True)
            shutil.copy2(old, old.parent / "earlier" / f"{made}.{old.stat().st_mtime_ns % NS:09d}-{old.name}")
    baseline.save(path)
    if args.json:
        print_json({"structure": structure.name} | _quality(baseline, structure))
    else:
        _print(_quality(baseline, structure), structure)


def _sources(args: argparse.Namespace, config: Config, structure: Structure) -> list[Stream]:
    if args.files and (args.start or args.end):
        raise InputError("give recordings or a stored period, not both")
    if args.files:
        return streams(args.files, structure)
    if not args.start:
        raise InputError(
            "give healthy recordings, or a period that the daemon has stored with --from and --to"
        )
    start_ns, end_ns = parse_time(args.start), parse_time(args.end) if args.end else time.time_ns()
    if start_ns >= end_ns:
        raise InputError("--from must be earlier than --to")
    return [Store(config.state_dir).stream(structure.name, start_ns, end_ns)]


def _require_no_damage(config: Config, structure: Structure, baseline: Baseline, timed: bool) -> None:
    """Data without timestamps could be from any time, so any open alert stands against it."""
    with Store(config.state_dir) as store:
        for alert in store.alerts(structure.name):
            during = not timed or alert.opened_ns <= baseline.history.time_ns.max() + structure.window_s * NS
            if alert.kind in ("damage", "stiffness") and alert.closed_ns is None and during:
                raise InputError(
                    f"damage alert {alert.id} has been open since {clock_time(alert.opened_ns)}, so this "
                    "data may not be healthy. Choose an earlier period, or close it with `spanwatch alerts`"
                )


def _quality(baseline: Baseline, structure: Structure) -> dict[str, Any]:
    setup, history, environment = baseline.setup, baseline.history, baseline.normal.environment
    scatter = np.sqrt(np.diag(baseline.usual_error(structure.window_s)))
    return {
        "seconds": history.seconds.sum(),
        "windows": len(history.seconds),
        "modes": [
            {
                "frequency_hz": hz,
                "frequency_sd_hz": hz * scatter[i],
                "damping_ratio": setup.damping_ratio[i],
                "shape": baseline.layout.shapes[i],
                "found": np.isfinite(history.values[:, i]).mean(),
            }
            for i, hz in enumerate(setup.frequency_hz)
        ],
        "unused_sensors": np.array(structure.sensor_ids)[np.isnan(setup.shapes[0])],
        "temperature_c": environment.by_temperature and environment.by_temperature.knots[[0, -1]],
        "blind_uniform_loss": -np.expm1(2 * environment.blind_shift),
        "blind_uniform_fall": -np.expm1(-2 * environment.fastest_fall),
    }


def _print(quality: dict[str, Any], structure: Structure) -> None:
    print(f"Baseline of {structure.name}: {duration(quality['seconds'])} in {quality['windows']} windows.")
    print("  mode  frequency, Hz  scatter, Hz  damping   found")
    for number, mode in enumerate(quality["modes"], 1):
        print(
            f"  {number:4}  {mode['frequency_hz']:13.4f}  {mode['frequency_sd_hz']:11.4f}"
            f"  {percent(mode['damping_ratio']):>7}  {100 * mode['found']:4.0f} %"
        )
    for sensor in quality["unused_sensors"]:
        print(f"Sensor {sensor} gave no usable signal, and will not be used until there is a new baseline.")
    if len(quality["modes"]) < 2:
        print("With one mode, local damage cannot be told from temperature and sensor gains.")
    if quality["temperature_c"] is not None:
        print("Temperatures seen: {:.0f} to {:.0f} °C.".format(*quality["temperature_c"]))
    blind, sudden = percent(quality["blind_uniform_loss"]), percent(quality["blind_uniform_fall"])
    print(
        f"Blind band without thermometers: a loss of up to {blind} of the stiffness everywhere alike passes "
        f"for weather, unless {sudden} goes within two hours."
    )
    if quality["seconds"] < 7 * DAY_S:
        print("This is less than a week. Add more weather when you have it, with --extend.")
    if structure.watched_zones:
        print("Next: spanwatch train")
