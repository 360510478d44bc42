"""Chooses which modes of a structure to follow, from a first stretch of its data."""

from collections.abc import Sequence

import numpy as np

from spanwatch.config import Structure
from spanwatch.modal import bands
from spanwatch.modal.following import Setup
from spanwatch.modal.identify import identify_survey
from spanwatch.modal.realisation import Realisation
from spanwatch.modal.sums import MIN_SAMPLES
from spanwatch.modal.survey import Survey
from spanwatch.modal.window import Window
from spanwatch.samples import Hop

MAX_MODES = 8
MAX_FREQUENCY_SD = 0.01


def new_window(structure: Structure, setup: Setup) -> Window:
    return Window(setup, structure.sample_rate_hz, structure.hop_s, structure.window_hops)


def discover(structure: Structure, hops: Sequence[Hop]) -> Setup | None:
    """The lowest clear modes; None if there are none."""
    if len(hops) * structure.hop_samples < MIN_SAMPLES:
        return None
    survey = Survey((hop.values for hop in hops), structure.sample_rate_hz, structure.sensor_ids)
    modes = [
        m for m in identify_survey(survey).modes if m.frequency_sd_hz < MAX_FREQUENCY_SD * m.frequency_hz
    ]
    modes = modes[:MAX_MODES]
    if not modes:
        return None
    scale = np.full(len(survey.used), np.median(survey.scale))
    scale[survey.used] = survey.scale
    few = len(scale) <= bands.MAX_REFERENCES
    return Setup(
        np.array([mode.frequency_hz for mode in modes]),
        np.array([mode.damping_ratio for mode in modes]),
        np.where(survey.used, [mode.shape for mode in modes], np.nan),
        scale,
        np.eye(len(scale), dtype=np.float32)
        if few
        else survey.mix @ np.eye(len(scale), dtype=np.float32)[survey.used],
        max(
            Realisation(s, survey.mix, b.band, "ssi").subspace.signal_order
            for b in survey.bands
            for s in b.sums
            if s.any()
        ),
    )
