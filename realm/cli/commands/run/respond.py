import os
from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.diagnostics import report_error
from realm.cli.console.driving import advance_and_explain, left_to_owner
from realm.cli.console.terminal import say
from realm.text.forms import in_words_of_form
from realm_runtime.engine import operations
from realm_runtime.system.assistants import require_a_person


def main(
    run_id: opt.RunId,
    choice: Annotated[str, typer.Option(help="One of the gate's choices.")],
    gate: Annotated[
        str | None, typer.Option(help="The gate's id or step. It may be left out if one is open.")
    ] = None,
    note: Annotated[
        str | None, typer.Option(help="Text that joins the choice in the output.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="<json>", help="What the choice's form asks for.")
    ] = None,
    by: Annotated[str | None, typer.Option(help="Who answers. It is not verified.")] = None,
    accept_changes: opt.AcceptChanges = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> int:
    require_a_person(os.environ)
    given = None if data is None else opt.json_object(data, "--data", '{"total": 12.5}')
    with opt.open_store("run", project, extensions_module) as store:
        if gate is None and (count := len((run := store.view(run_id)).gate_ids)) > 1:
            names = ", ".join(each.name for each in run.first_gates)
            if count > len(run.first_gates):
                names += ", …"
            raise opt.Misuse(f"Several gates are open. Name one with --gate: {names}.")
        receipt = operations.respond(
            store.runtime, run_id, store.answering_as(by), gate, choice, note, given
        )
        asked = receipt.view.any_gate(receipt.gate_id)
        if not receipt.refusal:
            say(_outcome(receipt, choice))
        elif receipt.closed_a_gate:
            report_error(receipt.refusal)
        else:
            raise in_words_of_form(
                receipt.refusal, asked and asked.settings.data_schemas.get(choice)
            )
        if accept_changes:
            store.accept_changes(run_id)
        if left_to_owner(store, receipt.view.run_id):
            return int(bool(receipt.refusal or receipt.view.ended_badly))
        flags = opt.code_flags(project, extensions_module)
        run = advance_and_explain(store, run_id, flags, answered=asked)
    # Whoever answers may well lack a step's code or secrets. It then stays owed.
    is_stuck = not {stop.step for stop in run.stops}.issubset(map(str, run.lacking))
    return int(bool(receipt.refusal or is_stuck or run.ended_badly))


def _outcome(receipt: operations.Receipt, choice: str) -> str:
    if receipt.outcome == "expired":
        return f"The gate had expired, and took its default '{choice}'."
    if receipt.outcome == "repeated":
        by = receipt.closing and receipt.closing.actor and receipt.closing.actor["by"]
        return f"The gate already has the answer '{choice}', from {by}. Nothing more was recorded."
    said = (receipt.closing and receipt.closing.message) or ""
    return f"Recorded: {choice}\n{said}".rstrip()
