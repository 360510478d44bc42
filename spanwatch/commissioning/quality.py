"""How good a baseline is, and what it cannot see."""

from typing import Any

import numpy as np

from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline


def baseline_quality(structure: Structure, baseline: Baseline) -> dict[str, Any]:
    """The document that `spanwatch baseline --json` prints."""
    setup, history, environment = baseline.setup, baseline.history, baseline.normal.environment
    scatter = np.sqrt(np.diag(baseline.usual_error(baseline.window_seconds(structure))))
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
        "left_out": [{"frequency_hz": hz, "reason": reason} for hz, reason in setup.left_out],
        "unused_sensors": np.array(structure.sensor_ids)[np.isnan(setup.shapes[0])],
        "temperature_c": environment.by_temperature and environment.by_temperature.knots[[0, -1]],
        "blind_uniform_loss": -np.expm1(2 * environment.blind_shift),
        "blind_uniform_fall": -np.expm1(-2 * environment.fastest_fall),
    }
