from contextlib import nullcontext
from textwrap import indent
from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.next_commands import explain_with_gates
from realm.cli.console.terminal import say
from realm.cli.sweeps import chosen_runs, passing_over
from realm.text.plain import counted
from realm.text.runs import move_text
from realm_runtime.engine import operations
from realm_runtime.system import clock


def main(
    run_id: opt.AnyRun = None,
    step: Annotated[str | None, typer.Option(help="The claim to free.")] = None,
    claimed_at: Annotated[
        str | None, typer.Option(help="Free it only if it was taken at this time.")
    ] = None,
    all_runs: opt.AllRuns = False,
    workflow: opt.WorkflowFilter = None,
    older_than: opt.AnyAge = None,
    force: opt.Force = False,
) -> int:
    if (all_runs and step) or (claimed_at and not step):
        raise opt.Misuse("--step goes with a run's id, and --claimed-at with --step.")
    selected = 0
    with opt.open_store("run") as store:
        for run in chosen_runs(store, run_id, all_runs, workflow, older_than):
            for claim in run.claims:
                name, since = str(claim.work), clock.to_text(claim.since)
                health = "claim_stale" if claim.is_stale else "healthy"
                say(f"{run.run_id}  {name}  {health}  {claim.holder['by']}  since {since}")
                if claim.decisions and not step:
                    lines = ["It may have taken effect.", *map(move_text, claim.decisions)]
                    say(indent("\n".join(lines), "  "))
                is_safe = claim.is_stale and not claim.decisions
                is_meant = name == step and claimed_at in (None, since) if step else is_safe
                selected += is_meant
                if is_meant and force:
                    with passing_over(run.run_id) if all_runs else nullcontext():
                        freed = operations.reclaim(
                            store.runtime, run.run_id, store.actor, name, since
                        )
                        say(f"Freed '{name}'.")
                        explain_with_gates(freed)
    if selected and not force:
        say(f"Nothing was changed. Add --force to free {counted(selected, 'claim')}.")
    elif not selected:
        say(f"Step '{step}' has no such claim." if step else "No claim was freed.")
    return 1 if step and not selected else 0
