from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.next_commands import explain_with_gates
from realm.cli.console.terminal import say
from realm_runtime.engine import operations


def main(
    run_id: opt.RunId,
    step: Annotated[str, typer.Option(help="The agent step that stopped, or the undo.")],
) -> None:
    with opt.open_store("run") as store:
        run = operations.restart(store.runtime, run_id, store.actor, step)
    is_of_batch = any(each.kind == "decided" for each in run.news)
    say("The batch's requests will be sent again." if is_of_batch else f"'{step}' will start over.")
    explain_with_gates(run)
