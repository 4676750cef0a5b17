"""How work is named. Scripts and fixtures may also name all elements or all rounds at once."""

import re
from collections.abc import Mapping
from typing import TypeVar

from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.spelling import nearest, suggest
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Work

Entry = TypeVar("Entry")

_ELEMENT = re.compile(r"\[\d+\]$")
_ROUND = re.compile(r"\.\d+(?=\.)")


def find_work(plan: Plan, name: str) -> Work:
    """Raises RealmError if the plan has no such step. An assistant may name a step `a[1]`."""
    if name in plan.steps:
        return Work(name)
    element = re.fullmatch(r"(.+)\[([0-9]{1,9})\]", name)
    if element and element[1] in plan.steps and plan.steps[element[1]].for_each:
        return Work(element[1], int(element[2]))
    guess = nearest(name[:200], plan.steps)
    message = f"Workflow '{plan.id}' has no step '{name[:200]}'."
    hint = suggest(guess, "Read the run's state to see what is ready.")
    raise RealmError(Diagnostic(Code.STEP_NOT_FOUND, message, hint, did_you_mean=guess))


def names_for(work: str) -> list[str]:
    """The most exact first: `polish.2.check[3]`, and at last `polish.check`."""
    step = _ELEMENT.sub("", work)
    return [work, step, _ROUND.sub("", work), _ROUND.sub("", step)]


def entry_for(entries: Mapping[str, Entry], work: str) -> Entry | None:
    return next((entries[name] for name in names_for(work) if name in entries), None)
