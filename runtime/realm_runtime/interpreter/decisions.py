"""From a command to events or a refusal. Deciding changes nothing."""

from collections.abc import Sequence
from typing import assert_never

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.interpreter import answers, gates, operations, retries
from realm_runtime.interpreter import commands as do
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import key_of
from realm_runtime.interpreter.legality import objection
from realm_runtime.interpreter.state import RunState


def decide(run: RunState, command: do.Command, at: int) -> Sequence[ev.Event] | Diagnostic:
    events = _events_for(run, command, at)
    if isinstance(events, Diagnostic) or not events:
        return events
    # Only the first can be out of turn: the rest follow from it.
    return objection(run, events[0]) or events


def _events_for(run: RunState, command: do.Command, at: int) -> Sequence[ev.Event] | Diagnostic:
    match command:
        case do.Take(work, actor):
            return [ev.StepClaimed(**key_of(work, fence=run.last.seq + 1), actor=actor)]
        case do.Finish():
            return [_finished(run, command, at)]
        case do.Answer():
            return answers.answered(run, command, at)
        case do.Trace():
            return answers.traced(run, command)
        case do.Fail():
            return [retries.after_failure(run, command, at)]
        case do.AbortRun():
            return [_aborted(run, command)]
        case do.Hold():
            return [gates.held(run, command)]
        case do.Lapse(work):
            released = ev.ClaimReleased(**key_of(work, run.claims[work].fence), cause="lapsed")
            return [released] if retries.is_repeatable(run.plan.steps[work.step]) else []
        case do.Respond():
            return gates.responded(run, command)
        case do.Expire(work):
            return gates.expired(run, work, at)
        case do.Receive(work, output, actor):
            return [ev.StepCompleted(**key_of(work), output=output, actor=actor)]
        case do.Reclaim():
            return operations.reclaimed(run, command)
        case do.Abandon():
            return operations.abandoned(run, command)
        case do.Revise():
            return operations.revised(run, command)
        case do.Resume():
            return operations.resumed(run, command)
        case do.Settle():
            return operations.settled(run, command, at)
        case do.Restart():
            return operations.restarted(run, command)
        case do.Void():
            return operations.voided(run, command)
        case ev.RunDismissed():
            return operations.dismissed(run, command)
        case ev.Warned():
            return [] if compact(command.warning) in run.warnings else [command]
        case (
            ev.Note()
            | ev.ClaimReleased()
            | ev.Interrupted()
            | ev.AttemptFailed()
            | ev.DriveStarted()
            | ev.StepBlocked()
            | ev.Inherited()
            | ev.RunTimedOut()
            | ev.RedoDecided()
            | ev.Pinned()
            | ev.RequestQueued()
            | ev.BatchOpened()
            | ev.BatchChanged()
            | ev.QueueReleased()
            | ev.CallReported()
        ):
            return [command]
        case _:
            assert_never(command)


def _finished(run: RunState, command: do.Finish, at: int) -> ev.Event:
    key = key_of(command.work, command.fence)
    warnings = list(command.warnings) or None
    done = ev.StepCompleted(
        **key,
        output=command.output,
        actor=command.actor,
        warnings=warnings,
        looked_at=command.looked_at,
    )
    held = gates.completed_or_held(run, done, at)
    if isinstance(held, Diagnostic):
        acted = not retries.is_repeatable(run.plan.steps[command.work.step])
        return ev.StepFailed(**key, error=held.to_json(), actor=command.actor, may_have_acted=acted)
    return held


def _aborted(run: RunState, command: do.AbortRun) -> ev.Event:
    key, actor = key_of(command.work, command.fence), command.actor
    if command.work in run.finalizers:
        message = (
            f"Finalizer '{command.work}' asked to abort a run that had ended: {command.message}"
        )
        error = Diagnostic(Code.ENGINE_HANDLER_FAILED, message)
        return ev.StepFailed(**key, error=error.to_json(), actor=actor)
    return ev.StepSkipped(
        **key, kind="handler_abort", reason=command.message, aborts=True, actor=actor
    )
