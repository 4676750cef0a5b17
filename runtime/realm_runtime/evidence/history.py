"""Whether a log tells a story that its plan allows. Anyone can redo its hashes."""

from realm_grammar.values import Json
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import gates
from realm_runtime.interpreter.consequences import consequence
from realm_runtime.interpreter.legality import objection
from realm_runtime.interpreter.scope import passed_through
from realm_runtime.interpreter.state import RunState
from realm_runtime.interpreter.verdicts import judge_input, judge_output

# Wording is left out, so that a later version may word the same decision differently.
_DECISIVE = (
    "step",
    "index",
    "fence",
    "kind",
    "aborts",
    "output",
    "indexes",
    "phase",
    "arm",
    "choice",
)


def why_impossible(run: RunState, entry: ev.Entry) -> str | None:
    """Why this entry cannot come next."""
    event = entry.event
    if entry.at < run.last.at or entry.version - run.last.version not in (0, 1):
        return "it is dated or numbered out of order"
    if forced := consequence(run):
        return (
            None if _gist(event) == _gist(forced) else f"the plan calls for {describe(forced)} here"
        )
    if isinstance(event, ev.WorkEvent) and event.step not in run.plan.steps:
        return f"the plan has no step '{event.step}'"
    if refusal := objection(run, event):
        return refusal.message.rstrip(".")
    if isinstance(event, ev.Produced):
        return _why_not_produced(run, event)
    return None if _can_be_caused(run, entry) else "nothing in the plan can cause it here"


def describe(event: ev.Event) -> str:
    name = next(name for name, kind in ev.EVENT_TYPES.items() if type(event) is kind)
    return f"{name} of '{event.work}'" if isinstance(event, ev.WorkEvent) else name


def _gist(event: ev.Event) -> list[Json]:
    return [type(event), *(getattr(event, name, None) for name in _DECISIVE)]


def _why_not_produced(run: RunState, event: ev.Produced) -> str | None:
    step = run.plan.steps[event.step]
    if isinstance(event, ev.GateOpened) != bool(step.gate):
        return "the step passes its gate unasked" if step.gate else "the step has no gate"
    if step.execution != "agent" and event.fence is None:
        return "the step was never claimed"
    if event.defaulted:
        patience = step.validation_exhaustion
        is_due = patience.mode == "default" and run.rejections[event.work] >= patience.threshold
        return None if is_due and event.output == patience.default_output else "no default was due"
    if (
        step.execution == "auto"
        and not step.acts
        and event.output != passed_through(run, event.work)
    ):
        return "its output is not the one that the step passes on"
    as_answer = judge_input(step, event.output, "") if step.execution == "agent" else None
    if not isinstance(event.output, dict) or as_answer or judge_output(step, event.output, ""):
        return "its output does not fit the step's schema"
    return None


def _can_be_caused(run: RunState, entry: ev.Entry) -> bool:
    """Of the events that only a command gives."""
    match event := entry.event:
        case ev.DriveStarted() | ev.Warned():
            return True
        case ev.RunEnded():
            return event.phase == "abandoned" and not (run.claims or run.open_gates)
        case ev.RunResumed():
            completed = {
                str(work) for work, end in run.settled.items() if end.status == "completed"
            }
            return run.phase in ("failed", "abandoned") and completed.isdisjoint(event.reopened)
        case ev.WorkEvent():
            return _can_befall_work(run, event, entry)
    return False


def _can_befall_work(run: RunState, event: ev.WorkEvent, entry: ev.Entry) -> bool:
    step, is_claimed = run.plan.steps[event.step], event.fence is not None
    expiry = [_gist(each) for each in gates.expired(run, event.step, entry.at)]
    match event:
        case ev.StepClaimed():
            return event.fence == entry.seq
        case ev.ToolReturned(result=result) if result is not None:
            called = run.conversations.get(event.work, [None])[-1]
            return isinstance(called, ev.ToolCalled) and called.tool in step.tool_labels
        case ev.Note() | ev.ClaimReleased() | ev.StepBlocked():
            return is_claimed
        case ev.AnswerRefused() | ev.TraceAppended():
            return step.execution == "agent"
        case ev.AttemptFailed():
            allowed = step.retry.max_attempts if step.retry else 1
            return is_claimed and run.failed_attempts[event.work] + 1 < allowed
        case ev.StepFailed():
            return is_claimed or run.rejections[event.work] >= step.validation_exhaustion.threshold
        case ev.GateAnswered(actor=None) | ev.StepSkipped(kind="gate_expired"):
            return [_gist(event)] == expiry
        case ev.GateAnswered() if step.gate and not expiry:
            is_open = run.gates.get(event.gate_id) is run.open_gates[event.step]
            return is_open and event.choice in step.gate.choices
        case ev.StepSkipped(kind="handler_abort"):
            return is_claimed and step.acts and event.aborts
        case ev.StepSkipped(kind="finalizer_voided"):
            return event.step in run.finalizers
    return False
