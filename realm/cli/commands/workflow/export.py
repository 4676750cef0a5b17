import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

import realm
from realm.cli.console.colour import show
from realm.cli.console.diagnostics import annotated
from realm.cli.console.terminal import say
from realm.text.yaml_files import as_yaml
from realm_compiler.files.origin import Origin
from realm_compiler.frontends.created_file import id_in_file, names_in_file, workflow_document
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.fixtures.recording import fixture_of


def main(
    workflow_id: Annotated[str, typer.Argument(help="The id of a plan that an assistant wrote.")],
    run: Annotated[str | None, typer.Option(help="Also write this run of it as a fixture.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder to write to. Default: the plan's name.")
    ] = None,
) -> None:
    with realm.Realm() as store:
        if view := store.view(run) if run else None:
            plan, origin = view.plan, Origin.from_json(view.start.origin)
        else:
            found = store.runtime.registry.get(workflow_id)
            plan, origin = found.plan, found.origin
    if plan.id != workflow_id:
        message = f"Run '{run}' is of the workflow '{plan.id}'."
        raise RealmError(Diagnostic(Code.USAGE, message, "Export that one, or name another run."))
    if plan.origin != "agent":
        message = f"No assistant wrote '{plan.id}': it came from a workflow file."
        raise RealmError(Diagnostic(Code.USAGE, message, "Use that file."))
    folder = out or Path(id_in_file(plan))
    way_to_project = os.path.relpath(origin.path, folder.resolve())
    files = {folder / "workflow.yaml": as_yaml(workflow_document(plan, way_to_project))}
    if view:
        fixture = fixture_of(view, names_in_file(plan))
        files[folder / "fixtures" / f"run-{view.run_id[:8]}.yaml"] = as_yaml(fixture)
    _write(files)
    # A plan that no longer starts is exported all the same, so that it can be mended.
    show(annotated(realm.validate(folder)), sys.stderr)
    command = "workflow test" if view else "validate"
    say(f"Try it with:\n  realm {command} {shlex.quote(str(folder))}")


def _write(files: dict[Path, str]) -> None:
    """A file that is already as it would be written may stay, so that more runs can be added."""
    for path, text in files.items():
        if path.exists() and path.read_bytes() != text.encode():
            message, hint = f"{path} already exists.", "Name another folder with --out."
            raise RealmError(Diagnostic(Code.FILE_ERROR, message, hint))
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        say(f"Wrote {path}")
