"""The springs of supports, measured against the stiffness of the deck beside them.

A support's severity is 1/2 where it has become as flexible (softened), or as stiff in rotation (seized),
as that deck.
"""

from dataclasses import dataclass

import numpy as np

from spanwatch.samples import Array

RIGID = 1e-12  # the flexibility of a pin
ROTATION_SD = 0.15  # of a bearing's rotational stiffness, which drawings leave out


@dataclass(frozen=True)
class Springs:
    deck_n_per_m: Array  # by support: 48EI/L³
    deck_n_m_per_rad: Array  # 4EI/L
    flexibility: Array  # each support's own, as drawn, against the deck's
    grip: Array  # and its rotational stiffness

    def vertical(self, softened: Array) -> Array:
        flexibility = softened + RIGID + self.flexibility * (1 - softened)
        return np.asarray(self.deck_n_per_m * (1 - softened) / flexibility)

    def rotational(self, seized: Array) -> Array:
        return np.asarray(self.deck_n_m_per_rad * (self.grip + seized / (1 - seized)))
