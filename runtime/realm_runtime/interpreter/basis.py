"""All that decides a piece of work, as digests that two runs can compare."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from realm_compiler.names import as_planned
from realm_compiler.plan import Plan
from realm_compiler.reads import Read, reads
from realm_grammar.expressions import MISSING
from realm_grammar.values import Json
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.scope import list_of, params_of, resources
from realm_runtime.interpreter.state import RunState

Basis: TypeAlias = tuple[tuple[str, str], ...]
"""Each part in words, and its digest."""

UNKNOWN_CODE = "$objects"
"""In `looked_at`: the code was not that of the project's files, so it cannot be compared."""
DEFINITION = "its definition"
_OF_THE_LIST = ("for_each", "where", "max_items", "on_item_failure", "max_failures")
_ONLY_WHETHER = (*_OF_THE_LIST, "when", "preconditions", "trigger_rule", "round", "gate_message")


def definition_of(plan: Plan, name: str) -> str:
    """Which elements there are does not decide what becomes of one."""
    content = plan.content_of(plan.steps[name])
    return _digest({key: value for key, value in content.items() if key not in _OF_THE_LIST})


def reads_clock(plan: Plan, name: str) -> bool:
    read = reads(plan, plan.steps[name])
    return any(each.source == "clock" and each.where not in _ONLY_WHETHER for each in read)


def basis_of(run: RunState, work: Work, looked_at: Sequence[str] | None) -> Basis:
    """The values that it reads. With no `looked_at`, code is taken to read all that it can."""
    found = dict(_of_code(run, work, looked_at))
    for read in reads(run.plan, run.plan.steps[work.step]):
        if read.where not in (*_ONLY_WHETHER, "code"):
            found |= _values(run, work, read)
    return tuple((part, _digest(value)) for part, value in found.items())


def _of_code(run: RunState, work: Work, names: Sequence[str] | None) -> Iterator[tuple[str, Json]]:
    step = run.plan.steps[work.step]
    for name in (
        (("$params", "$all") if names is None else names)
        if step.handler or step.uses_service
        else ()
    ):
        if name == "$params":
            yield "the params", params_of(run, work)
        elif name == "$all":
            yield "an earlier step's output", resources(run, work)
        else:
            yield f"the output of '{name}'", resources(run, work).get(name, MISSING)


def _values(run: RunState, work: Work, read: Read) -> dict[str, Json]:
    name = read.name and as_planned(read.name)
    path = "".join(f".{key}" for key in read.path)
    match read.source:
        case "params":
            return {f"run.params{path}": _within(run.start.params, read.path)}
        case "item" | "index" if read.name:
            around = {scope.group: scope.element for scope in run.plan.scopes(work.step)}
            index = (around | {work.step: work.element}).get(read.name)
            if read.source == "index" or index is None:
                return {f"its place in the list of '{name}'": index}
            return {f"item{path} of '{name}'": _within(list_of(run, read.name)[index], read.path)}
        case "output" | "previous" | "settlement" if read.name:
            end, work = run.settled.get(Work(read.name)), Work(read.name)
            if read.source == "settlement":
                how = end and [end.status, end.defaulted, run.rejections[work]]
                return {f"how '{name}' ended": how}
            output = end.output if end and end.status == "completed" else MISSING
            return {f"the output of '{name}{path}'": _within(output, read.path)}
        case "output" | "previous" | "settlement":
            return {"an earlier step's output": resources(run, work)}
    return {}


def _within(value: Json, path: Sequence[str]) -> Json:
    """As far as the path is plain. The whole of a value stands for any of its parts."""
    for key in path:
        if not (isinstance(value, Mapping) and key in value):
            break
        value = value[key]
    else:
        return [value]
    return {"within": value}


def _digest(value: Json) -> str:
    """The order of keys counts, as a prompt shows it."""
    text = json.dumps(value, default=lambda each: dict(each) if isinstance(each, Mapping) else "\0")
    return hashlib.sha256(text.encode()).hexdigest()
