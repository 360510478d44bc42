"""What every destination of the outbox has in common."""

from collections.abc import Sequence
from typing import Protocol

from spanwatch.store.outbox import Address, Item

LONGEST_RETRY_S = 30.0


class Undelivered(Exception):
    """The destination may take the items later. The message holds no secret."""


class Destination(Protocol):
    """Takes items from the outbox in order, and at least once."""

    address: Address
    batch: int

    def send(self, items: Sequence[Item]) -> None: ...
