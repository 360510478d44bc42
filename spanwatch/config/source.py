"""Where a sensor's samples come from."""

from spanwatch.config.tables import Table


class Source(Table, frozen=True):
    """The native topic and units."""
