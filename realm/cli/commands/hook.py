import sys
from pathlib import Path
from typing import Annotated

import typer

from realm.cli import server_flags
from realm.hooks.entry import run_hook


def main(
    client: Annotated[str | None, typer.Option(help="The client's name, for the record.")] = None,
    home: Annotated[Path | None, typer.Option(help="The store. Default: REALM_HOME.")] = None,
    gate_answers: server_flags.GateMode = None,
) -> int:
    """The hook reads its flags itself, and is usually called before any command is loaded."""
    return run_hook(sys.argv[sys.argv.index("hook") + 1 :])
