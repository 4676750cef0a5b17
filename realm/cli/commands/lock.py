import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from realm.cli.console.signals import run_or_abort
from realm.cli.console.terminal import say, tell
from realm.cli.options import WorkflowPath, projects
from realm.cli.params import read_params
from realm.cli.workflow_files import load_workflow
from realm.text.plain import counted
from realm_compiler.files.lock import LOCK_NAME, Pins
from realm_compiler.program.plan import Plan
from realm_compiler.review.reach import known_params
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.projects import Project
from realm_runtime.projects.protected import site_of
from realm_runtime.redaction import Redactor
from realm_runtime.tools import ToolServers
from realm_runtime.tools.pins import Lock, Pin, difference, read_lock, write_lock


def main(
    path: WorkflowPath = Path(),
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing, and exit 1 on a difference.")
    ] = False,
    params: Annotated[
        str | None, typer.Option(metavar="<json>", help="Params for the servers that read some.")
    ] = None,
) -> int:
    given, workflow = read_params(params) or {}, load_workflow(path, pins=Pins(is_pending=True))
    parts, known = workflow.plan.parts.items(), known_params(workflow.plan, given)
    project = projects().of(workflow.origin)
    are_current = [_lock(part, project, at, known[at], check) for at, part in parts]
    return 0 if all(are_current) else 1


def _lock(plan: Plan, project: Project, path: str, params: JsonObject, check: bool) -> bool:
    """Each workflow's pins are kept in its own folder."""
    folder, redactor = project.origin.of_part(path).path, project.redactor
    site = replace(site_of(project, plan), home=folder)
    servers = ToolServers(plan.servers, site, redactor, lambda *_: None, params=params)
    pins = run_or_abort(_current_pins(plan, servers, project.declared_secrets))
    locked = (read_lock(folder) or {}) if check else _read_or_set_aside(folder)
    old = locked.pop(plan.id, {})
    changes = list(_changes(old, pins, redactor))
    if not check:
        learnt = (k for k in old if k in pins and pins[k].read_only and not old[k].read_only)
        changes += (f"marked   {label} as read-only" for label in learnt)
    for change in changes:
        say(change)
    tools = f"{counted(len(pins), 'tool')} of '{plan.id}'"
    if not changes:
        say(f"{LOCK_NAME} is up to date: {tools}." if pins else f"'{plan.id}' lists no tools.")
    elif check:
        tell(f"{LOCK_NAME} is out of date. If you trust these changes, run 'realm lock'.")
        return False
    else:
        write_lock(folder, locked | ({plan.id: pins} if pins else {}))
        say(f"Pinned {tools} in {folder / LOCK_NAME}")
    return True


def _read_or_set_aside(folder: Path) -> Lock:
    """A damaged file is copied, and stays until it is replaced, so that no run goes unpinned."""
    try:
        return read_lock(folder) or {}
    except RealmError as error:
        kept = folder / f"{LOCK_NAME}.damaged"
        try:
            shutil.copyfile(folder / LOCK_NAME, kept)
        except OSError:
            raise error from None
        write_lock(folder, {})
        tell(f"warning: {error.diagnostic.message}. It is kept as {kept.name}.")
        tell("Review the new pins, and run 'realm lock' on the folder's other workflows too.")
        return {}


async def _current_pins(
    plan: Plan, servers: ToolServers, declared: dict[str, str]
) -> dict[str, Pin]:
    pins: dict[str, Pin] = {}
    try:
        async with servers:
            for step in plan.step_list:
                pins |= await servers.pins(step.name, step.served_tools, declared)
    except RealmError as error:
        if error.code != Code.ARGUMENT_REFUSED:
            raise
        raise RealmError(
            replace(error.diagnostic, hint=f"Give that param of '{plan.id}' with --params.")
        ) from None
    return pins


def _changes(old: dict[str, Pin], new: dict[str, Pin], redactor: Redactor) -> Iterator[str]:
    for label in sorted(old | new):
        if label not in old:
            yield f"added    {label}"
        elif label not in new:
            yield f"removed  {label}"
        elif old[label].instructions_digest != new[label].instructions_digest or not old[
            label
        ].covers(new[label]):
            yield f"changed  {label}\n{difference(old[label], new[label], redactor)}"
