import os
from pathlib import Path
from typing import Annotated

import typer

from realm.cli.console.terminal import say
from realm.cli.options import Misuse
from realm.text.plain import counted
from realm_grammar.diagnostics import RealmError
from realm_runtime.engine.upkeep import copy_store
from realm_runtime.system import settings


def main(
    source: Annotated[
        Path | None, typer.Argument(help="The SQLite store's folder. Default: Realm's home.")
    ] = None,
) -> None:
    home = source or settings.home(os.environ)
    home = home.parent if home.name == "realm.db" else home
    if not os.environ.get("REALM_DATABASE_URL"):
        raise Misuse("Set REALM_DATABASE_URL to the database to copy into.")
    if not (home / "realm.db").is_file():
        raise Misuse(f"There is no store in {home}.")
    copied = copy_store(home, os.environ)
    say(f"Copied {counted(copied.runs, 'run')} and {counted(copied.workflows, 'workflow')}.")
    if copied.known_runs:
        say(f"Already there: {counted(copied.known_runs, 'run')}.")
    if copied.faults:
        raise RealmError(*copied.faults)
