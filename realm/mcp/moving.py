"""The tools that move an existing run, and the one that reads it."""

from collections.abc import Sequence

from realm.mcp import envelope
from realm.mcp.advancing import advanced
from realm.mcp.tool import Caller, Tool, any_object, fields, list_of, text
from realm.records.state import state_json, steps_json
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import JsonObject
from realm_runtime.engine import operations


def execute_step(
    caller: Caller,
    run_id: str,
    command: str,
    params: JsonObject | None = None,
    trace: Sequence[JsonObject] = (),
) -> JsonObject:
    """Submit your answer to one step of a run.

    Do the work that the step's prompt in next_actions asks for, then send the result as params. It
    must fit the step's input_schema; a refusal lists what to correct, and too many refusals fail
    the step. Only steps in next_actions can be answered, each once. The reply's next_actions says
    what to do next, and is empty when the run has ended.
    """
    try:
        view = operations.submit(caller.engine, run_id, caller.actor, command, params or {}, trace)
    except RealmError as error:
        view = caller.view(run_id)
        if command not in map(str, view.owed):
            return envelope.refusal_in(caller, command, view, error.diagnostic)
        return advanced(caller, command, view, f"Realm runs '{command}' by itself.")
    return advanced(caller, command, view, f"Step '{command}' has its answer.")


def advance_run(caller: Caller, run_id: str) -> JsonObject:
    """Have Realm run its own steps that are ready.

    Call it when next_actions lists it. It is harmless when there is nothing to do.
    """
    reply = advanced(caller, "advance_run", caller.view(run_id), "")
    return reply | {"continued_by": caller.actor}


def get_run_state(caller: Caller, run_id: str, include_steps: bool = False) -> JsonObject:
    """Read where a run stands: its phase, its steps by state, and next_actions.

    Use it to take up a run that you have lost track of, and to fetch results.
    """
    view = caller.view(run_id)
    return state_json(view) | ({"steps": steps_json(view)} if include_steps else {})


def abandon_run(caller: Caller, run_id: str, reason: str = "Abandoned on request.") -> JsonObject:
    """End an open run without finishing it. Its record stays, and its finalizers do not run.

    Use it only when the user no longer wants the run.
    """
    view = operations.abandon(caller.engine, run_id, caller.actor, reason)
    return {
        "run_id": view.run_id,
        "run_phase": view.phase,
        "terminal_state": True,
        "terminal_reason": view.ending and view.ending.reason,
        "note": "The run was abandoned. Its finalizers were not run.",
    }


def append_trace(
    caller: Caller, run_id: str, step_id: str, entries: Sequence[JsonObject]
) -> JsonObject:
    """Optional: note what you are doing in a step that you have not yet answered.

    The notes join the step's record when execute_step accepts your answer.
    """
    return {"status": "ok", **operations.append_trace(caller.engine, run_id, step_id, entries)}


RUN_ID = {"run_id": text("The run_id from start_run or create_workflow.")}
_TRACE_ENTRY = fields(
    {"event": text("What happened.")},
    timestamp=text("When, as ISO 8601."),
    data=any_object("Details. Each value is text, a number, true, false or null."),
)

TOOLS = (
    Tool(
        execute_step,
        fields(
            RUN_ID | {"command": text("The step's name, as next_actions gives it.")},
            params=any_object("Your answer to the step."),
            trace=list_of("Notes on how you got the answer.", _TRACE_ENTRY),
        ),
    ),
    Tool(advance_run, fields(RUN_ID)),
    Tool(
        get_run_state,
        fields(
            RUN_ID,
            include_steps={
                "type": "boolean",
                "description": "Add each step's attempts and output.",
            },
        ),
        read_only=True,
    ),
    Tool(
        abandon_run,
        fields(RUN_ID, reason=text("Why, for the record.")),
        destructive=True,
        idempotent=True,
    ),
    Tool(
        append_trace,
        fields(
            RUN_ID
            | {"step_id": text("The step's name."), "entries": list_of("The notes.", _TRACE_ENTRY)}
        ),
    ),
)
