"""`realm db copy`."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from realm.cli.options import Misuse
from realm.cli.terminal import counted, say


def copy(
    source: Annotated[
        Path | None, typer.Argument(help="The SQLite store's folder. Default: Realm's home.")
    ] = None,
) -> None:
    """Copy a SQLite store into the database of REALM_DATABASE_URL. It can be run again."""
    from realm_runtime import settings
    from realm_runtime.store.logs import Logs
    from realm_runtime.store.opening import copy_run, open_store

    home = source or settings.home(os.environ)
    home = home.parent if home.name == "realm.db" else home
    if not os.environ.get("REALM_DATABASE_URL"):
        raise Misuse("Set REALM_DATABASE_URL to the database to copy into.")
    if not (home / "realm.db").is_file():
        raise Misuse(f"There is no store in {home}.")
    sqlite, files = open_store({"REALM_HOME": str(home)})
    postgres, rows = open_store(os.environ)
    with closing(sqlite), closing(postgres):
        copied = [copy_run(sqlite, postgres, run.run_id) for run in Logs(sqlite).latest()]
        new_ids = set(files.ids()) - set(rows.ids())
        for workflow_id in new_ids:
            rows.write(workflow_id, files.read(workflow_id).decode(errors="replace"))
    say(f"Copied {counted(sum(copied), 'run')} and {counted(len(new_ids), 'workflow')}.")
    if not all(copied):
        say(f"Already there: {counted(copied.count(False), 'run')}.")
