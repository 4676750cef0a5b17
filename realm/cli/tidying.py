"""The commands that clear up after runs. Those that free or delete show a preview first."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from realm.cli import options as opt
from realm.cli.operating import advance_and_explain
from realm.cli.terminal import counted, say
from realm_grammar.values import JsonObject

if TYPE_CHECKING:
    from realm import Realm

AnyRun = Annotated[str | None, typer.Argument(help="A run's id, or a unique prefix of it.")]
AllRuns = Annotated[bool, typer.Option("--all", help="Every run that needs it.")]


def reclaim(
    run_id: AnyRun = None,
    step: Annotated[str | None, typer.Option(help="The claim to free.")] = None,
    claimed_at: Annotated[
        str | None, typer.Option(help="Free it only if it was taken at this time.")
    ] = None,
    all_runs: AllRuns = False,
    workflow: opt.WorkflowFilter = None,
    older_than: opt.AnyAge = None,
    force: opt.Force = False,
) -> int:
    """List claims, and free those whose driver is gone. A freed step's effects may repeat."""
    with opt.open_store("run") as store:
        selected = 0
        for each in _runs(store, run_id, all_runs, workflow, older_than):
            record, plan = store.inspect(each), store.plan_of(each)
            for claim in record.get("step_claims", ()):
                is_stale = claim in record.get("stuck_claims", ())
                is_safe = plan.steps[claim["step"].partition("[")[0]].idempotent or not all_runs
                is_meant = claim["step"] == step if step else is_stale and is_safe
                say(f"{each}  {_claim_line(claim, is_stale)}")
                if is_meant and claimed_at in (None, claim["since"]):
                    selected += 1
                    if force:
                        store.reclaim(each, claim["step"])
                        say(f"Freed '{claim['step']}'. To go on: realm agent --run-id {each}")
    if selected and not force:
        say(f"Nothing was changed. Add --force to free {counted(selected, 'claim')}.")
    elif not selected:
        say(f"Step '{step}' has no such claim." if step else "No claim needs to be freed.")
    return 1 if step and not selected else 0


def drain(
    run_id: AnyRun = None,
    all_runs: AllRuns = False,
    expired: Annotated[bool, typer.Option("--expired", help="Also enact overdue gates.")] = False,
    void: Annotated[str | None, typer.Option(help="Cancel this finalizer instead.")] = None,
    force: opt.Force = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> int:
    """List the finalizers that ended runs owe, and run them."""
    with opt.open_store("run", project, extensions_module) as store:
        if void and run_id:
            store.void_finalizer(run_id, void)
            say(f"Cancelled the finalizer '{void}'.")
            return 0
        if void:
            raise opt.Misuse("--void needs a run's id.")
        owing = {
            each: _owed(store.inspect(each), expired) for each in _runs(store, run_id, all_runs)
        }
        owing = {each: owed for each, owed in owing.items() if owed}
        for each, owed in owing.items():
            say(f"{each}  {', '.join(owed)}")
        if not owing:
            is_open = bool(run_id and store.state(run_id).is_open)
            say("The run is open, so it owes no finalizer." if is_open else "Nothing is owed.")
            return int(is_open and force)
        if not force:
            say("Nothing was changed. Add --force to do it.")
            return 0
        drained = [advance_and_explain(store, each) for each in owing]
    return int(any(run.diagnostics for run in drained))


def cleanup(
    older_than: opt.OlderThan,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
) -> None:
    """Abandon open runs that have been idle, except those at a gate. Their records stay."""
    with opt.open_store("run") as store:
        idle = store.idle_runs(older_than)
        for run in idle:
            if not dry_run:
                store.abandon(run.run_id, f"Idle since {run.updated_at}.", swept=True)
            say(f"{'Would abandon' if dry_run else 'Abandoned'}: {run.run_id}  {run.workflow_id}")
    if not idle:
        say("No run has been idle for that long.")


def purge(
    run_id: AnyRun = None,
    older_than: opt.AnyAge = None,
    workflow: opt.WorkflowFilter = None,
    force: opt.Force = False,
) -> None:
    """Delete ended runs for good. Those that owe finalizers stay."""
    if (run_id is None) == (older_than is None):
        raise opt.Misuse("Give either a run's id or --older-than AGE.")
    with opt.open_store("run") as store:
        doomed = (
            [run_id]
            if run_id
            else [r.run_id for r in store.old_runs(older_than or timedelta(), workflow)]
        )
        for each in doomed:
            say(f"{'Deleted' if force else 'Would delete'}: {store.purge(each, dry_run=not force)}")
    if not doomed:
        say("No run ended that long ago.")
    elif not force:
        say(f"Nothing was changed. Add --force to delete {counted(len(doomed), 'run')}.")


def _runs(
    store: "Realm",
    run_id: str | None,
    all_runs: bool,
    workflow: str | None = None,
    idle_for: timedelta | None = None,
) -> list[str]:
    if (run_id is not None) == all_runs:
        raise opt.Misuse("Give either a run's id or --all.")
    if run_id:
        return [store.state(run_id).run_id]
    return [run.run_id for run in store.unfinished_runs(workflow, idle_for or timedelta())]


def _claim_line(claim: JsonObject, is_stale: bool) -> str:
    health = "claim_stale" if is_stale else "healthy"
    return f"{claim['step']}  {health}  {claim['holder']['by']}  since {claim['since']}"


def _owed(record: JsonObject, with_gates: bool) -> list[str]:
    overdue = (
        f"the expiry of gate '{finding['step']}'"
        for finding in record.get("run_health", ())
        if finding["kind"] == "gate_expired_awaiting_drive" and "advance" in finding["command"]
    )
    return [*record.get("pending_finalizers", ()), *(overdue if with_gates else ())]
