"""Simulated structures that owe nothing to this project. They lie in `standins`, beside the public data."""

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType


def standin(name: str) -> ModuleType | None:
    """The module of that name, or None where the folder is absent."""
    data = os.environ.get("SPANWATCH_DATA")
    if not data or not (folder := Path(data).resolve().parent / "standins").is_dir():
        return None
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return importlib.import_module(name)
