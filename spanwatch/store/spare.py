"""A copy, beside the database, of the little in it that nothing else could bring back."""

import logging
from collections.abc import Sequence
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from spanwatch.alerts.alert import Step
from spanwatch.errors import InputError
from spanwatch.files import replacing
from spanwatch.store.database import Database, pack

log = logging.getLogger(__name__)

FILE_NAME = "alerts.spare"


class Spare(Struct):
    client_id: str  # under which the broker keeps the messages
    last_alert_id: int  # so that no number is used twice
    open_alerts: Sequence[Sequence[Step]]  # the history of each


def write(db: Database, open_alerts: Sequence[Sequence[Step]]) -> None:
    query = "SELECT client_id, (SELECT coalesce(max(id), 0) FROM alerts) FROM identity"
    client_id, last_alert_id = db.execute(query).fetchone()
    try:
        with replacing(db.path.with_name(FILE_NAME)) as file:
            file.write(pack(Spare(client_id, last_alert_id, open_alerts)))
    except (OSError, InputError) as error:  # a full disk has its own alert
        log.warning("the spare copy of the alerts is out of date: %s", error)


def read(state_dir: Path) -> Spare | None:
    try:
        return msgpack.decode((state_dir / FILE_NAME).read_bytes(), type=Spare)
    except OSError, DecodeError:
        return None
