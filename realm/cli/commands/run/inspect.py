from typing import Annotated

import typer

import realm
from realm.cli.console.terminal import print_json, say
from realm.cli.options import AsJson, RunId
from realm.records.state import record_json
from realm.text.runs import record_lines


def main(
    run_id: RunId,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Add prompts, tool arguments and results.")
    ] = False,
    check_drift: Annotated[
        bool, typer.Option("--check-drift", help="Compare the project's code with the run's start.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    with realm.Realm() as store:
        view, drift = store.view(run_id), store.drift(run_id) if check_drift else {}
    if as_json:
        print_json(record_json(view) | ({"drift": drift} if check_drift else {}))
    else:
        say("\n".join(record_lines(view, drift, verbose)))
