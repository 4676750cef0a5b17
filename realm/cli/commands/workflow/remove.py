from typing import Annotated

import typer

import realm
from realm.cli.console.terminal import say


def main(workflow_id: Annotated[str, typer.Argument(help="A registered workflow's id.")]) -> None:
    with realm.Realm() as store:
        store.unregister(workflow_id)
    say(f"Removed: {workflow_id}")
