"""The commands that move one run."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import realm
from realm.cli import options as opt
from realm.cli.terminal import print_json, say
from realm_grammar.values import JsonObject

if TYPE_CHECKING:
    from realm import Realm, Run


def start(
    workflow: Annotated[
        str, typer.Argument(help="A registered id, a workflow file or its folder.")
    ],
    params: opt.Params = None,
    params_file: opt.ParamsFile = None,
    idempotency_key: opt.IdempotencyKey = None,
    project: opt.Project = None,
    as_json: opt.AsJson = False,
) -> None:
    """Create a run and print its id. Workers take it if there are any; nothing runs here."""
    from realm.cli.compiling import load_workflow

    run_params = opt.read_params(params, params_file)
    with opt.open_store("run", project) as store:
        try:
            found = store.workflow(workflow)
        except realm.RealmError as error:
            names_a_path = Path(workflow).exists() or "/" in workflow or ".y" in workflow
            if not names_a_path or error.code != "STATE_WORKFLOW_NOT_FOUND":
                raise
            found = load_workflow(Path(workflow))
        run = opt.start_run(store, found, run_params, idempotency_key, hand_over=True)
    print_json({"run_id": run.run_id, "deduped": run.deduped}) if as_json else say(run.run_id)


def respond(
    run_id: opt.RunId,
    choice: Annotated[str, typer.Option(help="One of the gate's choices.")],
    gate: Annotated[
        str | None, typer.Option(help="The gate's id or step. It may be left out if one is open.")
    ] = None,
    note: Annotated[
        str | None, typer.Option(help="Text that joins the choice in the output.")
    ] = None,
    by: Annotated[str | None, typer.Option(help="Who answers. It is not verified.")] = None,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> int:
    """Answer a gate, and run the auto steps that become ready."""
    from realm.cli.diagnostics import report_error

    flags = opt.code_flags(project, extensions_module)
    with opt.open_store("run", project, extensions_module) as store:
        waiting = store.state(run_id).pending_gates
        if gate is None and len(waiting) > 1:
            names = ", ".join(each["step_name"] for each in waiting)
            raise opt.Misuse(f"Several gates are open. Name one with --gate: {names}.")
        try:
            store.respond(run_id, gate, choice, note=note, by=by, advance=False)
        except realm.RealmError as refusal:
            if len(store.state(run_id).pending_gates) >= len(waiting):
                raise
            # The answer met an expiry, and what follows from that is now due.
            report_error(refusal)
            advance_and_explain(store, run_id, flags)
            return 1
        say(_receipt(store.inspect(run_id), waiting, gate, choice))
        advance_and_explain(store, run_id, flags)
    return 0


def _receipt(
    record: JsonObject, waiting: Sequence[JsonObject], named: str | None, choice: str
) -> str:
    gate = next((g for g in waiting if named in (None, g["gate_id"], g["step_name"])), None)
    if gate is None:
        return f"The gate already has the answer '{choice}'."
    *_, answer = (each for each in record["evidence"] if each["step_id"] == gate["step_name"])
    if "driven_by" not in answer:
        return f"The gate had expired, and took its default '{choice}'."
    return f"Recorded: {choice}\n{gate.get('resolution_messages', {}).get(choice, '')}".rstrip()


def advance(
    run_id: opt.RunId,
    concurrency: opt.Concurrency = 4,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> int:
    """Run the auto steps that are ready, with no model."""
    with opt.open_store("run", project, extensions_module) as store:
        failed_before = store.state(run_id).failed_steps
        flags = opt.code_flags(project, extensions_module)
        run = advance_and_explain(store, run_id, flags, concurrency)
    return 1 if run.diagnostics or run.failed_steps != failed_before else 0


def resume(
    run_id: opt.RunId,
    from_step: Annotated[str, typer.Option("--from", help="The failed step to try again.")],
    force: Annotated[bool, typer.Option("--force", hidden=True)] = False,
) -> None:
    """Reopen a failed or abandoned run. Completed steps are kept, and nothing is executed."""
    from realm.cli.stops import explain_with_gates

    with opt.open_store("run") as store:
        run = store.resume(run_id, from_step)
    say(f"Resumed {run.run_id} from '{from_step}'.")
    explain_with_gates(run)


def settle(
    run_id: opt.RunId,
    step: Annotated[str, typer.Option(help="The step that was interrupted or stopped.")],
    output: Annotated[
        str | None, typer.Option(metavar="<json>", help="It took effect, and this is its output.")
    ] = None,
    failed: Annotated[
        str | None, typer.Option(metavar="<reason>", help="It failed, for this reason.")
    ] = None,
    by: Annotated[str | None, typer.Option(help="Whose word this is. It is not verified.")] = None,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> None:
    """Record what became of an interrupted step, on your word. Nothing is executed."""
    from realm.cli.stops import explain_with_gates

    if (output is None) == (failed is None):
        raise opt.Misuse("Give either --output JSON or --failed REASON.")
    given = None if output is None else opt.json_object(output, "--output", '{"id": "pay_1"}')
    with opt.open_store("run", project, extensions_module) as store:
        run = store.settle(run_id, step, given, failed=failed, by=by)
    say(f"Settled '{step}' as {'completed' if failed is None else 'failed'}.\nPhase: {run.phase}")
    explain_with_gates(run, opt.code_flags(project, extensions_module))


def restart(
    run_id: opt.RunId, step: Annotated[str, typer.Option(help="The agent step that stopped.")]
) -> None:
    """Drop a stopped step's conversation. Its tool calls may then be made again."""
    from realm.cli.stops import explain_with_gates

    with opt.open_store("run") as store:
        run = store.restart(run_id, step)
    say(f"'{step}' will start over.")
    explain_with_gates(run)


def abandon(
    run_id: opt.RunId,
    reason: Annotated[str, typer.Option(help="Why, for the record.")] = "Abandoned on request.",
) -> None:
    """End an open run without its finalizers. A driver that is working on it stops."""
    with opt.open_store("run") as store:
        say(f"Abandoned: {store.abandon(run_id, reason).run_id}")


def advance_and_explain(
    store: "Realm", run_id: str, flags: Sequence[str], concurrency: int = 4
) -> "Run":
    from realm.cli.driving import drive, exit_if_signalled
    from realm.cli.stops import explain

    run = drive(store, run_id, realm.DriveOptions(concurrency=concurrency), sys.stdout)
    say(f"Phase: {run.phase}")
    explain(run, flags=flags)
    exit_if_signalled(run)
    return run
