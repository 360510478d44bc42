"""Rows of numbers as lines of CSV. A JSON encoder writes them several times as fast as `%g` does."""

import numpy as np
from msgspec import json

from spanwatch.samples import Array

_MOST_DECADES = 300  # of a factor, which must stay within the range of a float


def number_lines(values: Array, digits: int) -> list[str]:
    """Rows × columns, to that many significant digits. A cell is empty where its value is not finite."""
    text = json.encode(_rounded(values, digits).tolist()).decode()
    text = text.replace("null", "").replace(".0,", ",").replace(".0]", "]")
    return text[2:-2].split("],[") if len(values) else []


def _rounded(values: Array, digits: int) -> Array:
    """It scales only by whole powers of ten, since a float holds those exactly, and 0.1 it does not."""
    with np.errstate(divide="ignore"):
        decimals = digits - 1 - np.floor(np.log10(np.abs(values)))
    factor = 10.0 ** np.fmin(np.abs(decimals), _MOST_DECADES)
    up, down = np.where(decimals > 0, factor, 1), np.where(decimals > 0, 1, factor)
    return np.asarray(np.rint(values * up / down) / up * down)
