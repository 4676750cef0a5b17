from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.terminal import say
from realm.cli.sweeps import passing_over
from realm_runtime.engine import operations


def main(
    older_than: opt.OlderThan,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
) -> None:
    with opt.open_store("run") as store:
        idle, verb = store.idle_runs(older_than), "Would abandon" if dry_run else "Abandoned"
        for run in idle:
            with passing_over(run.run_id):
                if not dry_run:
                    operations.sweep(store.runtime, run.run_id, store.actor, run.updated_at)
                say(f"{verb}: {run.run_id}  {run.workflow_id}")
    if not idle:
        say("No run has been idle for that long.")
