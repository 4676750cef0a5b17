from pathlib import Path
from typing import Annotated

import typer

import realm
from realm.cli.console.terminal import say
from realm.cli.options import sqlite_home
from realm_runtime.engine.upkeep import back_up


def main(path: Annotated[Path, typer.Argument(help="The new file.")]) -> None:
    home = sqlite_home()
    with realm.Realm():
        back_up(home, path)
    say(f"Backed up to {path}")
