from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.next_commands import explain_with_gates
from realm.cli.console.terminal import say
from realm_runtime.engine import operations


def main(
    run_id: opt.RunId,
    from_step: Annotated[str, typer.Option("--from", help="The failed step to try again.")],
) -> None:
    with opt.open_store("run") as store:
        run = operations.resume(store.runtime, run_id, store.actor, from_step)
    say(f"Resumed {run.run_id} from '{from_step}'.")
    explain_with_gates(run)
