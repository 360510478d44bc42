"""Model R: this project's own stand-in for the second paper's shell model, whose sections are unpublished.

Two steel girders 3 m apart carry a concrete slab. Each is a lattice of a bottom flange, a web and half of the
slab. One end is fixed and friction holds the other, so the span arches as no beam does.
"""

import numpy as np

from spanwatch.config.structure_frame import Frame, Member, Restraint, Section

PANELS, PANEL_M, WIDTH_M = 20, 2.0, 3.0
PAPER_HZ = np.array([1.697, 5.859, 12.958, 18.193])


def twin_girder(depth_m=1.32, flange_m2=0.158, web_m2=0.0164, friction_m2=0.00073) -> Frame:
    """The defaults were fitted to the paper's four frequencies."""
    concrete = {"elastic_modulus_pa": 31.475e9, "poisson": 0.2}
    sections = (
        Section("flange", flange_m2, 2e-3, 1e-3, 2e-5),
        Section("web", web_m2),
        Section("stiffener", 0.02, 2e-4, 2e-4, 1e-5),
        Section("friction", friction_m2),
        Section("bracing", 0.006),
        Section("slab", 0.7, 4e-3, 0.4, 0.01, density_kg_m3=2500, added_kg_per_m=4000, **concrete),
        Section("slab across", 0.5, 3e-3, 0.2, 0.01, density_kg_m3=0, **concrete),
    )

    def row(name, section, start, end, count):
        return Member(name, section, start, end, copies=(count, 1, 1), spacing_m=(PANEL_M, 0, 0))

    members = [row("cross", "slab across", (0, 0, depth_m), (0, WIDTH_M, depth_m), PANELS + 1)]
    members.append(row("strut", "stiffener", (0, 0, 0), (0, WIDTH_M, 0), PANELS + 1))
    for side, y in (("left", 0), ("right", WIDTH_M)):
        members += [
            row(f"flange-{side}", "flange", (0, y, 0), (PANEL_M, y, 0), PANELS),
            row(f"slab-{side}", "slab", (0, y, depth_m), (PANEL_M, y, depth_m), PANELS),
            row("web", "web", (0, y, 0), (PANEL_M, y, depth_m), PANELS),
            row("web", "web", (0, y, depth_m), (PANEL_M, y, 0), PANELS),
            row("post", "stiffener", (0, y, 0), (0, y, depth_m), PANELS + 1),
            row("bracing", "bracing", (0, y, 0), (0, WIDTH_M - y, depth_m), PANELS + 1),
            row("bracing", "bracing", (0, y, 0), (PANEL_M, WIDTH_M - y, 0), PANELS),
        ]
    length_m, both = PANELS * PANEL_M, {"copies": (1, 2, 1), "spacing_m": (0, WIDTH_M, 0)}
    # A bar beyond the end of each flange stands for the sliding bearing's friction.
    members.append(Member("bearing", "friction", (length_m, 0, 0), (length_m + 1, 0, 0), **both))
    supports = (
        Restraint((0, 0, 0), ("x", "y", "z"), **both),
        Restraint((length_m, 0, 0), ("y", "z"), **both),
        Restraint((length_m + 1, 0, 0), **both),
    )
    return Frame(sections, tuple(members), supports)
