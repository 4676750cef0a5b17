from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.terminal import say
from realm_runtime.engine.operations import DISMISSED


def main(
    run_id: opt.RunId,
    reason: Annotated[str, typer.Option(help="What was done, for the record.")] = DISMISSED,
) -> None:
    with opt.open_store("run") as store:
        say(f"Dismissed: {store.dismiss(run_id, reason).run_id}")
