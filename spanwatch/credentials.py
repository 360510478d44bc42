"""Secrets come from the environment or from files, so that the config can be shared."""

import os
from pathlib import Path

from spanwatch.errors import InputError


def secret(name: str) -> str | None:
    """The variable SPANWATCH_<name>, or the text of the file that SPANWATCH_<name>_FILE names."""
    variable = f"SPANWATCH_{name}"
    if path := os.environ.get(f"{variable}_FILE"):
        try:
            return Path(path).read_text("utf-8-sig").strip()
        except (OSError, UnicodeError):
            raise InputError(f"{variable}_FILE does not name a readable text file") from None
    return os.environ.get(variable) or None
