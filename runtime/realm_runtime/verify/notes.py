"""This module checks whether what a log notes of a step's model and tools can have happened."""

from collections.abc import Sequence

from realm_compiler.program.plan import Step
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import RunState

_OUTCOMES = (ev.ToolReturned, ev.CallWithdrawn)


def why_not_noted(run: RunState, note: ev.Note) -> str | None:
    step, earlier = run.plan.steps[note.step], run.conversations.get(note.work, [])
    if note.fence is None:
        return "the step was never claimed"
    if isinstance(note, ev.Reused):
        is_first = run.start.reuses is not None and not run.effects[note.work]
        return None if is_first else "the run was not to take this from another"
    if step.execution != "agent":
        is_own = isinstance(note, ev.ToolCalled) and note.tool in step.tool_labels
        if not (is_own or isinstance(note, _OUTCOMES)):
            return "the step has no such tool, and no model"
    elif not (earlier or isinstance(note, ev.Prompted)):
        return "the model was never prompted"
    elif isinstance(note, ev.ToolCalled):
        return why_not_called(step, note, earlier)
    if not isinstance(note, _OUTCOMES):
        return None
    if (called := run.call_of(note)) is None:
        return "no such call was waiting for its result"
    was_refused = (
        isinstance(note, ev.ToolReturned) and note.error is not None and note.result is None
    )
    if called.refused and not was_refused:
        return "a call that was refused has a result"
    is_listed = called.tool in (*step.tool_labels, *step.tools)
    return None if was_refused or is_listed else "the step has no such tool"


def why_not_called(
    step: Step, call: ev.ToolCalled | ev.CallHeld, earlier: Sequence[ev.Note]
) -> str | None:
    kinds = [type(note) for note in earlier]
    if kinds.count(ev.ToolCalled) - kinds.count(ev.CallWithdrawn) >= step.max_tool_calls:
        return "the step had no tool calls left"
    if isinstance(earlier[0], ev.Prompted) and earlier[0].withheld:
        return None
    for note in reversed(earlier):
        if isinstance(note, ev.CallWithdrawn) and note.call_id == call.call_id:
            return None
        if isinstance(note, ev.ToolCalled) and note.call_id == call.call_id:
            break
        if isinstance(note, ev.ModelReplied):
            if note.redacted or any(each["id"] == call.call_id for each in note.tool_calls or ()):
                return None
            break
    return "the model was not waiting for that call"
