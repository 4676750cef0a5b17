"""A `wait` and a `wait_for`: how each begins, and what it gives once its time is over."""

from realm_compiler.program.actions import WaitFor
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.evaluation.text import as_text
from realm_grammar.limits import MAX_EVENT_KEY_CHARS
from realm_grammar.values import Json
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.maps import input_of, passed_through
from realm_runtime.interpreter.marks import WAY_OUT
from realm_runtime.interpreter.state import RunState


def begun(run: RunState, work: ev.Work, at: int) -> ev.WaitBegan:
    """Raises RealmError if no event could have the step's key."""
    if not run.plan.steps[work.step].event:
        return ev.WaitBegan(**ev.key_of(work))
    key = input_of(run, work, at=at).get("key")
    if mark := run.marks.found_in(key):
        raise RealmError(Diagnostic(Code.REDACTED_ARGUMENT, f"Its key holds {mark}.", WAY_OUT))
    return ev.WaitBegan(**ev.key_of(work), key=event_key(key))


def event_key(key: Json) -> str:
    """1001 and "1001" are the same key. Raises RealmError."""
    text = as_text(key).strip() if type(key) in (str, int, float) else ""
    if not 0 < len(text) <= MAX_EVENT_KEY_CHARS or not text.isprintable():
        message = f"An event's key must be a number, or 1 to {MAX_EVENT_KEY_CHARS:,} characters."
        hint = "Use one line that names one thing, such as an order's number."
        raise RealmError(Diagnostic(Code.EVENT_KEY_INVALID, message, hint))
    return text


def given_up(run: RunState, work: ev.Work, failed: ev.Work) -> ev.StepFailed:
    """A run that can only fail does not keep its undos and its message waiting for days."""
    cause = run.settled[failed].event
    assert isinstance(cause, ev.StepFailed)
    message = f"It stopped waiting, as step '{failed}' had failed: {cause.error['message']}"
    error = Diagnostic(Code.EVENT_NOT_AWAITED, message, "Mend that step.")
    return ev.StepFailed(**ev.key_of(work), error=error.to_json())


def over(run: RunState, work: ev.Work) -> ev.StepCompleted | ev.StepFailed:
    if not isinstance(action := run.plan.steps[work.step].action, WaitFor):
        return ev.StepCompleted(**ev.key_of(work), output=passed_through(run, work))
    name, key = run.awaited[work]
    message = f"No event '{name}' with the key '{key}' came within {action.timeout}."
    error = Diagnostic(Code.STEP_TIMEOUT, message, "If it is still to come, allow more time.")
    return ev.StepFailed(**ev.key_of(work), error=error.to_json())
