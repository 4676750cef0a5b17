"""The keys of `once_by`: which a list has, and which of them a run keeps for good."""

import hashlib
from collections.abc import Iterable

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.evaluation.text import as_text
from realm_grammar.values import Json
from realm_grammar.vocabulary import ONLY_AFTER_SUCCESS
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import KeysTaken, Work
from realm_runtime.interpreter.maps import mapped
from realm_runtime.interpreter.marks import WAY_OUT
from realm_runtime.interpreter.state import RunState


def key_hash(key: Json) -> str:
    """1001 and "1001" are the same key."""
    return hashlib.sha256(as_text(key).encode(errors="backslashreplace")).hexdigest()[:32]


def keys_wanted(run: RunState, name: str, indexes: Iterable[int]) -> KeysTaken:
    """Of elements with the same key, the first has it. Raises RealmError."""
    step, keys = run.plan.steps[name], dict[str, int]()
    for work in (Work(name, index) for index in indexes):
        key = mapped(run, work, {"once_by": step.once_by}, f"element {work.element}").get("once_by")
        if key is None or not as_text(key).strip():
            message = f"Element {work.element} has no key: {step.once_by} has no value."
            hint = "Name a field that each element has, or leave such elements out with 'where'."
            raise RealmError(Diagnostic(Code.VALUE_MISSING, message, hint))
        if mark := run.marks.found_in(key):
            message = f"The key of element {work.element} holds {mark}."
            raise RealmError(Diagnostic(Code.REDACTED_ARGUMENT, message, WAY_OUT))
        keys.setdefault(key_hash(key), work.element or 0)
    return KeysTaken(step=name, keys=keys)


def is_kept(run: RunState, element: Work, is_used: bool) -> bool:
    """Say whether a run that has ended keeps the element's key, so that no other takes it again."""
    if element in run.acted:
        return True
    end, has_completed = run.settled.get(element), run.status(element.step) == "completed"
    return bool(is_used and has_completed and end and end.has_output)


def used_lists(run: RunState) -> set[str]:
    """The planned `once_by` steps after which a run completed, or made a lasting effect."""
    plan, lists = run.plan, {run.plan.as_planned(name) for name in run.keys}
    if run.phase == "completed":
        return lists
    standing = (w for w, end in run.settled.items() if end.status == "completed")
    done = {plan.as_planned(work.step) for work in standing if work not in run.undone}
    effects = [
        step.name
        for step in map(plan.steps.__getitem__, done)
        if step.writes_directly
        and not (step.idempotent or step.is_finalizer)
        and step.trigger_rule in ONLY_AFTER_SUCCESS  # An alert uses no results.
    ]
    return {name for name in lists if any(plan.dag.is_ancestor(name, of=it) for it in effects)}
