"""Makes and unpacks copies of a SQLite store while other processes use it."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.store.database import BUSY_SECONDS, Row, busy
from realm_runtime.store.migrations import MIGRATIONS, readable

_FILES = "backed_up_workflows"
"""A backup carries the registry's files in this table."""


def back_up(home: Path, target: Path) -> None:
    """Writes one consistent file, which appears only once it is whole."""
    if target.exists():
        raise _failed(f"{target} already exists.", "Name another file.")
    with (
        _explained(f"Cannot back up to {target}"),
        tempfile.TemporaryDirectory(dir=target.parent) as scratch,
    ):
        copy = Path(scratch) / "backup"
        copy.touch(mode=0o600)
        with _opened(home / "realm.db") as store, _opened(copy) as backup:
            if not _is_sound(store):
                hint = "Go back to an earlier backup with `realm db restore`."
                raise _failed(f"The store in {home} is damaged, so no backup was made.", hint)
            _copy(store, backup)
            backup.execute("PRAGMA journal_mode=DELETE")
            backup.execute("DELETE FROM leases")
            backup.execute(f"CREATE TABLE {_FILES} (name TEXT, content BLOB)")
            files = [(file.name, file.read_bytes()) for file in (home / "workflows").glob("*.json")]
            backup.executemany(f"INSERT INTO {_FILES} VALUES (?, ?)", files)
        copy.rename(target)


@contextmanager
def unpacked(source: Path) -> Iterator[tuple[Path, dict[str, bytes]]]:
    """Gives a backup as a temporary store of its own, and the registry's files."""
    with _explained(f"Cannot restore {source}"), tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "realm.db"
        with _opened(source, "ro") as backup, _opened(path, "rwc") as copy:
            _copy(backup, copy)
            readable(copy.execute("PRAGMA user_version").fetchone()[0], str(source))
            files = copy.execute(f"SELECT name, content FROM {_FILES}").fetchall()
            if not _is_sound(copy):
                raise _failed(f"The backup {source} is damaged.", "Restore another one.")
        yield path, {Path(name).name: content for name, content in files}


def is_usable(path: Path) -> bool:
    """Says whether a store is there, whole, and of a format that this version reads."""
    if not path.exists():
        return False
    with _opened(path) as store:
        if not _is_sound(store):
            return False
        return bool(store.execute("PRAGMA user_version").fetchone()[0] <= len(MIGRATIONS))


def move_aside(home: Path, kept: Path) -> list[Row]:
    """A damaged store cannot be copied, so it is moved. Gives the keys that can still be read."""
    keys: list[Row] = []
    with suppress(sqlite3.Error), _opened(home / "realm.db", "ro") as store:
        keys.extend(store.execute("SELECT workflow_id, key_hash, run_id FROM idempotency_keys"))
    for suffix in ("", "-wal", "-shm", ".workflows"):
        part = home / ("workflows" if suffix == ".workflows" else f"realm.db{suffix}")
        if part.exists():
            os.rename(part, f"{kept}{suffix}")  # noqa: PTH104
    return keys


def missing_tables(store: sqlite3.Connection) -> list[str]:
    """Names the tables that a store of its version lacks, which SQLite's check cannot know."""
    [version] = store.execute("PRAGMA user_version").fetchone()
    sql = "SELECT name FROM sqlite_master WHERE type = 'table'"
    with _opened(None) as model:
        for migration in MIGRATIONS[: max(version, 1)]:
            model.executescript(";".join(migration))
        return sorted(name for (name,) in set(model.execute(sql)) - set(store.execute(sql)))


def _is_sound(store: sqlite3.Connection) -> bool:
    try:
        [verdict] = store.execute("PRAGMA integrity_check(1)").fetchone()
        return verdict == "ok" and not missing_tables(store)
    except sqlite3.OperationalError:
        raise  # A lock or a permission, which says nothing of the file.
    except sqlite3.DatabaseError:
        return False


def _copy(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    def give_up_if_locked(status: int, _left: int, _pages: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise busy()

    source.backup(target, progress=give_up_if_locked)


def _opened(path: Path | None, mode: str = "rw") -> closing[sqlite3.Connection]:
    """With no path, it opens a temporary database."""
    address = f"{path.absolute().as_uri()}?mode={mode}" if path else ""
    return closing(sqlite3.connect(address, uri=True, timeout=BUSY_SECONDS, isolation_level=None))


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        why = (
            "it is not a backup that Realm made"
            if _FILES in str(error)
            else getattr(error, "strerror", None) or error
        )
        raise _failed(
            f"{what}: {why}.", "Check the path, its permissions and the free space."
        ) from error


def _failed(message: str, hint: str) -> RealmError:
    return RealmError(Diagnostic(Code.ENGINE_STORE_FAILED, message, hint))
