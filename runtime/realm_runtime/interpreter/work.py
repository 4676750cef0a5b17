"""How work is named. Scripts and fixtures may also name all elements or all rounds at once."""

import re
from collections.abc import Mapping
from typing import TypeVar

from realm_compiler.plan import Plan
from realm_runtime.interpreter.events import Work

Entry = TypeVar("Entry")

_ELEMENT = re.compile(r"\[\d+\]$")
_ROUND = re.compile(r"\.\d+(?=\.)")


def work_named(plan: Plan, name: str) -> Work:
    """The work that a record calls by this name. An assistant may name a step `a[1]`."""
    if name in plan.steps:
        return Work(name)
    step, _, index = name.removesuffix("]").rpartition("[")
    return Work(step, int(index))


def names_for(work: str) -> list[str]:
    """The most exact first: `polish.2.check[3]`, and at last `polish.check`."""
    step = _ELEMENT.sub("", work)
    return [work, step, _ROUND.sub("", work), _ROUND.sub("", step)]


def entry_for(entries: Mapping[str, Entry], work: str) -> Entry | None:
    return next((entries[name] for name in names_for(work) if name in entries), None)
