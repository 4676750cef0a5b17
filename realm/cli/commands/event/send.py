from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.driving import advance_and_explain, left_to_owner
from realm.cli.console.terminal import print_json, say

_SAID = {
    "taken": "Run {} has taken the event.",
    "kept": "No run waits for it yet. It is kept for 7 days.",
    "late": "It came too late: run {} has stopped waiting. It is kept for 7 days.",
    "deduplicated": "An event with this id was sent before. Nothing more was stored.",
}


def main(
    name: Annotated[str, typer.Argument(help="The event, as a step's wait_for names it.")],
    key: Annotated[str, typer.Option(help="What it is about, such as an order's number.")],
    data: Annotated[str, typer.Option(metavar="<json>", help="What the step is given.")] = "{}",
    event_id: Annotated[
        str | None, typer.Option("--id", help="A second event with this id is dropped.")
    ] = None,
    workflow: Annotated[
        str | None, typer.Option(help="The workflow's id, if several have the event.")
    ] = None,
    run_id: Annotated[str | None, typer.Option(help="Send it to this run alone.")] = None,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
    as_json: opt.AsJson = False,
) -> int:
    given = opt.json_object(data, "--data", '{"amount": 12.5}')
    with opt.open_store("run", project, extensions_module) as store:
        sent = store.send_event(
            name, key, given, workflow=workflow, run_id=run_id, event_id=event_id, advance=as_json
        )
        if as_json:
            print_json({"status": sent.status, "run_id": sent.run_id})
        else:
            say(_SAID[sent.status].format(sent.run_id))
        if not sent.run_id:
            return 0
        if not (as_json or left_to_owner(store, sent.run_id)):
            advance_and_explain(store, sent.run_id, opt.code_flags(project, extensions_module))
        return int(store.view(sent.run_id).ended_badly)
