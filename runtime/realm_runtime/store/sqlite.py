"""SQLite, shared by every Realm process of one user.

WAL lets readers go on beside a writer. `synchronous=FULL` makes a commit survive a power cut.
Writers begin IMMEDIATE, because only a lock taken at the start can be waited for.

Before 3.51.3, a checkpoint that overlaps another connection's write can lose commits
(sqlite.org/wal.html#walresetbug). So checkpoints are made only under the write lock.
"""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MIB
from realm_runtime.codes import Code
from realm_runtime.store.backups import missing_tables
from realm_runtime.store.database import BUSY_SECONDS, Row, busy
from realm_runtime.store.migrations import MIGRATIONS, readable, statements_after, summarise_runs
from realm_runtime.system import clock
from realm_runtime.system.platforms import refuse_windows

_OLDEST = (3, 35)  # The first with RETURNING.
_MOST_WAL_BYTES = 4 * MIB
_SETTINGS = (
    "synchronous=FULL",
    "fullfsync=ON",  # On macOS, a plain fsync leaves the data in the drive's cache.
    "wal_autocheckpoint=0",
    f"journal_size_limit={_MOST_WAL_BYTES}",
)
_NOT_WRITABLE = "Make the folder writable, or set REALM_HOME to one that is."
_DAMAGED = "Restore a backup with `realm db restore`, or set REALM_HOME to another folder."
_WAYS_OUT = {
    sqlite3.SQLITE_FULL: "Free some disk space, then try again. Stored runs are as they were.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space, then try again.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_ERROR: _DAMAGED,
}


class Sqlite:
    """Threads take turns at its one connection."""

    def __init__(self, path: Path | None) -> None:
        """With no path, the database lives in memory."""
        refuse_windows()
        _refuse_old_sqlite()
        self._turn = threading.RLock()
        self.path = path or ":memory:"
        try:
            if path and not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
            self._file = path and path.resolve()
            self._log = self._file and Path(f"{self._file}-wal")
            self._connection = self._connect()
        except (OSError, sqlite3.Error) as error:
            raise self._explained(error) from error
        try:
            self._prepare()
        except RealmError:
            self.close()
            raise

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        try:
            with self._turn:
                return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from error

    @contextmanager
    def transaction(self, lock: str | None) -> Iterator[None]:
        if not self._turn.acquire(timeout=2 * BUSY_SECONDS):
            raise busy()
        try:
            self.query("BEGIN" if lock is None else "BEGIN IMMEDIATE")
            if lock is not None and self._checkpointed():
                # Only a write that begins after the checkpoint starts the log afresh.
                self.query("ROLLBACK")
                self.query("BEGIN IMMEDIATE")
            yield
            self.query("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            raise
        finally:
            self._turn.release()

    def hold(self, lock: str, *, shared: bool) -> None:
        """A writer has the whole database to itself already."""

    def now(self) -> int:
        return clock.now()

    def damage(self) -> list[str]:
        found = [line for (line,) in self.query("PRAGMA integrity_check") if line != "ok"]
        with self._turn:
            return found or [f"No table '{name}'." for name in missing_tables(self._connection)]

    def close(self) -> None:
        with self._turn:
            self._connection.close()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self._file or self.path,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )

    def _checkpointed(self) -> bool:
        """Says whether a long log was copied whole. That takes a connection in no transaction."""
        # Like SQLite's own checkpoints, one that fails is left to a later write.
        with suppress(OSError, sqlite3.Error):
            if self._log and self._log.stat().st_size > _MOST_WAL_BYTES:
                with closing(self._connect()) as other:
                    for setting in _SETTINGS:
                        other.execute(f"PRAGMA {setting}")
                    is_busy, frames, copied = other.execute("PRAGMA wal_checkpoint").fetchone()
                    return not is_busy and frames == copied
        return False

    def _prepare(self) -> None:
        for setting in _SETTINGS:
            self.query(f"PRAGMA {setting}")
        if self._version() == len(MIGRATIONS):
            return
        self._switch_to_wal()
        with self.transaction("migrations"):
            # Another process may have migrated while this one waited for the lock.
            version = self._version()
            for statement in statements_after(version):
                self.query(statement)
            summarise_runs(self, version)
            self.query(f"PRAGMA user_version={len(MIGRATIONS)}")

    def _version(self) -> int:
        return readable(self.query("PRAGMA user_version")[0][0], str(self.path))

    def _switch_to_wal(self) -> None:
        # SQLite does not wait for this lock by itself.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self.query("PRAGMA journal_mode=WAL")
                return
            except RealmError as error:
                if error.code != Code.STATE_RUN_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _explained(self, error: OSError | sqlite3.Error) -> RealmError:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if primary_code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return busy()
        return RealmError(
            Diagnostic(
                Code.ENGINE_STORE_FAILED,
                f"Cannot use the store {self.path}: {getattr(error, 'strerror', None) or error}.",
                _WAYS_OUT.get(primary_code, _NOT_WRITABLE),
            )
        )


def _refuse_old_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        found, needed = (".".join(map(str, v)) for v in (sqlite3.sqlite_version_info, _OLDEST))
        message = f"This Python has SQLite {found}, and Realm's store needs {needed} or newer."
        hint = "Use a Python with a newer SQLite, or set REALM_DATABASE_URL to use PostgreSQL."
        raise RealmError(Diagnostic(Code.ENGINE_STORE_FAILED, message, hint))
