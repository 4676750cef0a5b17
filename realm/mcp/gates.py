"""These tools answer gates. Unless the operator says otherwise, only a person may do so."""

from realm.mcp import envelope
from realm.mcp.advancing import advanced
from realm.mcp.tool import RUN_ID, Caller, Tool, fields, text
from realm.records.state import gate_json
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.engine import operations
from realm_runtime.system import settings
from realm_runtime.views import Actor


def record_answer(
    caller: Caller,
    run_id: str,
    gate_id: str,
    choice: str,
    note: str | None,
    data: JsonObject | None,
    actor: Actor,
) -> JsonObject:
    receipt = operations.respond(caller.engine, run_id, actor, gate_id, choice, note, data)
    command = receipt.step or "submit_human_response"
    if receipt.refusal:
        reply = envelope.about(caller, command, receipt.view, "")
        reply = envelope.refusal(reply, receipt.refusal.diagnostics)
    else:
        reply = advanced(caller, command, receipt.view, f"The gate is answered: '{choice}'.")
    return reply | ({"answer_recorded": False} if receipt.outcome in ("expired", "closed") else {})


def submit_human_response(
    caller: Caller,
    run_id: str,
    gate_id: str,
    choice: str,
    note: str | None = None,
    data: JsonObject | None = None,
    responded_by: str | None = None,
) -> JsonObject:
    """Record the user's answer to an open gate.

    Show the user the gate's question and choices first, and send only what they chose.
    """
    actor = settings.actor(caller.engine.environ, caller.actor["channel"], responded_by)
    actor["assistant"] = caller.actor.get("client") or "unnamed"
    return record_answer(caller, run_id, gate_id, choice, note, data, caller.actor | actor)


def present_question(caller: Caller, run_id: str, gate_id: str) -> JsonObject:
    """Show an open gate's question to the user again, as a form that only they can fill in."""
    view = caller.view(run_id)
    reply = envelope.about(caller, "present_question", view, "")
    if (gate := view.gate(gate_id)) is None:
        message = f"The run has no open gate '{gate_id[:200]}'."
        return envelope.refusal(reply, [Diagnostic(Code.STATE_BLOCKED, message)])
    return reply | {"gate": gate_json(gate)}


_GATE = RUN_ID | {"gate_id": text("The gate's id, from the reply that opened it.")}

_ANSWER = Tool(
    submit_human_response,
    fields(
        _GATE | {"choice": text("One of the gate's choices.")},
        note=text("What the user added. It joins the choice in the step's output."),
        data={
            "type": "object",
            "description": "What the user filled in, for a choice that is in data_schemas.",
        },
        responded_by=text("The user's name, for the record."),
    ),
    idempotent=True,
    needs="tool",
)
TOOLS = (_ANSWER, Tool(present_question, fields(_GATE), needs="form"))
