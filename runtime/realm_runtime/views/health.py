"""Why a run is not moving, and the command that moves it on."""

from collections.abc import Collection, Iterator

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.gates import is_overdue
from realm_runtime.interpreter.retries import is_repeatable
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import clock
from realm_runtime.views import moves


def obstacles(run: RunState, live_fences: Collection[int]) -> list[Diagnostic]:
    """What no driver can get past."""
    stale = []
    for work in moves.interrupted(run, live_fences):
        settle, reclaim, _ = moves.after_doubt(run, work)
        message = (
            f"Step '{work}' was interrupted and may have taken effect. It is not idempotent, "
            "so it is not run again unasked."
        )
        hint = f"Check what it did. If it took effect: {settle.command}\nIf not: {reclaim.command}"
        stale.append(Diagnostic(Code.STATE_CLAIM_STALE, message, hint, step=str(work)))
    return [*stale, *map(Diagnostic.from_json, run.blocked.values())]


def findings(
    run: RunState, live_fences: Collection[int], now: int, idle_ms: int = clock.DAY_MS
) -> Iterator[JsonObject]:
    agent, advance = f"realm agent --run-id {run.run_id}", f"realm run advance {run.run_id}"
    for work, claim in run.claims.items():
        if claim.fence not in live_fences:
            kind = "wedged_gate_sibling" if run.open_gates else "stale_claim"
            reason, command = f"The driver of step '{work}' is gone.", agent
            if not is_repeatable(run.plan.steps[work.step]):
                settle, reclaim, _ = moves.after_doubt(run, work)
                reason += f" If it took effect: {settle.command}. If not, run it again."
                command = reclaim.command
            yield _finding(kind, reason, command, work, claim.since)
    for work, error in run.blocked.items():
        yield _finding("step_blocked", error["message"], f"realm run abandon {run.run_id}", work)
    for work, released in run.stops.items():
        kind = "capability_block" if released.cause == "unable" else "drive_failing"
        usual = agent if run.plan.steps[work.step].execution == "agent" else advance
        command = next((move.command for move in moves.after_stop(run, work)), usual)
        yield _finding(kind, (released.error or {})["message"], command, work)
    for name, gate in run.open_gates.items():
        if is_overdue(gate, now):
            settings = run.plan.steps[name].gate
            command = (
                advance if settings and settings.on_expiry else moves.respond(run, name).command
            )
            reason, since = f"The gate of step '{name}' is overdue.", gate.opened.expires_at
            yield _finding("gate_expired_awaiting_drive", reason, command, ev.Work(name), since)
    if run.phase == "running" and not live_fences and now - run.last.at >= idle_ms:
        yield _finding("never_claimed_idle", "Nobody is driving it.", agent, since=run.last.at)
    if run.finalizers and not live_fences:
        reason = f"It owes the finalizers {', '.join(run.finalizers)}."
        yield _finding(
            "terminal_pending_finalizer", reason, f"realm run drain {run.run_id} --force"
        )


def remarks(run: RunState) -> Iterator[JsonObject]:
    """Findings that call for no command."""
    if run.phase == "completed" and (failed := run.steps_that_are("failed")):
        yield {"kind": "completed_with_failed_steps", "reason": f"Failed: {', '.join(failed)}."}
    replies = (entry.event for entry in run.entries if isinstance(entry.event, ev.ModelReplied))
    reasons = {str(r.work): (r.structured_output or {}).get("downgrade_reason") for r in replies}
    for step, reason in reasons.items():
        if reason:
            why = f"Step '{step}' was not held to its schema by the provider: {reason}."
            yield {"kind": "structured_output_downgraded", "step": step, "reason": why}


def _finding(
    kind: str, reason: str, command: str, work: ev.Work | None = None, since: int | None = None
) -> JsonObject:
    return (
        {"kind": kind, "reason": reason, "command": command}
        | ({"step": str(work)} if work else {})
        | ({"since": clock.to_text(since)} if since else {})
    )
