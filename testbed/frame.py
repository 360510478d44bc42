"""The damage patterns of the IASC-ASCE frame, and the frequencies that were published for them."""

import csv

import numpy as np
from msgspec.structs import replace

from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage
from spanwatch.structures.twin import model_of

STOREY_M = 0.9
BRACES = "*-*"


def removed(names, storeys):
    return [Damage(0, (i - 1) * STOREY_M, i * STOREY_M, 1 - 1e-9, name) for name in names for i in storeys]


PATTERNS = {"0": [], "1": removed([BRACES], [1]), "2": removed([BRACES], [1, 3])}


def frequency_gaps(drawn, table):
    """By model and damage pattern, the greatest difference from a published frequency, in Hz."""
    gaps = {}
    for row in csv.DictReader(table.read_text().splitlines()):
        if row["status"] == "published_and_reproduced":
            structure = replace(drawn, frame=replace(drawn.frame, shear_building=row["model_dof"] == "12"))
            model = model_of(structure)
            condition = Bridge(structure, events=PATTERNS[row["damage_pattern"]]).condition(model, 0, 0)
            published = [float(row[f"f{i}"]) for i in range(1, 13)]
            gaps[int(row["model_dof"]), row["damage_pattern"]] = np.abs(
                model.modes(condition, 12)[0] - published
            ).max()
    return gaps
