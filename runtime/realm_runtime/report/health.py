"""Why a run is not moving, and the command that moves it on."""

import shlex
from collections.abc import Collection, Iterator

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime import clock
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.decisions import is_repeatable
from realm_runtime.interpreter.gates import is_overdue
from realm_runtime.interpreter.state import RunState


def obstacles(run: RunState, live_fences: Collection[int]) -> list[Diagnostic]:
    """What no driver can get past."""
    interrupted = [
        Diagnostic(
            Code.STATE_CLAIM_STALE,
            f"Step '{work}' was interrupted and may have taken effect. It is not idempotent, "
            "so it is not run again unasked.",
            f"Check what it did. To run it again: {_reclaim_command(run, work)}",
            step=str(work),
        )
        for work, claim in run.claims.items()
        if claim.fence not in live_fences and not is_repeatable(run.plan.steps[work.step])
    ]
    return [*interrupted, *map(Diagnostic.from_json, run.blocked.values())]


def given_up(run: RunState) -> dict[ev.Work, ev.ClaimReleased]:
    """The ready work whose last driver could not do it."""
    last: dict[ev.Work, ev.Event] = {}
    for entry in run.entries if run.ready else ():
        if isinstance(entry.event, ev.WorkEvent) and entry.event.work in run.ready:
            last[entry.event.work] = entry.event
    return {w: e for w, e in last.items() if isinstance(e, ev.ClaimReleased) and e.error}


def findings(
    run: RunState, live_fences: Collection[int], now: int, idle_ms: int = clock.DAY_MS
) -> Iterator[JsonObject]:
    agent, advance = f"realm agent --run-id {run.run_id}", f"realm run advance {run.run_id}"
    for work, claim in run.claims.items():
        if claim.fence not in live_fences:
            kind = "wedged_gate_sibling" if run.open_gates else "stale_claim"
            command = (
                agent if is_repeatable(run.plan.steps[work.step]) else _reclaim_command(run, work)
            )
            yield _finding(
                kind, f"The driver of step '{work}' is gone.", command, work, claim.since
            )
    for work, error in run.blocked.items():
        yield _finding("step_blocked", error["message"], f"realm run abandon {run.run_id}", work)
    for work, released in given_up(run).items():
        kind, command = (
            ("capability_block", advance)
            if released.cause == "unable"
            else ("drive_failing", agent)
        )
        yield _finding(kind, (released.error or {})["message"], command, work)
    for name, gate in run.open_gates.items():
        if is_overdue(gate, now):
            settings = run.plan.steps[name].gate
            command = advance if settings and settings.on_expiry else respond_command(run, name)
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


def respond_command(run: RunState, step: str, choice: str = "CHOICE") -> str:
    gate_id = run.open_gates[step].opened.gate_id
    return f"realm run respond {run.run_id} --gate {gate_id} --choice {shlex.quote(choice)}"


def _reclaim_command(run: RunState, work: ev.Work) -> str:
    return f"realm run reclaim {run.run_id} --step {shlex.quote(str(work))} --force"


def _finding(
    kind: str, reason: str, command: str, work: ev.Work | None = None, since: int | None = None
) -> JsonObject:
    return (
        {"kind": kind, "reason": reason, "command": command}
        | ({"step": str(work)} if work else {})
        | ({"since": clock.to_text(since)} if since else {})
    )
