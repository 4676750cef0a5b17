import os
import sys
from pathlib import Path
from textwrap import indent
from typing import Annotated, Literal

import typer

from realm.cli import server_flags
from realm.cli.console.terminal import say
from realm.cli.env_files import own_flags
from realm.connect.changes import alone, change_of
from realm.connect.clients import CLIENTS, DATABASE, Target
from realm.connect.obstacles import obstacles
from realm_compiler.files.project import project_root
from realm_runtime.system import ENV_FILE, settings

_NOT_PASSED_ON = ("REALM_HOME", ENV_FILE, "REALM_SERVE_TOKEN", "REALM_DEBUG")


def main(
    client: Annotated[
        Literal["claude", "codex", "cursor", "gemini", "opencode"],
        typer.Argument(help="The assistant's program."),
    ],
    write: Annotated[
        bool,
        typer.Option(
            "--write", help="Merge it into the client's files. Without this, it is shown."
        ),
    ] = False,
    remove: Annotated[
        bool, typer.Option("--remove", help="Take Realm's settings out of those files.")
    ] = False,
    project: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Default: the current folder's project."),
    ] = None,
    gate_answers: server_flags.GateMode = None,
) -> None:
    root = project.resolve() if project else project_root(Path.cwd())
    target = _target(root, gate_answers and server_flags.gate_mode(gate_answers))
    set_up = CLIENTS[client](target)
    changes = {
        name: change_of(root / name, wanted, is_removal=remove)
        for name, wanted in set_up.files.items()
    }
    say(f"Project: {root}")
    for name, change in changes.items():
        if change.after == change.before:
            say(f"Unchanged: {name}")
        elif write or remove:
            change.make(root)
            done = (
                "Deleted"
                if change.after is None
                else "Created"
                if change.before is None
                else "Changed"
            )
            say(f"{done}: {name}")
        else:
            # The file itself is not shown, as other servers' keys may stand in it.
            shown = indent(alone(change.path, set_up.files[name]), "  ")
            say(f"\nWould {'merge into' if change.before else 'create'} {name}:\n{shown}".rstrip())
    if remove:
        return
    say(f"\nStore: {'PostgreSQL, by ' + DATABASE if target.is_on_postgresql else target.home}")
    say("The client may call Realm's tools unasked, where it has a setting for that.")
    say("These files name paths of this machine, so keep Realm's part out of your commits.")
    if gate_answers in ("offered", "permitted"):
        say("The assistant may answer gates itself.")
    to_do = [each for name, it in changes.items() for each in obstacles(name, it.after or b"")]
    to_do += set_up.to_do
    if target.is_on_postgresql and DATABASE in target.inherited:
        to_do.append(f"Start the client from a shell that has {DATABASE}. It is in no file.")
    if not write and any(change.after != change.before for change in changes.values()):
        to_do.insert(0, "Run this again with --write. Nothing has been changed.")
    say("\nStill to do:")
    for number, step in enumerate(to_do, 1):
        say(f"  {number}. {step}")


def _target(root: Path, gate_answers: str | None) -> Target:
    script = Path(sys.argv[0]).absolute()
    is_script = script.name == "realm" and script.is_file()
    # With -P, a folder of the project's that is named `realm` is not taken for Realm.
    program = [str(script)] if is_script else [sys.executable, "-P", "-m", "realm"]
    flags = [*own_flags(), *(["--gate-answers", gate_answers] if gate_answers else [])]
    names = (name for name, value in os.environ.items() if name.startswith("REALM_") and value)
    inherited = [] if own_flags() else sorted(set(names).difference(_NOT_PASSED_ON))
    is_on_postgresql = bool(os.environ.get(DATABASE))
    return Target(program, root, settings.home(os.environ), flags, is_on_postgresql, inherited)
