"""Attempts, as `evidence` lists them."""

from realm_compiler.program.plan import Plan
from realm_grammar.values import JsonObject
from realm_runtime.system import clock
from realm_runtime.views import Attempt, GateResponse, Refusal, ToolUse


def attempt_json(plan: Plan, attempt: Attempt) -> JsonObject:
    if attempt.status == "unfinished":
        so_far = _activity(attempt) | {"trace": attempt.notes or None}
        return {"step_id": str(attempt.work)} | without_none(so_far)
    fields = {
        "step_id": str(attempt.work),
        "status": attempt.status,
        "started_at": clock.to_text(attempt.started_at),
        "completed_at": clock.to_text(attempt.ended_at),
        "duration_ms": attempt.duration_ms,
        "input_summary": attempt.given,
        "output_summary": attempt.output,
        "evidence_hash": attempt.output_hash,
        "driven_by": attempt.actor,
    }
    if attempt.gate:
        fields["reported_calls"] = _reported_calls(attempt)
        return without_none(fields | gate_response_json(attempt, attempt.gate))
    step, error, skip = plan.steps[attempt.work.step], attempt.error, attempt.skip
    was_mapped = attempt.was_claimed and step.arguments is not None
    fields |= {
        "settled_by_operator": attempt.settled_by_operator or None,
        "may_have_acted": attempt.may_have_acted or None,
        "resolved_params": attempt.given if was_mapped else None,
        **_activity(attempt),
        **attempt.trace,
        "warn": "\n".join(attempt.remarks) or None,
        "description": step.description if step.execution == "agent" else None,
        "open_ms": attempt.open_ms,
        "assurance": attempt.assurance,
        "check": attempt.check,
        "debug_output": attempt.debug,
        "settled_by_default": attempt.defaulted or None,
    }
    if step.structured_output and not attempt.provider:
        outside = {"requested": True, "sent": False, "downgrade_reason": "external_agent"}
        fields["structured_output"] = outside
    if error:
        fields |= {
            "error": error.message,
            "error_code": error.code,
            "error_details": error.details or None,
        }
    if skip:
        fields |= {"skip_kind": skip.kind, "reason": skip.reason, **(skip.details or {})}
    return without_none(fields) | {"attempt": attempt.number}


def gate_response_json(attempt: Attempt, gate: GateResponse) -> JsonObject:
    fields = {"kind": "gate_response", "gate_id": gate.gate_id, "gate_message": gate.message}
    if attempt.actor:
        fields["responded_by"] = attempt.actor["by"]
        fields["answered_by_assistant"] = attempt.actor.get("assistant")
    else:
        resolution = "expired_abort" if gate.choice is None else "expired_default"
        fields |= {"resolution": resolution, "resolved_by": "timeout"}
    return without_none(
        {"choice": gate.choice, "note": gate.note, "data": gate.data, "tool": gate.tool} | fields
    )


def refusal_json(refusal: Refusal) -> JsonObject:
    return {
        "step_id": str(refusal.work),
        "at": clock.to_text(refusal.at),
        "error_code": refusal.code,
        "keys": refusal.keys,
        "errors": refusal.violations,
    } | without_none({"check": refusal.check, "trace": list(refusal.notes) or None})


def without_none(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}


def _reported_calls(attempt: Attempt) -> list[JsonObject] | None:
    return [
        {"reported_by": it.client, "tool": it.tool, "args": it.args, "failed": it.has_failed}
        for it in attempt.reported_calls
    ] or None


def _activity(attempt: Attempt) -> JsonObject:
    return {
        "prompt": attempt.prompt,
        "diagnostics": [warning.to_json() for warning in attempt.prompt_warnings] or None,
        "attachments": list(attempt.attachments) or None,
        "cleared_calls": [n for n, c in enumerate(attempt.calls) if c.call_id in attempt.cleared]
        or None,
        "reused_from": (note := attempt.reused)
        and {"run_id": note.run_id, "step": note.source, "is_effect": note.is_effect},
        "provider": attempt.provider,
        "model": attempt.model,
        "structured_output": attempt.structured_output,
        "scripted": attempt.provider == "script" or None,
        "tool_calls": list(map(call_json, attempt.calls)) or None,
        "reported_calls": _reported_calls(attempt),
        "refusals": list(map(refusal_json, attempt.refusals)) or None,
        "cost": attempt.provider and attempt.cost.to_json(),
    }


def call_json(call: ToolUse) -> JsonObject:
    server_id, colon, tool = call.tool.partition(":")
    return {
        "server_id": server_id if colon else None,
        "tool": tool if colon else call.tool,
        "args": call.args,
        "result": call.result,
        "duration_ms": call.duration_ms,
    } | without_none(
        {
            "error": call.error,
            "cut_chars": call.cut_chars or None,
            "refused": call.is_refused or None,
        }
    )
