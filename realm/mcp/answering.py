"""The tools with which an assistant answers steps, or says that it cannot."""

from collections.abc import Sequence
from dataclasses import replace

from realm.mcp import envelope
from realm.mcp.advancing import advanced
from realm.mcp.protocol import NEVER_INVENT
from realm.mcp.reading import require_read
from realm.mcp.tool import (
    RUN_ID,
    STEP,
    Caller,
    Tool,
    any_object,
    fields,
    list_of,
    text,
    undescribed,
)
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.engine import operations

MAX_ANSWERS = 100


def execute_step(
    caller: Caller,
    run_id: str,
    command: str,
    params: JsonObject | None = None,
    trace: Sequence[JsonObject] = (),
) -> JsonObject:
    """Submit your answer to one step of a run.

    Do what its prompt in next_actions asks, then send the result as params. It must fit the step's
    input_schema and pass its check; a refusal says what to correct, and too many fail the step.
    Never invent an answer: if the step cannot be done, call decline_step.
    """
    answering = replace(caller, answered=(command,))
    try:
        require_read(caller, run_id, command)
        view = operations.submit(caller.engine, run_id, caller.actor, command, params or {}, trace)
    except RealmError as error:
        view = caller.view(run_id)
        if command not in map(str, view.owed):
            if error.code == Code.PROMPT_NOT_READ:
                answering = replace(caller, asked_for=command)
            is_open = command in map(str, view.ready)
            return envelope.refusal_in(
                answering if is_open else caller, command, view, error.diagnostic
            )
        return advanced(caller, command, view, f"Realm runs '{command}' by itself.")
    return advanced(answering, command, view, f"Step '{command}' has its answer.")


def execute_steps(caller: Caller, run_id: str, answers: Sequence[JsonObject]) -> JsonObject:
    """Answer several ready steps, in order. Each is judged by itself: `results` says how."""
    engine, run_id = caller.engine, caller.engine.resolve(run_id)
    results, written = [], []
    for answer in answers:
        command, params = answer["command"], answer.get("params", {})
        try:
            engine.refuse_if_draining()  # An answer may start a check.
            require_read(caller, run_id, command)
            trace = answer.get("trace", ())
            written.append(
                operations.submit(engine, run_id, caller.actor, command, params, trace).written
            )
            results.append({"command": command, "status": "ok"})
        except RealmError as error:
            results.append({"command": command[:200], **_why_not(error.diagnostic)})
    happened = f"{len(written)} of {len(answers)} answers were accepted."
    if len(written) < len(answers):
        happened += f" `results` says why the others were not. {NEVER_INVENT}"
    answered = tuple(each["command"] for each in results if each["status"] != "blocked")
    unread = (it["command"] for it in results if it.get("error_code") == Code.PROMPT_NOT_READ)
    caller = replace(caller, asked_for=next(unread, None))
    view = engine.view(run_id, [entry for entries in written for entry in entries])
    reply = advanced(replace(caller, answered=answered), "execute_steps", view, happened)
    return reply | {"results": results}


def _why_not(why: Diagnostic) -> JsonObject:
    status = "blocked" if Is.OUT_OF_TURN in classes_of(why.code) else "error"
    return {"status": status, "error_code": str(why.code), "errors": why.message.split("\n")}


def decline_step(caller: Caller, run_id: str, command: str, reason: str) -> JsonObject:
    """Say that you cannot do a ready step. It fails, with your reason on the record. You can
    then revise a plan of your own.
    """
    try:
        view = operations.decline(caller.engine, run_id, caller.actor, command, reason)
    except RealmError as error:
        return envelope.refusal_in(caller, "decline_step", caller.view(run_id), error.diagnostic)
    # The failure is what was asked for, so it is no news to report as a fault.
    view = caller.engine.view(view.run_id)
    happened = f"Step '{command}' has failed with STEP_DECLINED."
    return advanced(caller, "decline_step", view, happened)


def append_trace(
    caller: Caller, run_id: str, step_id: str, entries: Sequence[JsonObject]
) -> JsonObject:
    """Optional: note, for the record, what you are doing in a step that you have not answered."""
    return {"status": "ok", **operations.append_trace(caller.engine, run_id, step_id, entries)}


_TRACE_ENTRY = fields(
    {"event": text("What happened.")},
    timestamp=text("When, as ISO 8601."),
    data=any_object("Details, with no list or object as a value."),
)
_ANSWER = {
    "params": any_object("Your answer to the step."),
    "trace": list_of("Notes on how you got the answer.", _TRACE_ENTRY),
}
_ANSWERS = list_of("Each as for execute_step.", undescribed(fields(STEP, **_ANSWER)))

TOOLS = (
    Tool(execute_step, fields(RUN_ID | STEP, **_ANSWER)),
    Tool(execute_steps, fields(RUN_ID | {"answers": _ANSWERS | {"maxItems": MAX_ANSWERS}})),
    Tool(decline_step, fields(RUN_ID | STEP | {"reason": text("What stands in the way.")})),
    Tool(
        append_trace,
        fields(
            RUN_ID
            | {
                "step_id": text("The step's name."),
                "entries": list_of("As execute_step's trace.", undescribed(_TRACE_ENTRY)),
            }
        ),
    ),
)
