"""Which structures a store records, whatever one run of the daemon is told to watch."""

from collections.abc import Mapping, Sequence

import msgspec

from spanwatch.config import Config, Structure
from spanwatch.formats.payloads.native import native_topic
from spanwatch.store.database import unpack
from spanwatch.store.store import Store

NOTE = "#subscriptions"  # the key of a note, which no topic can be


def subscribed_topics(notes: Mapping[str, bytes]) -> list[str]:
    return unpack(notes.get(NOTE, b"[]"), list[str], msgspec.json.decode)


def recorded_structures(config: Config, watched: Sequence[Structure], store: Store) -> tuple[Structure, ...]:
    """Those that are watched, and the config's others for which the broker has been keeping messages."""
    topics, names = set(subscribed_topics(store.journal.notes())), {each.name for each in watched}
    return tuple(s for s in config.structures if s.name in names or native_topic(s.name, "+", "+") in topics)
