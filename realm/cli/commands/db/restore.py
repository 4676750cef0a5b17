from pathlib import Path
from typing import Annotated

import typer

from realm.cli.console.terminal import say
from realm.cli.options import sqlite_home
from realm_runtime.engine import upkeep


def main(backup: Annotated[Path, typer.Argument(help="A file from `realm db backup`.")]) -> None:
    kept = upkeep.restore(sqlite_home(), backup)
    say(f"Restored {backup}" + (f"\nThe replaced store is kept as {kept}" if kept else ""))
