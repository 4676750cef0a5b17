from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.next_commands import explain
from realm.cli.console.terminal import say


def main(
    run_id: opt.RunId,
    reason: Annotated[str, typer.Option(help="Why, for the record.")] = "Abandoned on request.",
) -> int:
    with opt.open_store("run") as store:
        run = store.runtime.abandon(run_id, store.actor, reason)
        say(f"Abandoned: {run.run_id}")
        if run.reasons or "in doubt" in run.status_flags.flags:
            explain(run)
    return int(bool(run.reasons))
