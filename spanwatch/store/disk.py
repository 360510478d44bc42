"""Living with a disk that may fill."""

import logging
import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event

from spanwatch.store.database import is_corruption

log = logging.getLogger(__name__)

BALLAST = ".ballast"
BALLAST_BYTES = 16 * 2**20
SPARE_BYTES = 64 * 2**20  # of the disk, which the database never grows into
RETRY_S = 1.0
PATIENCE_S = 5.0  # for the housekeeping to make room
WRITE_FAILURES = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR
REFUSALS = sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM


def is_write_failure(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF in WRITE_FAILURES and not is_corruption(error)


def is_unusable(error: OSError | sqlite3.Error, state_dir: Path) -> bool:
    """Whether the store cannot be opened or written, for a cause that lies outside it."""
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in (*WRITE_FAILURES, *REFUSALS)
    if error.filename is None:
        return False
    path = Path(error.filename)
    return path.is_relative_to(state_dir) or state_dir.is_relative_to(path)


class Disk:
    """Deleting rows takes room too, so a file of ballast is kept, to be dropped when there is none."""

    def __init__(self, state_dir: str) -> None:
        self.failed = Event()  # set by each failed write
        self._folder, self._ballast = Path(state_dir), Path(state_dir) / BALLAST
        self._waiting: dict[object, float] = {}  # the writes that have failed, and since when
        self._folder.mkdir(parents=True, exist_ok=True)
        self.trim()

    @property
    def is_awaited(self) -> bool:
        """Whether any write has failed and is yet to succeed."""
        return bool(self._waiting)

    @property
    def blocked(self) -> bool:
        return any(time.monotonic() - since >= PATIENCE_S for since in list(self._waiting.values()))

    def free_bytes(self) -> int:
        return max(shutil.disk_usage(self._folder).free - SPARE_BYTES, 0)

    def trim(self) -> None:
        """Drop the ballast if the disk is all but full, and take it on again once there is room."""
        if shutil.disk_usage(self._folder).free < BALLAST_BYTES:
            self._ballast.unlink(missing_ok=True)
        elif self.free_bytes() and not self._ballast.exists():
            with suppress(OSError):
                self._ballast.write_bytes(bytes(BALLAST_BYTES))

    def insist[T](self, write: Callable[[], T], stop: Event) -> T:
        """Repeat a transaction until the disk takes it, or the daemon stops."""
        try:
            while True:
                try:
                    return write()
                except sqlite3.OperationalError as error:
                    if not is_write_failure(error):
                        raise
                    if not self._waiting:
                        log.error("cannot write to %s: %s; waiting for room", self._folder, error)
                    self._waiting.setdefault(write, time.monotonic())
                    self.failed.set()
                    if stop.wait(RETRY_S):
                        raise
        finally:
            self._waiting.pop(write, None)
