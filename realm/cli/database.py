"""`realm db`."""

import os
from pathlib import Path
from typing import Annotated

import typer

import realm
from realm.cli.diagnostics import plain
from realm.cli.options import AsJson, Misuse
from realm.cli.terminal import counted, print_json, say, tell


def backup(path: Annotated[Path, typer.Argument(help="The new file.")]) -> None:
    """Copy the store and its registered workflows to one file. Runs may be live."""
    from realm_runtime.store.backups import back_up

    home = _sqlite_home()
    with realm.Realm():
        back_up(home, path)
    say(f"Backed up to {path}")


def restore(backup: Annotated[Path, typer.Argument(help="A file from `realm db backup`.")]) -> None:
    """Replace the store with a backup. The replaced store is kept."""
    from realm_runtime.store import backups

    kept = backups.restore(_sqlite_home(), backup)
    say(f"Restored {backup}" + (f"\nThe replaced store is kept as {kept}" if kept else ""))


def check(as_json: AsJson = False) -> int:
    """Check the database, every registration and every run's record."""
    with realm.Realm() as store:
        faults, runs = store.check(), len(store.runs())
    if as_json:
        print_json(
            {"valid": not faults, "runs": runs, "diagnostics": [f.to_json() for f in faults]}
        )
    else:
        for fault in faults:
            tell(plain(fault))
        say(f"Checked {counted(runs, 'run')}: {counted(len(faults), 'fault') if faults else 'ok'}")
    return 1 if faults else 0


def _sqlite_home() -> Path:
    from realm_runtime.system import settings

    if os.environ.get("REALM_DATABASE_URL"):
        raise Misuse("This command is for SQLite. For PostgreSQL, use pg_dump and pg_restore.")
    return settings.home(os.environ)
