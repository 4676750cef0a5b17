from pathlib import Path
from typing import Annotated

import typer

from realm.cli.console.terminal import say
from realm.cli.options import Force, sqlite_home
from realm.text.plain import counted
from realm_runtime.engine.restoring import restore


def main(
    backup: Annotated[Path, typer.Argument(help="A file from `realm db backup`.")],
    force: Force = False,
    latest: Annotated[
        bool, typer.Option("--latest", help="Nothing ran after the backup, so doubt no step.")
    ] = False,
) -> None:
    done = restore(sqlite_home(), backup, force=force, is_latest=latest)
    verb, runs = "Restored" if done.is_done else "Would restore", counted(done.taken, "run")
    say(f"{verb} from {backup}: the registered workflows, and {runs} that the store lacks.")
    if done.in_doubt:
        say(f"{done.in_doubt} of those may have gone on since. Their further effects wait for you.")
    if done.kept_as:
        say(f"The store as it was is kept as {done.kept_as}")
    if not done.is_done:
        say("Nothing was changed. Add --force to restore.")
