"""The commands that create workflows and keep the registry."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import realm
from realm.cli.compiling import load_workflow
from realm.cli.diagnostics import plain
from realm.cli.options import AsJson, Force, OlderThan, Strict, WorkflowPath
from realm.cli.terminal import counted, print_json, print_table, say, tell


def init(name: Annotated[Path, typer.Argument(help="The folder to create.")]) -> None:
    """Create a folder with a workflow that runs, and scripted model turns to try it with."""
    from realm.cli.scaffold import PARAMS, scaffold

    scaffold(name)
    folder, script = shlex.quote(str(name)), shlex.quote(str(name / "script.yaml"))
    say(f"Created {name}. Check it, then run it with scripted model turns:")
    say(f"  realm validate {folder}")
    say(
        f"  realm agent --workflow {folder} --params '{PARAMS}' --provider script --script {script}"
    )


def register(path: WorkflowPath, strict: Strict = False) -> None:
    """Check a workflow and store it under its id, replacing an earlier copy."""
    workflow = load_workflow(path, strict=strict)
    with realm.Realm() as store:
        store.register(workflow)
    plan = workflow.plan
    say(f"Registered: {plan.id} v{plan.version} ({counted(len(plan.steps), 'step')})")


def list_workflows(as_json: AsJson = False) -> None:
    """List the registered workflows."""
    from realm_runtime.store.registry import SCHEMA_VERSION

    with realm.Realm() as store:
        workflows, unreadable = store.workflows()
    plans = [workflow.plan for workflow in workflows]
    if as_json:
        rows = [
            {"id": plan.id, "name": plan.name, "version": plan.version, "origin": plan.origin}
            | {"schema_version": SCHEMA_VERSION, "current": True, "digest": plan.digest}
            for plan in plans
        ]
        damaged = [{**d.details, "reason": d.message} for d in unreadable]
        print_json({"workflows": rows, "unreadable": damaged, "mismatched": []})
        return
    if plans:
        print_table(
            ("ID", "NAME", "VERSION", "ORIGIN", "SCHEMA"),
            [(p.id, p.name, p.version, p.origin, f"{SCHEMA_VERSION} (current)") for p in plans],
        )
    else:
        say("No workflows are registered. Add one with: realm workflow register PATH")
    for diagnostic in unreadable:
        tell(plain(diagnostic))


def remove(workflow_id: Annotated[str, typer.Argument(help="A registered workflow's id.")]) -> None:
    """Unregister a workflow. Its runs stay readable, and open ones can still finish."""
    with realm.Realm() as store:
        store.unregister(workflow_id)
    say(f"Removed: {workflow_id}")


def prune(older_than: OlderThan, force: Force = False) -> None:
    """Unregister the agent-made plans that have not been used for some time."""
    with realm.Realm() as store:
        unused = store.unused_plans(older_than)
        for workflow_id in unused:
            if force:
                store.unregister(workflow_id)
            say(f"{'Removed' if force else 'Would remove'}: {workflow_id}")
    if not unused:
        say("No agent-made plan has been unused for that long.")
    elif not force:
        say(f"Nothing was changed. Add --force to remove {counted(len(unused), 'plan')}.")
