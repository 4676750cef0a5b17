"""Where a run stands."""

from collections.abc import Collection

from realm_grammar.values import JsonObject
from realm_runtime.interpreter.events import ClaimReleased, StepSkipped
from realm_runtime.interpreter.scope import outputs_of
from realm_runtime.interpreter.state import RunState
from realm_runtime.redaction import Redactor
from realm_runtime.system import clock
from realm_runtime.views.evidence import Evidence
from realm_runtime.views.gates import pending_gates
from realm_runtime.views.health import findings, remarks
from realm_runtime.views.next_actions import next_actions, owed_by_engine


def state_of(
    run: RunState, evidence: Evidence, live_fences: Collection[int], redactor: Redactor
) -> JsonObject:
    gates = pending_gates(run)
    unable = {str(w): e.error for w, e in run.stops.items() if e.cause == "unable" and e.error}
    halt = run.halt if isinstance(run.halt, StepSkipped) else None
    always = {
        "run_id": run.run_id,
        "workflow_id": run.plan.id,
        "plan_digest": run.start.plan_digest,
        "run_phase": run.phase,
        "run_version": run.last.version,
        "terminal_state": run.ending is not None,
        "completed_steps": run.steps_that_are("completed"),
        "in_progress_steps": [str(work) for work in run.claims],
        "failed_steps": run.steps_that_are("failed"),
        "skipped_steps": run.steps_that_are("skipped"),
        "evidence_count": len(evidence.finished),
        "last_step": evidence.finished[-1]["step_id"] if evidence.finished else None,
        "created_at": clock.to_text(run.entries[0].at),
        "updated_at": clock.to_text(run.last.at),
        "params": run.start.params,
        "next_actions": next_actions(run, redactor),
        "next_actions_status": _next_actions_status(run, live_fences, unable),
        "pending_gates": gates,
        "outputs": outputs_of(run),
    }
    when_relevant = {
        "terminal_reason": run.ending and run.ending.reason,
        "sealed_by_arm": run.ending and run.ending.arm,
        "sealed_by_step": run.ending and run.ending.step,
        "pending_gate": gates and gates[0],
        "abort_context": halt
        and {"step_id": str(halt.work), "abort_message": halt.reason, "conditions": []}
        | (halt.details or {}),
        "defaulted_steps": [str(work) for work, end in run.settled.items() if end.defaulted],
        "failed_elements": failed_elements(run),
        "pending_finalizers": list(run.finalizers),
        "blocked_steps": {str(work): error["message"] for work, error in run.blocked.items()},
        "capability_blocks": [
            {"step": step, **e, **e.get("details", {})} for step, e in unable.items()
        ],
        "run_health": [*findings(run, live_fences, clock.now()), *remarks(run)],
        "warnings": [warning["message"] for warning in run.warnings.values()],
        "rerun_of": run.start.rerun_of,
        "parent_run_id": run.start.parent_run_id,
        "idempotency_key": run.start.idempotency_key,
        "skip_details": _skip_details(run),
        "step_claims": _claims(run),
        "stuck_claims": _claims(run, but_not=live_fences),
        "engine_runnable": [str(work) for work in owed_by_engine(run)],
        "validation_rejections": {str(work): count for work, count in run.rejections.items()},
        "drive_failures": _drive_failures(run),
    }
    return always | {name: value for name, value in when_relevant.items() if value}


def failed_elements(run: RunState) -> list[str]:
    failed = (work for work, end in run.settled.items() if end.status == "failed")
    return [str(work) for work in sorted(work for work in failed if work.element is not None)]


def steps_of(run: RunState, evidence: Evidence) -> JsonObject:
    """Each step's attempts, and its output once it has one."""
    steps: JsonObject = {
        name: {"attempts": []} for name, step in run.plan.steps.items() if not step.is_scaffolding
    }
    for attempt in evidence.finished:
        steps.setdefault(attempt["step_id"], {"attempts": []})
        if "attempt" not in attempt:
            answer = {
                key: attempt[key]
                for key in ("choice", "note", "responded_by", "resolution")
                if key in attempt
            }
            steps[attempt["step_id"]].setdefault("answers", []).append(answer)
            continue
        shown = {key: attempt.get(key) for key in ("attempt", "status", "driven_by")}
        if "cost" in attempt:
            shown["cost"] = attempt["cost"]
        elif attempt.get("driven_by", {}).get("channel", "").startswith("mcp"):
            shown["cost_unrecorded"] = "not_driven_by_realm"
        steps[attempt["step_id"]]["attempts"].append(shown)
    for work, end in run.settled.items():
        if end.status == "completed" and str(work) in steps:
            steps[str(work)]["output"] = end.output
    return steps


def _next_actions_status(run: RunState, live_fences: Collection[int], unable: JsonObject) -> str:
    if run.ending:
        return "skipped_terminal"
    if run.open_gates:
        return "awaiting_human"
    if unable:
        return "blocked_on_capability"
    if any(claim.fence not in live_fences for claim in run.claims.values()):
        return "claim_stale"
    return "advance_owed" if owed_by_engine(run) else "ok"


def _claims(run: RunState, but_not: Collection[int] = ()) -> list[JsonObject]:
    return [
        {"step": str(work), "holder": claim.actor, "since": clock.to_text(claim.since)}
        for work, claim in run.claims.items()
        if claim.fence not in but_not
    ]


def _skip_details(run: RunState) -> JsonObject:
    events = (settlement.event for settlement in run.settled.values())
    return {
        str(event.work): {"kind": event.kind, "reason": event.reason, **(event.details or {})}
        for event in events
        if isinstance(event, StepSkipped) and not run.plan.steps[event.step].is_scaffolding
    }


def _drive_failures(run: RunState) -> list[JsonObject]:
    return [
        {
            "at": clock.to_text(entry.at),
            "step": str(event.work),
            "kind": event.error.get("details", {}).get("kind", event.error["code"].lower()),
            "error_code": event.error["code"],
            "message": event.error["message"],
        }
        for entry in run.entries
        if isinstance(event := entry.event, ClaimReleased) and event.error
    ]
