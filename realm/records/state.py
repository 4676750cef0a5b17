"""Gives the state of a run, and its whole record, as JSON."""

from realm.records.evidence import attempt_json, call_json, gate_response_json, without_none
from realm.records.next_actions import next_actions
from realm_grammar.values import JsonObject
from realm_runtime.system import clock
from realm_runtime.system.settings import is_over_mcp
from realm_runtime.views import ClaimView, Finding, GateView, RunView


def record_json(view: RunView) -> JsonObject:
    drive, evidence = view.last_drive, view.evidence
    return state_json(view) | {
        "next_actions": next_actions(view),
        "pending_gates": list(map(gate_json, view.gates)),
        **without_none({"revisions": view.start.revisions or None}),
        "model": drive and drive.model,
        "model_aliases": drive and drive.aliases,
        "limits": drive and drive.limits,
        "next_moves": [move.to_json() for move in view.moves],
        "cost": view.cost.to_json(),
        "evidence": [attempt_json(view.plan, each) for each in evidence.finished],
        "unfinished": [attempt_json(view.plan, each) for each in evidence.unfinished],
    }


def state_json(view: RunView) -> JsonObject:
    """Returns the fields that the whole record and an assistant's `get_run_state` share."""
    gates, finished = view.first_gates, view.evidence.finished
    ending, abort = view.ending, next((s.skip for s in view.settled if s.skip is view.halt), None)
    link, waits = view.revised, view.waits.values()
    always = {
        "run_id": view.run_id,
        "workflow_id": view.plan.id,
        "plan_digest": view.start.plan_digest,
        "run_phase": view.phase,
        "run_version": view.version,
        "terminal_state": ending is not None,
        "completed_steps": view.names_of("completed"),
        "in_progress_steps": [str(claim.work) for claim in view.claims],
        "failed_steps": view.names_of("failed"),
        "skipped_steps": view.names_of("skipped"),
        "evidence_count": len(finished),
        "last_step": str(finished[-1].work) if finished else None,
        "created_at": clock.to_text(view.created_at),
        "updated_at": clock.to_text(view.updated_at),
        "params": view.start.params,
        "next_actions_status": _next_actions_status(view),
        "outputs": view.outputs,
    }
    when_relevant = {
        "terminal_reason": ending and ending.reason,
        "sealed_by_arm": ending and ending.arm,
        "sealed_by_step": ending and ending.step,
        "pending_gate": gates and gate_json(gates[0]),
        "abort_context": abort
        and {"step_id": str(abort.work), "abort_message": abort.reason, "conditions": []}
        | (abort.details or {}),
        "defaulted_steps": [each.name for each in view.settled if each.defaulted],
        "refused_steps": [each.name for each in view.refused],
        "failed_elements": view.failed_elements,
        "waits": {it.name: clock.to_text(it.until) for it in waits if it.until},
        "awaited_events": {it.name: {"event": it.event, "key": it.key} for it in waits if it.event},
        "undone_steps": view.undone,
        "pending_finalizers": list(view.finalizers),
        "blocked_steps": {str(work): why.message for work, why in view.blocked.items()},
        "capability_blocks": [
            {"step": str(work), **why.to_json(), **why.details}
            for work, why in view.lacking.items()
        ],
        "run_health": list(map(finding_json, [*view.findings(), *view.remarks])),
        "warnings": [warning["message"] for warning in view.warnings],
        "task": view.plan.origin == "agent" and view.plan.task,
        "revised_as": link and not link.is_reuse and link.run_id,
        "reused_by": link and link.is_reuse and link.run_id,
        "reuses": view.start.reuses,
        "reused_steps": [str(note.work) for note in view.reused],
        "rerun_of": view.start.rerun_of,
        "parent_run_id": view.start.parent_run_id,
        "idempotency_key": view.start.idempotency_key,
        "skip_details": {
            each.name: {"kind": skip.kind, "reason": skip.reason, **(skip.details or {})}
            for each in view.settled
            if (skip := each.skip)
        },
        "step_claims": list(map(_claim, view.claims)),
        "stuck_claims": [_claim(claim) for claim in view.claims if claim.is_stale],
        "engine_runnable": list(map(str, view.owed)),
        "validation_rejections": {str(work): count for work, count in view.rejections.items()},
        "drive_failures": [
            {
                "at": clock.to_text(each.at),
                "step": str(each.work),
                "kind": error.details.get("kind", error.code.lower()),
                "error_code": error.code,
                "message": error.message,
            }
            for each in view.history
            if each.kind == "stopped" and (error := each.error)
        ],
    }
    return always | {name: value for name, value in when_relevant.items() if value}


def steps_json(view: RunView) -> JsonObject:
    """Returns each step's attempts, and its output once it has one."""
    steps: JsonObject = {each.name: {"attempts": []} for each in view.steps if not each.is_element}
    for attempt in view.evidence.finished:
        step = steps.setdefault(str(attempt.work), {"attempts": []})
        if attempt.gate:
            whole = gate_response_json(attempt, attempt.gate)
            kept = (
                "choice",
                "note",
                "data",
                "tool",
                "responded_by",
                "answered_by_assistant",
                "resolution",
            )
            step.setdefault("answers", []).append({key: whole[key] for key in kept if key in whole})
            continue
        shown: JsonObject = {
            "attempt": attempt.number,
            "status": attempt.status,
            "driven_by": attempt.actor,
        } | without_none({"assurance": attempt.assurance})
        if attempt.provider:
            shown["cost"] = attempt.cost.to_json()
        elif attempt.actor and is_over_mcp(attempt.actor):
            shown["cost_unrecorded"] = "not_driven_by_realm"
        step["attempts"].append(shown)
    for each in view.settled:
        if each.state == "completed" and each.name in steps:
            steps[each.name]["output"] = each.output
    return steps


def gate_json(gate: GateView) -> JsonObject:
    choices, reminder = list(gate.settings.choices), gate.settings.reminder_seconds
    fields = {
        **gate.settings.to_json(),
        "message": None,
        "gate_id": gate.gate_id,
        "step_name": gate.name,
        "preview": gate.output,
        "choices": choices,
        "refusals": list(filter(gate.settings.refuses, choices)),
        "response_spec": {"choices": choices},
        "opened_at": clock.to_text(gate.opened_at),
        "display": gate.message,
        "preview_text": gate.preview,
        "agent_hint": gate.step.instructions,
        "expires_at": gate.expires_at and clock.to_text(gate.expires_at),
        "first_reminder_due_at": reminder and clock.to_text(gate.opened_at + reminder * 1000),
        "commands": gate.commands,
        "is_question": gate.is_question or None,
    }
    if call := gate.call:
        earlier = list(map(call_json, call.earlier))
        fields |= {"tool": call.tool, "arguments": call.arguments, "tool_calls": earlier}
    return without_none(fields)


def finding_json(finding: Finding) -> JsonObject:
    fields = {
        "command": finding.move and finding.move.command,
        "step": finding.work and str(finding.work),
        "since": finding.since and clock.to_text(finding.since),
    }
    return {"kind": finding.kind, "reason": finding.reason} | without_none(fields)


def _next_actions_status(view: RunView) -> str:
    if view.ending:
        return "skipped_terminal"
    if view.gate_ids:
        return "awaiting_human"
    if view.lacking:
        return "blocked_on_capability"
    if any(claim.is_stale for claim in view.claims):
        return "claim_stale"
    if view.waits and not (view.ready or view.owed or view.claims):
        if any(wait.batch is not None for wait in view.waits.values()):
            return "awaiting_batch"
        return "awaiting_event" if view.awaits_events else "awaiting_time"
    return "advance_owed" if view.owed else "ok"


def _claim(claim: ClaimView) -> JsonObject:
    return {"step": str(claim.work), "holder": claim.holder, "since": clock.to_text(claim.since)}
