from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import Annotated, Literal

import typer

import realm
from realm.cli.console.terminal import print_json, print_table, say, tell
from realm.cli.options import AnyAge, AsJson, Misuse, Since, WorkflowFilter
from realm.text.runs import describe_label, short_cost
from realm_grammar.values import JsonObject

PhaseName = Literal["running", "gate_waiting", "completed", "failed", "aborted", "abandoned"]

_MOST_FINDINGS = 5


def main(
    workflow: WorkflowFilter = None,
    find: Annotated[
        str,
        typer.Option(
            metavar="<words>", help="Only runs with these in their key, params, outputs or id."
        ),
    ] = "",
    status: Annotated[PhaseName | None, typer.Option(help="Only runs in this phase.")] = None,
    stuck: Annotated[
        bool, typer.Option("--stuck", help="Only runs that cannot go on alone.")
    ] = False,
    older_than: AnyAge = None,
    since: Since = None,
    evals: Annotated[bool, typer.Option("--evals", help="Also the runs of `realm eval`.")] = False,
    limit: Annotated[int, typer.Option(min=0, help="How many to show; 0 for all.")] = 200,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip first.")] = 0,
    as_json: AsJson = False,
) -> None:
    if (stuck and (status or since is not None)) or (older_than is not None and not stuck):
        raise Misuse("--stuck excludes --status and --since, and --older-than is its idle limit.")
    with realm.Realm() as store:
        if stuck:
            idle_for = timedelta(days=1) if older_than is None else older_than
            found = store.stuck_runs(idle_for, workflow, find)[offset:]
        else:
            most = limit + 1 if limit else None
            found = store.runs(
                workflow_id=workflow,
                phase=status,
                limit=most,
                offset=offset,
                since=since,
                evals=evals,
                find=find,
            )
        runs = found[: limit or None]
        costs = store.costs_of([run.run_id for run in runs])
        rows = [] if as_json else [_row(store, run, costs[run.run_id]) for run in runs]
    next_offset = offset + limit if len(found) > len(runs) else None
    if as_json:
        print_json(
            {
                "runs": [asdict(run) | {"cost": costs[run.run_id]} for run in runs],
                "next_offset": next_offset,
            }
        )
    elif runs:
        print_table(("RUN", "WORKFLOW", "PHASE", "UPDATED", "STEPS", "COST", "GATE", "ABOUT"), rows)
        for run in runs:
            for finding in run.findings[:_MOST_FINDINGS]:
                advice = f"\n  {finding['command']}" if "command" in finding else ""
                say(f"\n{run.run_id}: {finding['kind']}: {finding['reason']}{advice}")
            if others := run.findings[_MOST_FINDINGS:]:
                say(f"\nFor {len(others):,} more, use: realm run inspect {run.run_id}")
    else:
        say("No runs found.")
    if next_offset:
        tell(f"There are more. Add --offset {next_offset} for the next page, or --limit 0 for all.")


def _phase(store: realm.Realm, run: realm.RunSummary) -> str:
    """A run that is `running` may have stopped or be waiting, which only its record tells."""
    with suppress(realm.RealmError):
        if run.run_phase == "running" and (flags := store.view(run.run_id).status_flags.flags):
            return f"running ({flags[0]})"
    return run.run_phase


def _row(store: realm.Realm, run: realm.RunSummary, cost: JsonObject) -> tuple[str, ...]:
    steps = f"{run.settled_steps}/{run.total_steps}"
    return (
        run.run_id,
        run.workflow_id,
        _phase(store, run),
        run.updated_at,
        steps,
        short_cost(cost) if cost["requests"] else "-",
        run.open_gate or "",
        describe_label(run.key, run.params_summary, run.outputs_summary),
    )
