from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.terminal import say


def main(
    run_id: opt.RunId,
    reason: Annotated[str, typer.Option(help="Why, for the record.")] = "Abandoned on request.",
) -> None:
    with opt.open_store("run") as store:
        say(f"Abandoned: {store.abandon(run_id, reason).run_id}")
