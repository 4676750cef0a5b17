"""The commands that read runs."""

from dataclasses import asdict
from typing import Annotated, Literal

import typer

import realm
from realm.cli.options import AsJson, RunId
from realm.cli.record import record_lines
from realm.cli.terminal import print_json, print_table, say, tell

PhaseName = Literal["running", "gate_waiting", "completed", "failed", "aborted", "abandoned"]


def list_runs(
    workflow: Annotated[str | None, typer.Option(help="Only runs of this workflow id.")] = None,
    status: Annotated[PhaseName | None, typer.Option(help="Only runs in this phase.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="How many to show; 0 for all.")] = 200,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip first.")] = 0,
    as_json: AsJson = False,
) -> None:
    """List runs, latest change first."""
    with realm.Realm() as store:
        found = store.runs(
            workflow_id=workflow, phase=status, limit=limit + 1 if limit else None, offset=offset
        )
    runs = found[: limit or None]
    next_offset = offset + limit if len(found) > len(runs) else None
    if as_json:
        print_json({"runs": [asdict(run) for run in runs], "next_offset": next_offset})
    elif runs:
        print_table(
            ("RUN", "WORKFLOW", "PHASE", "UPDATED", "STEPS"),
            [
                (
                    r.run_id,
                    r.workflow_id,
                    r.run_phase,
                    r.updated_at,
                    f"{r.settled_steps}/{r.total_steps}",
                )
                for r in runs
            ],
        )
    else:
        say("No runs found.")
    if next_offset:
        tell(f"There are more. Add --offset {next_offset} for the next page, or --limit 0 for all.")


def inspect(
    run_id: RunId,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Add prompts, tool arguments and results.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show a run's record."""
    with realm.Realm() as store:
        record = store.inspect(run_id)
    if as_json:
        print_json(record)
    else:
        say("\n".join(record_lines(record, verbose)))
