"""The evidence of a run: one entry for each attempt at a step."""

import hashlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from realm_grammar.input_maps import TooLarge
from realm_grammar.javascript import stringify
from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import traces
from realm_runtime.interpreter.events import Entry, Work
from realm_runtime.interpreter.scope import input_of
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import clock
from realm_runtime.views.cost import cost_of

_STATUSES = {
    ev.StepCompleted: "success",
    ev.GateOpened: "success",
    ev.StepFailed: "error",
    ev.AttemptFailed: "error",
    ev.StepSkipped: "skipped",
}


@dataclass(slots=True)
class Evidence:
    finished: list[JsonObject] = field(default_factory=list)
    unfinished: list[JsonObject] = field(default_factory=list)
    """What has been done so far for steps that are still open."""


def evidence_of(run: RunState) -> Evidence:
    evidence = Evidence()
    under_way: dict[Work, list[Entry]] = {}
    attempts: Counter[Work] = Counter()
    for entry in run.entries:
        event = entry.event
        if not isinstance(event, ev.WorkEvent) or isinstance(event, ev.StepReady | ev.StepExpanded):
            continue
        if run.plan.steps[event.step].is_scaffolding:
            continue
        if isinstance(event, ev.GateAnswered) or getattr(event, "kind", "") == "gate_expired":
            evidence.finished.append(_gate_response(run, event, entry.at))
        elif isinstance(event, ev.StepSkipped) and not (event.fence or event.aborts):
            continue  # It never ran.
        else:
            under_way.setdefault(event.work, []).append(entry)
            if type(event) in _STATUSES:
                attempts[event.work] += 1
                attempt = _attempt(run, event, under_way.pop(event.work))
                evidence.finished.append(attempt | {"attempt": attempts[event.work]})
    for work, entries in under_way.items():
        if activity := _activity(entries):
            evidence.unfinished.append({"step_id": str(work), **activity})
    return evidence


def _common(
    work: Work, status: str, span: tuple[int, int], given: Json, output: Json
) -> JsonObject:
    return {
        "step_id": str(work),
        "status": status,
        "started_at": clock.to_text(span[0]),
        "completed_at": clock.to_text(span[1]),
        "duration_ms": span[1] - span[0],
        "input_summary": given,
        "output_summary": output,
        "evidence_hash": hashlib.sha256(stringify(output).encode()).hexdigest(),
    }


def _attempt(run: RunState, end: ev.WorkEvent, entries: list[Entry]) -> JsonObject:
    step = run.plan.steps[end.step]
    output = end.output if isinstance(end, ev.Produced) else {}
    claimed = [entry.at for entry in entries if isinstance(entry.event, ev.StepClaimed)]
    span = claimed[-1] if claimed else entries[-1].at, entries[-1].at
    activity = _activity(entries)
    given: Json = {}
    if step.execution == "agent" and (end.index is not None or not step.for_each):
        given = output
    elif claimed:
        with suppress(TooLarge):
            calls = activity.get("tool_calls")
            given = calls[-1]["args"] if calls else input_of(run, end.work)
    fields = _common(end.work, _STATUSES[type(end)], span, given, output)
    fields |= {
        "driven_by": getattr(end, "actor", None),
        "settled_by_operator": getattr(end, "settled_by_operator", False) or None,
        "may_have_acted": getattr(end, "may_have_acted", False) or None,
        "resolved_params": given if claimed and step.input_map is not None else None,
        **activity,
        **traces.recorded(run.traces.get(end.work, ())),
    }
    if step.structured_output and "provider" not in fields:
        outside = {"requested": True, "sent": False, "downgrade_reason": "external_agent"}
        fields["structured_output"] = outside
    match end:
        case ev.Produced():
            fields["warn"] = "\n".join(end.warnings) if end.warnings else None
            fields |= {"debug_output": end.debug, "settled_by_default": end.defaulted or None}
        case ev.StepFailed() | ev.AttemptFailed():
            fields |= {"error": end.error["message"], "error_code": end.error["code"]}
            fields["error_details"] = end.error.get("details")
        case ev.StepSkipped():
            fields |= {"skip_kind": end.kind, "reason": end.reason, **(end.details or {})}
    return {name: value for name, value in fields.items() if value is not None}


def _gate_response(run: RunState, event: ev.WorkEvent, at: int) -> JsonObject:
    gate = next(gate for gate in reversed(run.gates.values()) if gate.opened.step == event.step)
    answer = event if isinstance(event, ev.GateAnswered) else None
    said = (
        {"choice": answer.choice, **({"note": answer.note} if answer.note else {})}
        if answer
        else {}
    )
    status, span = "success" if answer else "skipped", (gate.opened_at, at)
    fields = _common(event.work, status, span, said, gate.opened.output | said) | said
    fields |= {"kind": "gate_response", "gate_id": gate.opened.gate_id}
    if gate.opened.message is not None:
        fields["gate_message"] = gate.opened.message
    if answer and answer.actor:
        return fields | {"driven_by": answer.actor, "responded_by": answer.actor["by"]}
    resolution = "expired_default" if answer else "expired_abort"
    return fields | {"resolution": resolution, "resolved_by": "timeout"}


def _activity(entries: list[Entry]) -> JsonObject:
    fields: JsonObject = {}
    calls: dict[str, JsonObject] = {}
    for entry in entries:
        match event := entry.event:
            case ev.Prompted():
                fields |= {} if event.withheld else {"prompt": event.prompt}
                if event.warnings:
                    fields["diagnostics"] = event.warnings
            case ev.ModelReplied():
                fields |= {"provider": event.provider, "model": event.model}
                if event.structured_output:
                    fields["structured_output"] = event.structured_output
                if event.provider == "script":
                    fields["scripted"] = True
            case ev.ToolCalled():
                calls[event.call_id] = _call(event)
                fields.setdefault("tool_calls", []).append(calls[event.call_id])
            case ev.ToolReturned():
                _add_result(calls[event.call_id], event)
            case ev.CallWithdrawn(sent=True):
                calls[event.call_id]["error"] = event.error["message"]
            case ev.CallWithdrawn():
                fields["tool_calls"].pop()
            case ev.AnswerRefused():
                fields.setdefault("refusals", []).append(refusal_of(entry.at, event))
    if "provider" in fields:
        fields["cost"] = cost_of(entries)
    return {name: value for name, value in fields.items() if value != []}


def refusal_of(at: int, event: ev.AnswerRefused) -> JsonObject:
    return {
        "step_id": str(event.work),
        "at": clock.to_text(at),
        "error_code": event.code,
        "keys": event.keys,
        "errors": event.violations,
    }


def _call(event: ev.ToolCalled) -> JsonObject:
    server_id, colon, tool = event.tool.partition(":")
    return {
        "server_id": server_id if colon else None,
        "tool": tool if colon else event.tool,
        "args": event.args,
        "result": None,
        "duration_ms": 0,
        "error": "No result was recorded. The call may have taken effect.",
    }


def _add_result(call: JsonObject, event: ev.ToolReturned) -> None:
    call |= {"result": event.result, "duration_ms": event.duration_ms, "error": event.error}
    if event.error is None:
        del call["error"]
    if event.cut_chars:
        call["cut_chars"] = event.cut_chars
