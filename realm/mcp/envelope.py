"""Builds the envelope, which is the one shape of a reply that moves a run, and of every refusal."""

from collections.abc import Sequence

from realm.mcp.actions import MOST_STEPS_NAMED, actions_for
from realm.mcp.protocol import NEVER_INVENT
from realm.mcp.repeats import without_echo
from realm.mcp.tool import Caller, Misuse
from realm.records.state import gate_json
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.system.settings import is_over_mcp
from realm_runtime.views import GateView, RunView

_MAY_ECHO = ("preview", "display", "preview_text")
_ACTIONS = {
    Is.RETRYABLE | Is.TOO_SOON: "wait_and_proceed",
    Is.FINAL: "stop",
    Is.CALLERS: "provide_input",
    Is.OUT_OF_TURN: "resolve_precondition",
    Is.OUTAGE: "wait_for_human",
}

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
    reply = bare(command) | {
        "run_id": run.run_id,
        "run_version": run.version,
        "run_phase": run.phase,
        "context_hint": f"{happened} {what_is_next(run)}".strip(),
        **actions_for(caller, run),
    }
    if run.phase == "completed":
        reply["outputs"] = run.outputs
    if run.ending and run.refused:
        reply["refused_steps"] = [each.name for each in run.refused]
    if run.revised:
        reply["revised_as"] = run.revised.run_id
    if run.first_gates:
        reply |= {"status": "confirm_required", "gate": _gate(caller, run, run.first_gates[0])}
    return reply


def _gate(caller: Caller, run: RunView, gate: GateView) -> JsonObject:
    """A form is made from this gate, and must show its person the assistant's answers too."""
    answers = {} if caller.answers_by == "form" else run.answers_of(caller.actor, gate.work)
    return {
        key: without_echo(value, answers) if key in _MAY_ECHO else value
        for key, value in gate_json(gate).items()
    }


def refusal(reply: JsonObject, diagnostics: Sequence[Diagnostic]) -> JsonObject:
    """Turns the reply into a refusal for these reasons."""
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
        "diagnostics": list(map(_beside_errors, diagnostics)),
    }
    if first.details:
        reply["error_details"] = dict(first.details)
    if action == "wait_and_proceed":
        reply["retry_after"] = first.details.get("retry_after", 1)
    return reply


def _beside_errors(diagnostic: Diagnostic) -> JsonObject:
    """An error's message and details stand in `errors` and `error_details`, and only there."""
    said = ("message", "details") if diagnostic.severity == "error" else ()
    return {key: value for key, value in diagnostic.to_json().items() if key not in said}


def refusal_in(caller: Caller, command: str, run: RunView, why: Diagnostic) -> JsonObject:
    if why.code == Code.STATE_RUN_TERMINAL:
        return about(caller, command, run, "Nothing was done.") | {"agent_action": "stop"}
    if Is.OUT_OF_TURN in classes_of(why.code):
        eligible = list(map(str, run.ready[:MOST_STEPS_NAMED]))
        return about(caller, command, run, why.message) | {
            "status": "blocked",
            "agent_action": "resolve_precondition",
            "blocked_reason": {"eligible_steps": eligible, "suggestion": what_is_next(run)},
            "diagnostics": [why.to_json()],
        }
    is_open = command in map(str, run.ready)
    reply = refusal(about(caller, command, run, NEVER_INVENT if is_open else ""), [why])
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
    """Marks a refusal of the call's own form, with the JSON-RPC code that clients look for."""
    return Misuse(reply, context_hint=f"MCP error -32602: {reply['context_hint']}")


def what_is_next(run: RunView) -> str:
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
        return f"Ready for the agent: '{ready[0]}'{', …' if len(ready) > 1 else ''}."
    if run.first_gates:
        return f"The gate of step '{run.first_gates[0].name}' is waiting for the user."
    if run.holds:
        return f"{run.holds[0].message} Only the user can decide that: tell them."
    if run.blocked and not run.owed:
        return next(iter(run.blocked.values())).message
    if run.owed:
        return "Realm has steps of its own to run: call advance_run."
    if run.waits:
        return f"The run is waiting {next(iter(run.waits.values())).text}."
    if doubts := [each.reason for each in run.remarks if each.kind == "call_in_doubt"]:
        return " ".join([*doubts, "Tell the user. Call wait_for_run to go on."])
    if own := [it for it in run.claims if is_over_mcp(it.holder) and not it.is_stale]:
        return f"Step '{own[0].work}' is in progress. Send nothing again: call wait_for_run."
    return "Another process holds its steps. Call get_run_state to see which, or wait_for_run."
