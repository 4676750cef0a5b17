"""The evidence of a run: one entry for each attempt at a step."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

from realm_grammar.javascript import stringify
from realm_grammar.values import Json, JsonObject
from realm_runtime import clock
from realm_runtime.interpreter import traces
from realm_runtime.interpreter.events import (
    AnswerRefused,
    Entry,
    ModelReplied,
    Prompted,
    StepCompleted,
    StepFailed,
    StepSkipped,
    ToolCalled,
    ToolReturned,
    TraceAppended,
    Work,
    WorkEvent,
)
from realm_runtime.interpreter.state import RunState
from realm_runtime.report.cost import cost_of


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
        if not isinstance(event, WorkEvent) or isinstance(event, StepSkipped):
            continue
        under_way.setdefault(event.work, []).append(entry)
        if isinstance(event, StepCompleted | StepFailed):
            attempts[event.work] += 1
            entries = under_way.pop(event.work)
            evidence.finished.append(_attempt(run, event, entries, attempts[event.work]))
    for work, entries in under_way.items():
        if activity := _activity(entries):
            evidence.unfinished.append({"step_id": str(work), **activity})
    return evidence


def evidence_hash(output: Json) -> str:
    return hashlib.sha256(stringify(output).encode()).hexdigest()


def _attempt(
    run: RunState, end: StepCompleted | StepFailed, entries: list[Entry], number: int
) -> JsonObject:
    output = end.output if isinstance(end, StepCompleted) else {}
    is_answer = run.plan.steps[end.step].execution == "agent"
    # A refused answer from an assistant starts nothing: only a claim or the end does.
    began = next(e.at for e in entries if not isinstance(e.event, AnswerRefused | TraceAppended))
    fields = {
        "step_id": str(end.work),
        "status": "success" if isinstance(end, StepCompleted) else "error",
        "attempt": number,
        "started_at": clock.to_text(began),
        "completed_at": clock.to_text(entries[-1].at),
        "duration_ms": entries[-1].at - began,
        "input_summary": output if is_answer else {},
        "output_summary": output,
        "evidence_hash": evidence_hash(output),
        "driven_by": end.actor,
        **_activity(entries),
    }
    fields |= traces.recorded(run.traces.get(end.work, ()))
    if isinstance(end, StepFailed):
        fields |= {"error": end.error["message"], "error_code": end.error["code"]}
    elif end.debug is not None:
        fields["debug_output"] = end.debug
    return fields


def _activity(entries: list[Entry]) -> JsonObject:
    fields: JsonObject = {}
    calls: dict[str, JsonObject] = {}
    for entry in entries:
        match event := entry.event:
            case Prompted():
                fields["prompt"] = event.prompt
                if event.warnings:
                    fields["diagnostics"] = event.warnings
            case ModelReplied():
                fields |= {"provider": event.provider, "model": event.model}
                if event.provider == "script":
                    fields["scripted"] = True
            case ToolCalled():
                calls[event.call_id] = _call(event)
                fields.setdefault("tool_calls", []).append(calls[event.call_id])
            case ToolReturned():
                _add_result(calls[event.call_id], event)
            case AnswerRefused():
                fields.setdefault("refusals", []).append(refusal_of(entry.at, event))
    if "provider" in fields:
        fields["cost"] = cost_of(entries)
    return fields


def refusal_of(at: int, event: AnswerRefused) -> JsonObject:
    return {
        "step_id": str(event.work),
        "at": clock.to_text(at),
        "error_code": event.code,
        "keys": event.keys,
        "errors": event.violations,
    }


def _call(event: ToolCalled) -> JsonObject:
    server_id, colon, tool = event.tool.partition(":")
    return {
        "server_id": server_id if colon else None,
        "tool": tool if colon else event.tool,
        "args": event.args,
        "result": None,
        "duration_ms": 0,
        "error": "No result was recorded. The call may have taken effect.",
    }


def _add_result(call: JsonObject, event: ToolReturned) -> None:
    call |= {"result": event.result, "duration_ms": event.duration_ms, "error": event.error}
    if event.error is None:
        del call["error"]
    if event.cut_chars:
        call["cut_chars"] = event.cut_chars
