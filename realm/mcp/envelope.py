"""The envelope: the one shape of a reply that moves a run, and of every refusal."""

from collections.abc import Sequence

from realm.mcp.actions import actions_for
from realm.mcp.tool import Caller, Misuse
from realm.records.state import gate_json
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.system import clock
from realm_runtime.views import RunView

_MOST_STEPS_NAMED = 20
_ACTIONS = {
    Is.RETRYABLE | Is.TOO_SOON: "wait_and_proceed",
    Is.FINAL: "stop",
    Is.CALLERS: "provide_input",
    Is.OUT_OF_TURN: "resolve_precondition",
    Is.OUTAGE: "wait_for_human",
}

NEVER_INVENT = "Never invent an answer: if a step cannot be done, call decline_step."
AGENT_ACTIONS = {
    "provide_input": "Correct the input as `errors` says, and repeat the call.",
    "resolve_precondition": "Do what `next_actions` lists first.",
    "wait_and_proceed": "Wait `retry_after` seconds, then repeat the call.",
    "wait_for_human": "Something outside must be repaired first. Tell the user.",
    "report_to_user": "Only a person can sort this out. Tell the user what `errors` says.",
    "stop": "Leave this run alone.",
}


def bare(command: str) -> JsonObject:
    return {
        "command": command,
        "run_id": "",
        "run_version": 0,
        "status": "ok",
        "data": {},
        "evidence": [],
        "warnings": [],
        "errors": [],
        "context_hint": "",
        "next_actions": [],
    }


def about(caller: Caller, command: str, run: RunView, happened: str) -> JsonObject:
    gates = list(map(gate_json, run.first_gates))
    reply = bare(command) | {
        "run_id": run.run_id,
        "run_version": run.version,
        "run_phase": run.phase,
        "context_hint": f"{happened} {what_is_next(caller, run)}".strip(),
        **actions_for(caller, run, gates),
    }
    if run.phase == "completed":
        reply["outputs"] = run.outputs
    if run.ending and run.refused:
        reply["refused_steps"] = [each.name for each in run.refused]
    if run.revised:
        reply["revised_as"] = run.revised.run_id
    if gates:
        reply |= {"status": "confirm_required", "gate": gates[0], "pending_gates": gates}
    return reply


def refusal(reply: JsonObject, diagnostics: Sequence[Diagnostic]) -> JsonObject:
    """The reply, turned into a refusal for these reasons."""
    errors = [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]
    first = errors[0]
    action = next(
        (a for of, a in _ACTIONS.items() if of & classes_of(first.code)), "report_to_user"
    )
    opening = first.message.partition("\n")[0].rstrip(".")
    reply = reply | {
        "status": "error",
        "error_code": str(first.code),
        "agent_action": action,
        "errors": [line for error in errors for line in error.message.split("\n")],
        "context_hint": f"{opening}. {first.hint} {reply['context_hint']}".strip(),
        "diagnostics": [diagnostic.to_json() for diagnostic in diagnostics],
    }
    if first.details:
        reply["error_details"] = dict(first.details)
    if action == "wait_and_proceed":
        reply["retry_after"] = first.details.get("retry_after", 1)
    return reply


def refusal_in(caller: Caller, command: str, run: RunView, why: Diagnostic) -> JsonObject:
    if why.code == Code.STATE_RUN_TERMINAL:
        return about(caller, command, run, "Nothing was done.") | {"agent_action": "stop"}
    if Is.OUT_OF_TURN in classes_of(why.code):
        eligible = [str(w) for w in run.ready[: _MOST_STEPS_NAMED if caller.is_brief else None]]
        return about(caller, command, run, why.message) | {
            "status": "blocked",
            "agent_action": "resolve_precondition",
            "blocked_reason": {"eligible_steps": eligible, "suggestion": what_is_next(caller, run)},
            "diagnostics": [why.to_json()],
        }
    is_open = command in map(str, run.ready)
    reply = refusal(about(caller, command, run, NEVER_INVENT * is_open), [why])
    return _as_it_left(run, why, reply)


def stopped_at(reply: JsonObject, run: RunView, why: Diagnostic) -> JsonObject:
    """The call itself was accepted, and then one of Realm's own steps failed or could not run."""
    return _as_it_left(run, why, refusal(reply, [why]) | {"stopped_step": why.step})


def _as_it_left(run: RunView, why: Diagnostic, reply: JsonObject) -> JsonObject:
    if run.ending:
        reply["agent_action"] = "stop"
    elif why.step and ("stopped_step" in reply or why.step in run.names_of("failed")):
        reply["agent_action"] = "report_to_user"
    return reply


def misuse(reply: JsonObject) -> Misuse:
    """A refusal of the call's own form, with the JSON-RPC code that clients look for."""
    return Misuse(reply, context_hint=f"MCP error -32602: {reply['context_hint']}")


def what_is_next(caller: Caller, run: RunView) -> str:
    if run.revised:
        why = "work was taken over" if run.revised.is_reuse else "plan was revised"
        return f"The run's {why}. Go on with run '{run.revised.run_id}'."
    if run.ending and run.phase == "failed" and run.plan.origin == "agent":
        why = run.ending.reason.rstrip(".")
        return f"The run is failed. {why}. Tell the user, or call revise_plan."
    if run.ending and run.ending.arm == "gate_refused":
        return (
            f"The run is aborted. {run.ending.reason} Do not do its skipped steps in another way."
        )
    if run.ending:
        return f"The run is {run.phase}, and needs no more calls. {run.ending.reason}"
    if ready := run.ready:
        most = 1 if caller.is_brief else _MOST_STEPS_NAMED
        names = ", ".join(f"'{work}'" for work in ready[:most])
        return f"Ready for the agent: {names}{', …' * (len(ready) > most)}."
    if run.first_gates:
        return f"The gate of step '{run.first_gates[0].name}' is waiting for the user."
    if run.holds:
        return f"{run.holds[0].message} Only the user can decide that: tell them."
    if run.blocked and not run.owed:
        return next(iter(run.blocked.values())).message
    if run.owed:
        return "Realm has steps of its own to run: call advance_run."
    if run.timers:
        return f"The run is waiting until {clock.to_text(min(run.timers.values()))}."
    if doubts := [each.reason for each in run.remarks if each.kind == "call_in_doubt"]:
        return " ".join([*doubts, "Tell the user. Call wait_for_run to go on."])
    return "Another driver holds its steps. Call get_run_state to see which, or wait_for_run."
