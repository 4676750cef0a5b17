"""What an operator does to a run, such as abandon or resume it, or to its work."""

from collections.abc import Sequence
from enum import StrEnum

from realm_compiler.program.names import as_planned
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.commands import (
    Abandon,
    Reclaim,
    Restart,
    Resume,
    Revise,
    Settle,
    Void,
)
from realm_runtime.interpreter.consequences import CANCELLED, GATE_CANCELLED
from realm_runtime.interpreter.events import Work, key_of
from realm_runtime.interpreter.gates import completed_or_held
from realm_runtime.interpreter.legality import why_revised
from realm_runtime.interpreter.retries import is_repeatable
from realm_runtime.interpreter.state import RunState


class NextCommand(StrEnum):
    """A command or a tool serves each of these hints, and `views/hints.py` names it."""

    ABANDON = "Let it finish, or abandon it."
    DECLINE = "If a step cannot be done, decline it and tell the user."
    DRAIN = "Run them first."
    NEW_PLAN = "Write a new plan."
    RECLAIM = "Let it finish, or free it."
    RETRY = "Do the work again in a new run."
    INSPECT = "See what it waits for."


def abandoned(run: RunState, command: Abandon) -> Sequence[ev.Event] | Diagnostic:
    if run.phase == "abandoned":
        return []
    if run.open_gates and command.arm != "reused":
        message = f"The run is waiting at the gate of step '{next(iter(run.open_gates))}'."
        return _denied(message, "Answer the gate first.")
    cancelled = [
        ev.ClaimReleased(**key_of(work, claim.fence), cause="cancelled")
        for work, claim in (() if run.ending else run.claims.items())
    ]
    reason, actor = command.reason, command.actor
    return [*cancelled, ev.RunEnded(phase="abandoned", arm=command.arm, reason=reason, actor=actor)]


def dismissed(run: RunState, dismissal: ev.RunDismissed) -> Sequence[ev.Event] | Diagnostic:
    """Work that is still to be done must stay in sight."""
    if not run.ending:
        hint = NextCommand.INSPECT if run.open_gates else NextCommand.ABANDON
        return _denied("The run is open, so it cannot be dismissed.", hint)
    if run.finalizers:
        return _denied("The run has finalizers still to run.", NextCommand.DRAIN)
    if run.not_undone or run.unwanted_batches:
        return _denied("The run has something still to undo or to cancel.", NextCommand.INSPECT)
    return [] if run.dismissal == dismissal else [dismissal]


def revised(run: RunState, command: Revise) -> Sequence[ev.Event] | Diagnostic:
    if run.plan.origin != "agent" and not command.is_reuse:
        message = f"A person wrote the workflow '{run.plan.id}', so it cannot be revised."
        return _denied(message, NextCommand.DECLINE)
    if run.revised:
        return why_revised(run.run_id, run.revised)
    actor, is_reuse = command.actor, command.is_reuse
    link = ev.RunRevised(
        run_id=command.run_id, reason=command.reason, actor=actor, is_reuse=is_reuse
    )
    if is_reuse and run.not_undone:
        message = f"Run '{run.run_id}' has not made the undo '{next(iter(run.not_undone))}'."
        return _denied(message, NextCommand.INSPECT)
    if run.ending and run.unwanted_batches:
        message = f"Run '{run.run_id}' has a batch that is not cancelled, and would be paid twice."
        return _denied(message, NextCommand.INSPECT)
    if run.batched and not run.ending:
        message = f"Run '{run.run_id}' has a batch whose results it has yet to take."
        return _denied(message, "Continue it first, or abandon it, which cancels the batch.")
    if is_reuse and run.finalizers:
        return _denied(f"Run '{run.run_id}' has pending finalizers.", NextCommand.DRAIN)
    if is_reuse:
        ending = [] if run.ending else abandoned(run, Abandon(command.reason, actor, "reused"))
        return ending if isinstance(ending, Diagnostic) else [*ending, link]
    if run.phase == "failed" or (run.ending and run.ending.arm == "revised"):
        return [link]
    if run.ending:
        message = f"The run is {run.phase}. Only an open or failed run can be revised."
        return _denied(message, NextCommand.NEW_PLAN)
    ending = abandoned(run, Abandon(f"Revised: {command.reason}", command.actor, "revised"))
    return ending if isinstance(ending, Diagnostic) else [*ending, link]


def resumed(run: RunState, command: Resume) -> Sequence[ev.Event] | Diagnostic:
    name, status = command.step, run.status(command.step)
    failed = (each for each in run.steps_that_are("failed") if not run.is_sealed(Work(each)))
    resumable = f"Name a failed step: {', '.join(failed) or 'none'}."
    if run.phase not in ("failed", "abandoned"):
        hint = "Start a new run." if run.ending else "It is open: continue it as it is."
        return _denied(f"The run is {run.phase}. Only a failed or abandoned run resumes.", hint)
    if run.claims:
        message = f"The finalizer '{next(iter(run.claims))}' is claimed."
        return _denied(message, NextCommand.RECLAIM)
    if run.has_begun_to_undo:
        return _denied("The run has undone steps, so it cannot go on.", NextCommand.RETRY)
    is_open_end = status is None and run.phase == "abandoned"
    if run.is_sealed(Work(name)):
        return _denied(f"'{name}' is in an element or a group that has completed.", resumable)
    if run.plan.steps[name].is_finalizer or not (status == "failed" or is_open_end):
        return _denied(f"A run cannot resume from '{name}'.", resumable)
    ends = (end.event for end in run.settled.values() if isinstance(end.event, ev.StepFailed))
    waits = {as_planned(end.step) for end in ends if end.error["code"] == Code.EVENT_NOT_AWAITED}
    reopened = [
        str(work)
        for work, end in run.settled.items()
        if any(_is_reopened_by(run, work, each) for each in (name, *waits))
        and not (end.may_have_acted and command.to_settle not in (None, work))
    ]
    in_doubt = [str(w) for w in run.cut_off if not is_repeatable(run.plan.steps[w.step])]
    return [ev.RunResumed(reopened=reopened, actor=command.actor, in_doubt=in_doubt or None)]


def _is_reopened_by(run: RunState, work: Work, named: str) -> bool:
    """Completed steps are kept. A skip that may rest on the failure is decided afresh."""
    end, resumed_from = run.settled[work], run.plan.outermost(named)
    if run.is_sealed(work) or run.plan.steps[work.step].is_finalizer:
        return False
    if run.plan.outermost(work.step) == resumed_from:
        return not end.has_output and not _stays_failed(run, work, named)
    if not isinstance(end.event, ev.StepSkipped):
        return False
    was_cut_short = end.event.kind in (CANCELLED, GATE_CANCELLED)
    return (
        was_cut_short
        or end.event.kind == "trigger_rule_unsatisfiable"
        or (run.plan.is_ancestor(resumed_from, of=work.step))
    )


def _stays_failed(run: RunState, work: Work, named: str) -> bool:
    """In a group, as outside one: what was made good, and what may have acted and is not named."""
    around, meant = (
        [name, *(scope.group for scope in run.plan.scopes(name))] for name in (work.step, named)
    )
    if run.settled[work].may_have_acted and named not in around:
        return True
    failed = (name for name in around if name not in meant and run.status(name) == "failed")
    return any(not run.unrecovered_failure(name) for name in failed)


def reclaimed(run: RunState, command: Reclaim) -> Sequence[ev.Event] | Diagnostic:
    claim = run.claims.get(command.work)
    if claim is None:
        return _denied(f"Step '{command.work}' is not claimed.", "There is nothing to free.")
    key = key_of(command.work, claim.fence)
    return [ev.ClaimReleased(**key, cause="reclaimed", actor=command.actor)]


def settled(run: RunState, command: Settle, at: int) -> Sequence[ev.Event] | Diagnostic:
    work, actor = command.work, command.actor
    if end := run.settled.get(work):
        hint = "Let the run end first." if end.may_have_acted and not run.ending else ""
        return _denied(f"Step '{work}' has already settled ({end.status}).", hint)
    claim, is_blocked = run.claims.get(work), work in run.blocked and command.failure is not None
    is_blocked |= work in run.awaited or work in run.awaiting_redo()
    if not (claim or is_blocked or (work in run.ready and work in run.begun)):
        message = f"Step '{work}' was not interrupted or stopped, so there is nothing to settle."
        return _denied(message, NextCommand.INSPECT)
    key = key_of(work, claim.fence if claim else None)
    if command.failure is not None:
        message = f"{actor['by']} settled it as failed: {command.failure}"
        error = Diagnostic(Code.SETTLED_AS_FAILED, message).to_json()
        return [ev.StepFailed(**key, error=error, actor=actor, settled_by_operator=True)]
    done = ev.StepCompleted(
        **key, output=command.output, actor=actor, settled_by_operator=True, check=command.check
    )
    held = completed_or_held(run, done, at)
    return held if isinstance(held, Diagnostic) else [held]


def restarted(run: RunState, command: Restart) -> Sequence[ev.Event] | Diagnostic:
    work, batch = command.work, run.batched.get(command.work)
    if batch and batch.is_in_doubt:
        if not batch.is_lost:
            message = f"Step '{work}' is in a batch that the provider may well have."
            return _denied(message, "Continue the run, so that Realm looks for it.")
        return [ev.BatchChanged(batch=batch.number, status="dropped", actor=command.actor)]
    is_talk = run.plan.steps[work.step].execution == "agent" and work in run.conversations
    if not (is_talk or work in run.not_undone):
        message = f"Step '{work}' has no conversation to drop."
        return _denied(message, NextCommand.INSPECT)
    return [ev.StartedOver(**key_of(work), actor=command.actor)]


def voided(run: RunState, command: Void) -> Sequence[ev.Event] | Diagnostic:
    work, owed = command.work, [*run.finalizers, *run.not_undone]
    if work not in owed:
        names = ", ".join(map(str, owed[:100])) or "none"
        return _denied(f"The run has no pending finalizer '{work}'.", f"Pending: {names}.")
    claim = run.claims.get(work)
    key = key_of(work, claim.fence if claim else None)
    reason = f"cancelled by {command.actor['by']}"
    return [ev.StepSkipped(**key, kind="finalizer_voided", reason=reason, actor=command.actor)]


def _denied(message: str, hint: str) -> Diagnostic:
    return Diagnostic(Code.STATE_TRANSITION_DENIED, message, hint)
