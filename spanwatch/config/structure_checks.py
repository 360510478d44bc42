"""What can be wrong with a structure. Each problem reads `key: cause; remedy`."""

import math
from collections.abc import Iterator
from itertools import pairwise

from spanwatch.config.structure import Structure
from spanwatch.config.tables import name_problems

FEWEST_HOPS = 16


def structure_problems(structure: Structure) -> Iterator[str]:
    yield from _timing(structure)
    yield from _layout(structure)


def _timing(structure: Structure) -> Iterator[str]:
    fs = structure.sample_rate_hz
    if fs > 1e5 or structure.window_s > 1e6:
        yield f"{'sample_rate_hz' if fs > 1e5 else 'window_s'}: is implausibly large; check its unit"
    elif structure.hop_s * FEWEST_HOPS > structure.window_s:
        yield (
            f"hop_s: a window must hold at least {FEWEST_HOPS} hops; lower hop_s to "
            f"{structure.window_s / FEWEST_HOPS:g} or raise window_s to {structure.hop_s * FEWEST_HOPS:g}"
        )
    elif not math.isclose(structure.hop_s * fs, structure.hop_samples):
        nearest = max(structure.hop_samples, 1) / fs
        yield f"hop_s: is {structure.hop_s * fs:g} samples; make it a whole number, as {nearest:.12g} does"


def _layout(structure: Structure) -> Iterator[str]:
    if not structure.sensors:
        yield 'sensors: is empty; list them as { id = "A1", x_m = 1.5 }'
    yield from name_problems("sensors[{}].id", structure.sensor_ids)
    yield from name_problems("zones[{}].name", [zone.name for zone in structure.zones])
    if structure.beam is None:
        if structure.zones:
            yield "zones: need a model of the deck; add [structures.beam], or remove the zones"
        return
    if not structure.beam.spans_m:
        yield "beam.spans_m: is empty; list the length of each span"
        return
    length = sum(structure.beam.spans_m)
    places = {f"sensors[{i}].x_m": sensor.x_m for i, sensor in enumerate(structure.sensors)}
    for i, zone in enumerate(structure.zones):
        places |= {f"zones[{i}].from_m": zone.from_m, f"zones[{i}].to_m": zone.to_m}
        if zone.to_m <= zone.from_m:
            yield f"zones[{i}].to_m: the zone has no length; make it more than from_m"
    for key, x_m in places.items():
        if not 0 <= x_m <= length + 1e-9:
            yield f"{key}: {x_m:g} is off the deck; measure from the first support, 0 to {length:g} m"
    for before, zone in pairwise(sorted(structure.zones, key=lambda zone: zone.from_m)):
        if zone.from_m < before.to_m:
            key = f"zones[{structure.zones.index(zone)}].from_m"
            yield f"{key}: {zone.name} overlaps {before.name}; start it at {before.to_m:g} or beyond"
