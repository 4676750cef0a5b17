"""These tools find a run, read it, wait for it, move it on or end it."""

import time
from contextlib import suppress
from dataclasses import replace

from realm.mcp import envelope
from realm.mcp.actions import actions_for
from realm.mcp.advancing import advanced
from realm.mcp.tool import RUN_ID, Caller, Tool, fields, flag, text
from realm.records.evidence import without_none
from realm.records.state import state_json, steps_json
from realm.results import FINAL_PHASES, OPEN_PHASES
from realm.text.plain import one_line
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import JsonObject
from realm_runtime.engine import Summary
from realm_runtime.system import clock
from realm_runtime.views import RunView

MAX_LISTED_RUNS = 100
MAX_WAIT_SECONDS = 45
_POLL_SECONDS = 0.2
_TASK_WIDTH = 500


def advance_run(caller: Caller, run_id: str) -> JsonObject:
    """Have Realm run its own steps that are ready, when next_actions lists this."""
    reply = advanced(caller, "advance_run", caller.view(run_id), "")
    return reply | {"continued_by": caller.actor}


def get_run_state(
    caller: Caller, run_id: str, include_steps: bool = False, command: str | None = None
) -> JsonObject:
    """Read where a run stands: its phase, its steps by state, and next_actions.

    Use it to take up a run that you have lost track of, and to fetch results.
    """
    view = caller.view(run_id)
    caller = replace(caller, asked_for=command, knows_its_answers=False)
    state = state_json(view) | actions_for(caller, view)
    state["context_hint"] = envelope.what_is_next(view)
    if revisions := view.start.revisions:
        earlier = ({"run_id": each["run_id"], "reason": each["reason"]} for each in revisions[:-1])
        state["revisions"] = [*earlier, revisions[-1]]
    return state | ({"steps": steps_json(view)} if include_steps else {})


def list_runs(
    caller: Caller,
    open: bool | None = None,
    workflow_id: str | None = None,
    limit: int = 20,
    offset: int = 0,
) -> JsonObject:
    """List runs with their tasks, latest change first. Use it to find a run whose id you lost."""
    limit, offset = max(1, min(limit, MAX_LISTED_RUNS)), max(0, offset)
    rows = caller.engine.runs(
        workflow_id=workflow_id,
        phases=() if open is None else OPEN_PHASES if open else FINAL_PHASES,
        limit=limit + 1,
        offset=offset,
        with_evals=False,
    )
    more = {"next_offset": offset + limit} if len(rows) > limit else {}
    hint = "get_run_state says what is left to do in a run."
    runs = [_listed(caller, row) for row in rows[:limit]]
    return {"status": "ok", "runs": runs, "hint": hint, **more}


def _listed(caller: Caller, row: Summary) -> JsonObject:
    listed: JsonObject = {
        "run_id": row.run_id,
        "workflow_id": row.workflow_id,
        "run_phase": row.phase,
        "updated_at": clock.to_text(row.updated_at),
        "settled_steps": row.settled_steps,
        "total_steps": row.total_steps,
    }
    with suppress(RealmError):  # A damaged record must not hide the others.
        view = caller.engine.view(row.run_id)
        listed["task"] = one_line(view.plan.task, _TASK_WIDTH)
        listed["client"] = view.start.actor.get("client")
        listed["revised_as"] = view.revised and view.revised.run_id
    return without_none(listed)


def wait_for_run(
    caller: Caller, run_id: str, timeout_seconds: float = MAX_WAIT_SECONDS
) -> JsonObject:
    """Wait until a run has something for you to do, or has ended.

    Use it while a check, a gate, a timer or another process holds the run.
    If `timed_out`, call it again.
    """
    deadline = time.monotonic() + max(0, min(timeout_seconds, MAX_WAIT_SECONDS))
    view = caller.view(run_id)
    known_gates, was_stopped = set(view.gate_ids), bool(view.stops)
    while True:
        reply = None
        if _is_due(view):
            reply = advanced(caller, "wait_for_run", view, "")
            view = caller.engine.view(view.run_id)
        has_news = view.ending or view.ready or not known_gates.issuperset(view.gate_ids)
        is_over = bool(has_news or (view.stops and not was_stopped) or (reply and view.owed))
        is_late = time.monotonic() >= deadline or caller.engine.draining.is_set()
        if is_over or is_late or caller.is_gone.wait(_POLL_SECONDS):
            if reply is None or reply["run_version"] != view.version:
                reply = envelope.about(caller, "wait_for_run", view, "")
            return reply | {"timed_out": not is_over}
        view = caller.engine.view(view.run_id)


def _is_due(view: RunView) -> bool:
    is_stale = any(claim.is_stale for claim in view.claims) and not view.stops
    return bool(view.owed or is_stale or (view.wake_at and view.wake_at <= clock.now()))


def abandon_run(caller: Caller, run_id: str, reason: str = "Abandoned on request.") -> JsonObject:
    """End an open run without finishing it. Its record stays, and its finalizers do not run.

    Use it only when the user no longer wants the run.
    """
    view = caller.engine.abandon(run_id, caller.actor, reason)
    note = "The run was abandoned. Its finalizers were not run."
    return {
        "run_id": view.run_id,
        "run_phase": view.phase,
        "terminal_state": True,
        "terminal_reason": view.ending and view.ending.reason,
        "note": " ".join([note, *(reason.message for reason in view.reasons)]),
    }


TOOLS = (
    Tool(advance_run, fields(RUN_ID)),
    Tool(
        get_run_state,
        fields(
            RUN_ID,
            include_steps=flag("Add each step's attempts and output."),
            command=text("A step of also_ready, to get its prompt."),
        ),
        read_only=True,
    ),
    Tool(
        list_runs,
        fields(
            open=flag("Only open runs if true, only ended ones if false."),
            workflow_id=text("Only this workflow's."),
            limit={"type": "integer", "description": f"Default 20, at most {MAX_LISTED_RUNS}."},
            offset={"type": "integer", "description": "How many to skip."},
        ),
        read_only=True,
    ),
    Tool(
        wait_for_run,
        fields(
            RUN_ID,
            timeout_seconds={
                "type": "number",
                "description": f"At most {MAX_WAIT_SECONDS}, the default.",
            },
        ),
    ),
    Tool(
        abandon_run,
        fields(RUN_ID, reason=text("Why, for the record.")),
        destructive=True,
        idempotent=True,
    ),
)
