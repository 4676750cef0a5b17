from typing import Annotated, Literal

import typer

import realm
from realm.cli.console.terminal import print_json, print_table, say
from realm.cli.options import AsJson, Since
from realm.text.runs import short_cost

_COUNTS = ("runs", "requests", "input_tokens", "output_tokens")


def main(
    since: Since = None,
    by: Annotated[
        Literal["workflow", "model", "step"], typer.Option(help="What a row is.")
    ] = "workflow",
    as_json: AsJson = False,
) -> None:
    with realm.Realm() as store:
        rows = store.cost(since=since, by=by)
    if as_json:
        print_json({"rows": rows})
    elif rows:
        table = [
            (row["key"], *(f"{row[name]:,}" for name in _COUNTS), short_cost(row)) for row in rows
        ]
        print_table((by.upper(), "RUNS", "REQUESTS", "TOKENS IN", "TOKENS OUT", "COST"), table)
        total = {
            name: sum(row[name] for row in rows) for name in ("priced_usd", "unpriced_requests")
        }
        say(f"Total: {short_cost(total)}")
    else:
        say("No model requests found.")
