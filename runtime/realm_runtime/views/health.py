"""Why a run is not moving, and which of its moves mends that."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from realm_compiler.program.names import UNDO
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import ModelReplied, Reused, StepFailed, Work
from realm_runtime.interpreter.gates import is_overdue
from realm_runtime.interpreter.state import RunState
from realm_runtime.views import moves
from realm_runtime.views.hints import why_blocked
from realm_runtime.views.history import repeated_in_doubt
from realm_runtime.views.holds import holds


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    reason: str
    move: moves.NextMove | None = None
    work: Work | None = None
    since: int | None = None
    hint: str = ""


def calls_in_doubt(run: RunState, live_fences: Collection[int]) -> list[Diagnostic]:
    stale = []
    for work in moves.interrupted(run, live_fences):
        settle, reclaim, _ = moves.after_doubt(run, work)
        message = (
            f"Step '{work}' was interrupted and may have taken effect. It is not idempotent, "
            "so it is not run again unasked."
        )
        hint = f"Check what it did. If it took effect: {settle.command}\nIf not: {reclaim.command}"
        stale.append(Diagnostic(Code.STATE_CLAIM_STALE, message, hint, step=str(work)))
    return stale


def findings(
    run: RunState, live_fences: Collection[int], now: int, idle_ms: int
) -> Iterator[Finding]:
    if run.revised:
        return
    in_doubt = set(moves.interrupted(run, live_fences))
    for work, claim in run.claims.items():
        if claim.fence not in live_fences:
            kind = "wedged_gate_sibling" if run.open_gates else "stale_claim"
            reason, move = f"The process that held step '{work}' is gone.", moves.go_on(run, [work])
            if work in in_doubt:
                settle, move, _ = moves.after_doubt(run, work)
                reason += f" If it took effect: {settle.command}. If not, run it again."
            yield Finding(kind, reason, move, work, claim.since)
    for hold in holds(run):
        move = moves.after_hold(run, hold)[0]
        yield Finding("redo_needed", hold.why.message, move, hold.works[0])
    for work in run.dead_ends():
        why = why_blocked(run, work)
        yield Finding("step_blocked", why.message, moves.abandon(run), work, hint=why.hint)
    for work, released in run.stops.items():
        kind = "capability_block" if released.cause == "unable" else "drive_failing"
        move = next(iter(moves.after_stop(run, work)), moves.go_on(run, [work]))
        error = released.error or {}
        yield Finding(kind, error["message"], move, work, hint=error.get("hint", ""))
    for name, gate in run.open_gates.items():
        if is_overdue(gate, now):
            reason = f"The gate of step '{name}' is overdue."
            move = moves.go_on(run, []) if gate.settings.on_expiry else moves.respond(run, name)
            yield Finding("gate_expired_awaiting_drive", reason, move, name, gate.expires_at)
    for batch in () if run.ending else run.batches.values():
        if ways := moves.after_batch(run, batch):
            reason = "It is not known whether the provider has its batch."
            yield Finding("batch_in_doubt", reason, ways[0], since=batch.opened_at)
    if run.unwanted_batches and run.ending:
        yield Finding(
            "batch_not_cancelled", "Its batch was not cancelled.", moves.cancel_batches(run)
        )
    alarm = run.next_alarm
    if alarm and alarm[0] <= now and alarm[1] not in run.open_gates:
        reason = f"The wait of step '{alarm[1]}' is over."
        yield Finding("wait_over", reason, moves.go_on(run, []), alarm[1], alarm[0])
    if run.is_late(now):
        reason = "It has passed its limits.timeout."
        move = moves.take_results(run) if run.batched else moves.go_on(run, [])
        yield Finding("run_timeout_awaiting_drive", reason, move, None, run.deadline)
    if (
        run.phase == "running"
        and not (live_fences or alarm or run.awaited)
        and now - run.last.at >= idle_ms
    ):
        first = next(iter(moves.next_moves(run, live_fences)), None)
        yield Finding(
            "never_claimed_idle", "No process is working on it.", first, since=run.last.at
        )
    if run.ending and run.finalizers and not live_fences:
        reason = f"It has yet to run the finalizers {', '.join(map(str, run.finalizers))}."
        yield Finding("terminal_pending_finalizer", reason, moves.drain(run))
    yield from undos_not_made(run)


def undos_not_made(run: RunState) -> Iterator[Finding]:
    for undo in run.not_undone:
        step, end = run.step_of(undo), run.settled.get(undo)
        reason = f"Step '{step}' may have taken effect, and was not undone."
        if end and isinstance(end.event, StepFailed):
            doubt = ", perhaps after it had acted" if end.may_have_acted else ""
            reason = f"The undo of '{step}' failed{doubt}: {end.event.error['message']}"
        yield Finding("not_undone", reason, moves.after_undo(run, undo)[0], undo)


def _inherited_effects(run: RunState) -> Iterator[Finding]:
    """A run undoes only what it has taken over, and it may have failed before it got there."""
    if not (run.inherited and run.plan.has_undos and run.phase in ("failed", "aborted")):
        return
    events = (entry.event for entry in run.entries)
    taken = {(each.run_id, each.source) for each in events if isinstance(each, Reused)}
    for each in run.inherited.results:
        has_undo = each.get("effect") and each["step"] + UNDO in run.plan.steps
        if has_undo and (each["run_id"], each["work"]) not in taken:
            reason = f"What '{each['work']}' did in run {each['run_id']} was not undone. Check it."
            yield Finding("failed_in_doubt", reason)


def remarks(run: RunState, live_fences: Collection[int]) -> Iterator[Finding]:
    """Findings that call for no move."""
    if run.phase == "completed" and (failed := run.steps_that_are("failed")):
        yield Finding("completed_with_failed_steps", f"Failed: {', '.join(failed)}.")
    for work, end in run.settled.items():
        if end.may_have_acted and run.ending and not (work in run.not_undone or work in run.undone):
            reason = (
                f"Step '{work}' did not complete, but may have taken effect. Check what it did."
            )
            yield Finding("failed_in_doubt", reason, work=work)
    yield from _inherited_effects(run)
    for work in run.cut_off if run.phase == "abandoned" else ():
        if run.plan.steps[work.step].writes_directly or run.effects[work]:
            reason = f"Step '{work}' was cut off, and may have taken effect. Check what it did."
            yield Finding("failed_in_doubt", reason, work=work)
    for call in run.doubts(live_fences):
        reason = f"Step '{call.work}' called '{call.tool}' and got no result. It may have acted."
        yield Finding("call_in_doubt", reason, work=call.work)
    for work in repeated_in_doubt(run.plan, run.entries):
        reason = f"Step '{work}' was run again after a call that may have taken effect."
        yield Finding("repeated_in_doubt", reason, work=work)
    replies = (entry.event for entry in run.entries if isinstance(entry.event, ModelReplied))
    reasons = {r.work: (r.structured_output or {}).get("downgrade_reason") for r in replies}
    for work, cause in reasons.items():
        if cause:
            why = f"Step '{work}' was not held to its schema by the provider: {cause}."
            yield Finding("structured_output_downgraded", why, work=work)
