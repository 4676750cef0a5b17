"""Finds work by its name. Scripts and fixtures may also name all elements or rounds at once."""

from collections.abc import Mapping
from typing import TypeVar

from realm_compiler.program.names import Work, names_for
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.spelling import nearest, suggest
from realm_runtime.codes import Code

Entry = TypeVar("Entry")


def find_work(plan: Plan, name: str) -> Work:
    """Raises RealmError if the plan has no such step. An assistant may name a step `a[1]`."""
    if name in plan.steps:
        return Work(name)
    work = Work.parse(name)
    if plan.as_planned(work.step) in plan.steps and (
        work.element is None or plan.steps[plan.steps[work.step].undoes or work.step].for_each
    ):
        return work
    guess = nearest(name[:200], plan.steps)
    message = f"Workflow '{plan.id}' has no step '{name[:200]}'."
    hint = suggest(guess, "Read the run's state to see what is ready.")
    raise RealmError(Diagnostic(Code.STEP_NOT_FOUND, message, hint, did_you_mean=guess))


def entry_for(entries: Mapping[str, Entry], work: str) -> Entry | None:
    return next((entries[name] for name in names_for(work) if name in entries), None)
