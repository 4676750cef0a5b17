"""Opens the store that the environment names, and copies one store into another."""

from collections.abc import Mapping

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.store import memory
from realm_runtime.store.database import Database
from realm_runtime.store.logs import Logs
from realm_runtime.store.registry_backends import FileBackend, RegistryBackend, TableBackend
from realm_runtime.store.sqlite import Sqlite
from realm_runtime.system import settings

_ROWS_OF_A_RUN = ("runs", "events", "idempotency_keys", "outbox", "waits", "labels")
OF_NO_RUN = (*memory.TABLES, "inbox", "notices", "schedules")
"""The rows of these tables outlast runs, and are copied unless the target has them."""


def open_store(environ: Mapping[str, str]) -> tuple[Database, RegistryBackend]:
    if not (url := environ.get("REALM_DATABASE_URL")):
        home = settings.home(environ)
        return Sqlite(home / "realm.db"), FileBackend(home / "workflows")
    with settings.cluster_extra("REALM_DATABASE_URL"):
        from realm_runtime.store.postgres import Postgres
    database = Postgres(url)
    return database, TableBackend(database)


def store_in_memory() -> tuple[Database, RegistryBackend]:
    database = Sqlite(None)
    return database, TableBackend(database)


def copy_run(source: Database, target: Database, run_id: str) -> bool:
    """Row for row, so that it still verifies. False if the target has it already."""
    with source.transaction(lock=None):
        summary = Logs(source).summary(run_id)
        plan = summary.plan_digest, Logs(source).plan_text(summary.plan_digest)
        ours = list(Logs(source).events(run_id))
        tables = {
            t: source.query(f"SELECT * FROM {t} WHERE run_id = ?", [run_id]) for t in _ROWS_OF_A_RUN
        }
    with target.transaction(lock=run_id):
        for (seq,) in target.query("SELECT head_seq FROM runs WHERE run_id = ?", [run_id]):
            theirs = list(Logs(target).events(run_id))
            if theirs[: len(ours)] == ours:
                return False
            if ours[: seq + 1] != theirs:
                message = f"Run {run_id} has gone on differently in the two stores."
                hint = "Export the one that you do not want, purge it, and copy again."
                raise RealmError(Diagnostic(Code.STATE_SNAPSHOT_MISMATCH, message, hint))
            Logs(target).delete(run_id)
        Logs(target).keep_plan(*plan)
        for table, rows in tables.items():
            for row in rows:
                marks = ", ".join("?" * len(row))
                target.query(f"INSERT INTO {table} VALUES ({marks}) ON CONFLICT DO NOTHING", row)
    return True


def copy_the_rest(source: Database, target: Database) -> None:
    """Copy what belongs to no run, the keys of purged runs included."""
    spent = "idempotency_keys WHERE run_id NOT IN (SELECT run_id FROM runs)"
    with target.transaction(lock="the rest"):
        for rows in (spent, *OF_NO_RUN):
            for row in source.query(f"SELECT * FROM {rows}"):
                table, marks = rows.split()[0], ", ".join("?" * len(row))
                target.query(f"INSERT INTO {table} VALUES ({marks}) ON CONFLICT DO NOTHING", row)
