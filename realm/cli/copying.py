"""`realm db copy`."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from realm.cli.options import Misuse
from realm.cli.terminal import counted, say
from realm_grammar.diagnostics import Diagnostic, RealmError

if TYPE_CHECKING:
    from realm_runtime.store.database import Database
    from realm_runtime.store.shelves import Shelf


def copy(
    source: Annotated[
        Path | None, typer.Argument(help="The SQLite store's folder. Default: Realm's home.")
    ] = None,
) -> None:
    """Copy a SQLite store into the database of REALM_DATABASE_URL. It can be run again."""
    from realm_runtime.store.opening import open_store
    from realm_runtime.system import settings

    home = source or settings.home(os.environ)
    home = home.parent if home.name == "realm.db" else home
    if not os.environ.get("REALM_DATABASE_URL"):
        raise Misuse("Set REALM_DATABASE_URL to the database to copy into.")
    if not (home / "realm.db").is_file():
        raise Misuse(f"There is no store in {home}.")
    sqlite, files = open_store({"REALM_HOME": str(home)})
    postgres, rows = open_store(os.environ)
    faults: list[Diagnostic] = []
    with closing(sqlite), closing(postgres):
        runs, workflows = _copy_runs(sqlite, postgres, faults), _copy_workflows(files, rows, faults)
    say(f"Copied {counted(sum(runs), 'run')} and {counted(workflows, 'workflow')}.")
    if not all(runs):
        say(f"Already there: {counted(runs.count(False), 'run')}.")
    if faults:
        raise RealmError(*faults)


def _copy_runs(source: "Database", target: "Database", faults: list[Diagnostic]) -> list[bool]:
    """Whether each run was new to the target. One that cannot be copied holds up no other."""
    from realm_runtime.codes import Code
    from realm_runtime.store.logs import Logs
    from realm_runtime.store.opening import copy_run
    from realm_runtime.store.outbox import Outbox

    copied = []
    for run in Logs(source).latest():
        try:
            copied.append(copy_run(source, target, run.run_id))
        except RealmError as error:
            if error.code != Code.STATE_SNAPSHOT_MISMATCH:
                raise
            faults.append(error.diagnostic)
            continue
        if run.unfinished and os.environ.get("REALM_TEMPORAL_ADDRESS"):
            # With Temporal a listener drives nothing, so its open runs go to the workers.
            Outbox(target).move(run.run_id, "workers")
    return copied


def _copy_workflows(source: "Shelf", target: "Shelf", faults: list[Diagnostic]) -> int:
    from realm_runtime.store.registry import Registry

    readable, unreadable = Registry(source).everything()
    faults += unreadable
    known = set(target.ids())
    new = [found for found in readable if found.plan.id not in known]
    for found in new:
        target.write(found.plan.id, found.to_text())
    return len(new)
