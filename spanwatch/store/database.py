"""Opening the SQLite database, and writing to it."""

import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import DecodeError, msgpack

FILE_NAME = "spanwatch.db"
LOCK_NAME = "daemon.lock"
LOG_PAGES = 60_000  # a page that changes often is copied from the log only once in so many

pack = msgpack.Encoder(enc_hook=lambda number: number.item()).encode  # the hook takes NumPy's numbers

ZSTD = b"\x28\xb5\x2f\xfd"  # the start of whatever is compressed
COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}
# The usual words of a verdict. They are a part of the format, and must never change.
_WORDS = """structure time_ns state healthy reason zones loss low high location_m change_index uniform_loss
    temperature_c indicator modes frequency_hz frequency_sd_hz damping_ratio damping_sd shape shape_sd faults
    findings advice condition undamaged uncertain probabilities light severe baseline revised sized_by network
    window_s thermometers_c levels rms_m_s2 peak_m_s2 cables slow model"""
WORDS = zstd.ZstdDict(b"".join(map(pack, _WORDS.split())), is_raw=True)


class Database(sqlite3.Connection):
    """Unless it is `durable`, a power cut may undo its last commits."""

    def __init__(self, path: Path, durable: bool = True, create: bool = True) -> None:
        uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        super().__init__(uri, timeout=60, autocommit=True, check_same_thread=False, uri=True)
        self.path = path
        self.after_commit: set[Callable[[], None]] = set()  # for the transaction that is under way
        try:
            self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self.execute("PRAGMA secure_delete = OFF")  # it would write everything once more
            self.execute(f"PRAGMA wal_autocheckpoint = {LOG_PAGES}")
        except sqlite3.Error:
            self.close()
            raise

    def pragma(self, text: str) -> int:
        return int(self.execute(f"PRAGMA {text}").fetchone()[0])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, with the write lock held throughout so that what is read stays true. It may nest.

        Every write goes through here. SQLite checkpoints its log as part of a commit, and before 3.51.3 it
        can lose commits if another connection writes meanwhile (the WAL-reset bug). A lock on the folder,
        which outlasts the checkpoint, rules that out for all threads and processes.
        """
        if self.in_transaction:
            yield
            return
        with ExitStack() as stack:
            stack.callback(os.close, folder := os.open(self.path.parent, os.O_RDONLY))
            fcntl.flock(folder, fcntl.LOCK_EX)
            stack.callback(self.after_commit.clear)
            stack.callback(self._roll_back)
            self.execute("BEGIN IMMEDIATE")
            yield
            self.execute("COMMIT")
            for action in self.after_commit:
                action()

    def _roll_back(self) -> None:
        if self.in_transaction:
            self.execute("ROLLBACK")


def corruption(message: str) -> sqlite3.DatabaseError:
    error = sqlite3.DatabaseError(message)
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error


def squeeze(value: object) -> bytes:
    """As `pack`, in two thirds of the room, for what is stored with every verdict."""
    return zstd.compress(pack(value), zstd_dict=WORDS, options=COMPRESSION)


def unpack[T](packed: bytes, kind: type[T], decode: Callable[..., T] = msgpack.decode) -> T:
    """Every stored value is read through here, since SQLite does not notice damage inside one."""
    try:
        return decode(zstd.decompress(packed, WORDS) if packed[:4] == ZSTD else packed, type=kind)
    except (DecodeError, zstd.ZstdError, UnicodeError, TypeError) as error:
        raise corruption(f"a stored row is damaged: {error}") from error


def is_corruption(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0)
    is_cut_short = code == sqlite3.SQLITE_IOERR_SHORT_READ
    return is_cut_short or code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def watch_files(path: Path) -> Callable[[], bool]:
    """Gives a test of whether an open database and its log have been neither deleted nor replaced."""

    def inodes() -> list[int]:
        try:
            return [path.stat().st_ino, Path(f"{path}-wal").stat().st_ino]
        except FileNotFoundError:
            return []

    opened = inodes()
    return lambda: inodes() == opened


def is_daemon_running(state_dir: Path) -> bool:
    try:
        with (state_dir / LOCK_NAME).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def daemon_lock(state_dir: Path) -> Iterator[None]:
    """A daemon holds this while it runs. Two on one store would throw each other off the broker."""
    with (state_dir / LOCK_NAME).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(
                f"another daemon is using {state_dir}; stop it, or choose another state_dir"
            ) from None
        yield
