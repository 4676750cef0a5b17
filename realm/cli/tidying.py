"""The commands that clear up after runs. Those that free or delete show a preview first."""

import shlex
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

import realm
from realm.cli import options as opt
from realm.cli.operating import advance_and_explain
from realm.cli.terminal import counted, say, tell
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
    from realm.cli.stops import explain_with_gates

    if (all_runs and step) or (claimed_at and not step):
        raise opt.Misuse("--step goes with a run's id, and --claimed-at with --step.")
    selected = 0
    with opt.open_store("run") as store:
        for record in _records(store, run_id, all_runs, workflow, older_than):
            each = record["run_id"]
            for claim in record.get("step_claims", ()):
                name, is_stale = claim["step"], claim in record.get("stuck_claims", ())
                say(f"{each}  {_claim_line(claim, is_stale)}")
                if step:
                    is_meant = name == step and claimed_at in (None, claim["since"])
                else:
                    is_meant = is_stale and _is_repeatable(store, each, name)
                if is_stale and not (step or is_meant):
                    command = f"realm run reclaim {each} --step {shlex.quote(name)} --force"
                    say(f"  It may have taken effect. To run it again: {command}")
                    command = f"realm run settle {each} --step {shlex.quote(name)} --output JSON"
                    say(f"  If it did: {command}")
                selected += is_meant
                if is_meant and force:
                    run = store.reclaim(each, name)
                    say(f"Freed '{name}'.")
                    explain_with_gates(run)
    if selected and not force:
        say(f"Nothing was changed. Add --force to free {counted(selected, 'claim')}.")
    elif not selected:
        say(f"Step '{step}' has no such claim." if step else "No claim was freed.")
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
        owing = {r["run_id"]: _owed(r, expired) for r in _records(store, run_id, all_runs)}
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
        flags = opt.code_flags(project, extensions_module)
        drained = [advance_and_explain(store, each, flags) for each in owing]
    return int(any(run.diagnostics for run in drained))


def cleanup(
    older_than: opt.OlderThan,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
) -> None:
    """Abandon open runs that have been idle, except those at a gate. Their records stay."""
    with opt.open_store("run") as store:
        idle = store.idle_runs(older_than)
        for run in idle:
            try:
                if not dry_run:
                    store.abandon(run.run_id, f"Idle since {run.updated_at}.", swept=True)
            except realm.RealmError as error:
                _pass_over(run.run_id, error)
                continue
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
    if (run_id is None) == (older_than is None) or (run_id and workflow):
        raise opt.Misuse("Give either a run's id or --older-than AGE with any --workflow.")
    with opt.open_store("run") as store:
        if older_than is not None:
            doomed = [run.run_id for run in store.old_runs(older_than, workflow)]
        elif run_id:
            doomed = [run_id]
        else:
            raise opt.Misuse("The run's id is empty. Is its variable set?")
        for each in doomed:
            say(f"{'Deleted' if force else 'Would delete'}: {store.purge(each, dry_run=not force)}")
    if not doomed:
        say("No run ended that long ago.")
    elif not force:
        say(f"Nothing was changed. Add --force to delete {counted(len(doomed), 'run')}.")


def _records(
    store: "Realm",
    run_id: str | None,
    all_runs: bool,
    workflow: str | None = None,
    idle_for: timedelta | None = None,
) -> Iterator[JsonObject]:
    if (run_id is not None) == all_runs:
        raise opt.Misuse("Give either a run's id or --all.")
    if run_id is not None:
        yield store.inspect(run_id)
        return
    for run in store.unfinished_runs(workflow, idle_for or timedelta()):
        try:
            yield store.inspect(run.run_id)
        except realm.RealmError as error:
            _pass_over(run.run_id, error)


def _pass_over(run_id: str, error: "realm.RealmError") -> None:
    """One damaged or changing run does not hold up a sweep."""
    tell(f"warning: {run_id} is left as it is: {error.diagnostic.message}")


def _is_repeatable(store: "Realm", run_id: str, work: str) -> bool:
    from realm_runtime.interpreter.retries import is_repeatable
    from realm_runtime.interpreter.work import work_named

    plan = store.plan_of(run_id)
    return is_repeatable(plan.steps[work_named(plan, work).step])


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
