"""Restoring a backup. No run goes back in time if the store still knows how it went on."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from realm_grammar.diagnostics import RealmError
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Entry
from realm_runtime.reuse.restored import RESTORED
from realm_runtime.store.backups import back_up, is_usable, move_aside, unpacked
from realm_runtime.store.logs import Logs
from realm_runtime.store.opening import OF_NO_RUN
from realm_runtime.store.outbox import Outbox
from realm_runtime.store.runs import Folded, Runs
from realm_runtime.store.sqlite import Sqlite
from realm_runtime.system import clock


class Restored(NamedTuple):
    is_done: bool
    taken: int
    """The runs that come from the backup."""
    in_doubt: int
    """Those of them that may have gone on since."""
    kept_as: Path | None = None


def restore(home: Path, source: Path, *, force: bool, is_latest: bool) -> Restored:
    """Without `force`, it only counts, unless there are no runs to put at risk."""
    path = home / "realm.db"
    with unpacked(source) as (copy, files), closing(Sqlite(copy)) as backup:
        is_whole = is_usable(path)
        with closing(Sqlite(path if is_whole else None)) as store:
            has_runs = bool(Logs(store).latest(limit=1)) if is_whole else path.exists()
            taken = set(_lacking(store, backup))
        in_doubt = set() if is_latest else taken.intersection(_could_go_on(backup))
        if has_runs and not force:
            return Restored(False, len(taken), len(in_doubt))
        _mark(backup, in_doubt)
        kept, keys = home / f"replaced-{clock.now()}.db" if path.exists() else None, []
        if kept and is_whole:
            back_up(home, kept)
        elif kept:
            keys = move_aside(home, kept)
        with closing(Sqlite(path)) as store:
            store.query("ATTACH ? AS backup", [str(copy)])
            with store.transaction("restore"):
                sql = "INSERT OR IGNORE INTO idempotency_keys VALUES (?, ?, ?, ?, 'unknown')"
                for key in keys:
                    store.query(sql, (*key, clock.now()))
                _take(store, taken)
        _replace_registry(home, files)
    return Restored(True, len(taken), len(in_doubt), kept)


def _lacking(store: Sqlite, backup: Sqlite) -> Iterator[str]:
    """The backup's runs, less those of which the store has all that and can read it."""
    logs, runs = Logs(store), Runs(store)
    for run in Logs(backup).latest():
        has_all = logs.has_event(run.run_id, run.head_seq, run.head_hash)
        if not (has_all and _loaded(runs, run.run_id)):
            yield run.run_id


def _loaded(runs: Runs, run_id: str) -> Folded | None:
    try:
        return runs.load(run_id)
    except RealmError as error:
        if error.code not in (Code.STATE_RUN_NOT_FOUND, Code.STATE_RUN_UNREADABLE):
            raise
        return None


def _could_go_on(backup: Sqlite) -> Iterator[str]:
    """Also a run that had ended may have been resumed, or had its failures retried."""
    logs = Logs(backup)
    yield from (run.run_id for run in logs.latest() if run.unfinished or run.phase != "completed")
    yield from (run_id for run_id, *_ in logs.events_of_type("step_failed", 0, None))


def _mark(backup: Sqlite, run_ids: set[str]) -> None:
    runs = Runs(backup)
    with backup.transaction("restore"):
        for run_id in run_ids:
            if folded := _loaded(runs, run_id):  # What cannot be read cannot be driven either.
                last = folded.run.last
                mark = Entry(last.seq + 1, last.version + 1, max(last.at, clock.now()), RESTORED)
                folded.run.apply(mark)
                runs.append(folded, [mark])
                Outbox(backup).moved(run_id)


def _take(store: Sqlite, run_ids: set[str]) -> None:
    for run_id in run_ids:
        store.query("DELETE FROM main.leases WHERE run_id = ?", [run_id])
        for table in ("runs", "events", "outbox", "waits", "labels"):
            store.query(f"DELETE FROM main.{table} WHERE run_id = ?", [run_id])
            rows = f"SELECT * FROM backup.{table} WHERE run_id = ?"
            store.query(f"INSERT INTO main.{table} {rows}", [run_id])
    for table in ("idempotency_keys", *OF_NO_RUN):
        store.query(f"INSERT OR IGNORE INTO main.{table} SELECT * FROM backup.{table}")
    store.query("INSERT OR REPLACE INTO main.plans SELECT * FROM backup.plans")


def _replace_registry(home: Path, files: dict[str, bytes]) -> None:
    home.chmod(0o700)
    (home / "workflows").mkdir(mode=0o700, exist_ok=True)
    for file in (home / "workflows").glob("*.json"):
        file.unlink()
    for name, content in files.items():
        (home / "workflows" / name).write_bytes(content)
