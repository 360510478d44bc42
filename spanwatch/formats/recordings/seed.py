"""What the middle letter of a SEED channel code, as in `HNZ`, says that an instrument measures."""

import re
from collections.abc import Sequence
from dataclasses import replace

from spanwatch.formats.recordings.channel import Channel

_ACCELEROMETER = "N"
_SEISMOMETERS = {"H": "velocity", "P": "velocity"}
_OTHERS = {
    **{"A": "tilt", "D": "pressure", "I": "humidity", "J": "rotation", "K": "temperature"},
    **{"M": "the position of a seismometer's mass", "S": "strain", "W": "wind"},
}


def with_quantities(channels: Sequence[Channel]) -> list[Channel]:
    """Seismometers alone give a structure's modes. Beside accelerometers they are a quarter period off."""
    letters = [found[1] if (found := re.search(r"\.\w(\w)\w$", c.name)) else "" for c in channels]
    quantities = _OTHERS | _SEISMOMETERS if _ACCELEROMETER in letters else _OTHERS
    return [
        replace(c, quantity=quantities.get(letter, "")) for c, letter in zip(channels, letters, strict=True)
    ]
