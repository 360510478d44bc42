"""Spanwatch watches bridges: accelerations in, modes, stiffness loss and alerts out."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spanwatch.modal.identify import identify

__all__ = ["identify"]


def __getattr__(name: str) -> object:
    """Import the numerics on first use, so that the command line starts quickly."""
    if name == "identify":
        from spanwatch.modal.identify import identify

        return identify
    raise AttributeError(f"module 'spanwatch' has no attribute {name!r}")
