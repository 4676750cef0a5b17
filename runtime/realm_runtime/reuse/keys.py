"""All that decides a piece of work, and which element it is for, as digests that runs compare."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TypeAlias

from realm_compiler.program.names import as_planned, beside, scopes_of
from realm_compiler.program.reads import Read, reads
from realm_compiler.program.scripts import scripts_named_by
from realm_grammar.expressions import MISSING
from realm_grammar.values import Json
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.scope import list_of, params_of, resources
from realm_runtime.interpreter.state import RunState

ReuseKey: TypeAlias = dict[str, str]
"""Each part in words, and its digest."""

UNKNOWN_CODE = "$objects"
"""In `looked_at`: the code was not that of the project's files, so it cannot be compared."""
CODE = "the project's code"
_WORD = "="
_OF_THE_LIST = ("for_each", "where", "once_by", "max_items", "on_item_failure", "max_failures")
_ONLY_WHETHER = (*_OF_THE_LIST, "when", "preconditions", "trigger_rule", "round", "gate_message")


class Digests:
    """Of one run. A value that all elements share is hashed once."""

    def __init__(self, run: RunState) -> None:
        self._run = run
        self._known: dict[int, tuple[Json, str]] = {}
        self._items: dict[int, tuple[Json, tuple[str, list[str]]]] = {}
        self._lists: dict[str, tuple[object, Json]] = {}
        self._of_step = cache(self._shared_by_elements)
        self._reads = cache(self._deciding_reads)

    def reuse_key(self, work: Work, looked_at: Sequence[str] | None) -> ReuseKey:
        """With no `looked_at`, code is taken to read all that it can."""
        name = self._run.plan.as_planned(work.step)
        found = dict(self._of_code(work, looked_at))
        for read in self._reads(name):
            is_inside = read.name is not None and name != work.step
            own = read._replace(name=beside(read.name or "", work.step)) if is_inside else read
            found |= self._values(work, own)
        return self._of_step(name) | found

    def reads_clock(self, work: Work) -> bool:
        name = self._run.plan.as_planned(work.step)
        return any(read.source == "clock" for read in self._reads(name))

    def element(self, work: Work) -> list[str]:
        """Each item that the work is for, outermost first, wherever it stands in its list."""
        return [self.items(each.step)[1][each.element or 0] for each in elements_around(work)]

    def items(self, lister: str) -> tuple[str, list[str]]:
        """A digest of the list, and one of each item. Equal items are told apart by a number."""
        listed = self._list(lister)
        if id(listed) not in self._items:
            seen, keys = Counter[str](), []
            for key in map(_name_of, listed):
                keys.append(f"{key}.{seen[key]}")
                seen[key] += 1
            self._items[id(listed)] = listed, (digest(keys), keys)
        return self._items[id(listed)][1]

    def _list(self, lister: str) -> Json:
        """It stays the same until its step is expanded again."""
        fan_out, known = self._run.fan_outs.get(lister), self._lists.get(lister)
        if known is None or known[0] is not fan_out:
            known = self._lists[lister] = fan_out, list_of(self._run, lister).value
        return known[1]

    def _deciding_reads(self, name: str) -> list[Read]:
        found = reads(self._run.plan, self._run.plan.steps[name])
        return [read for read in found if read.where not in (*_ONLY_WHETHER, "code")]

    def _shared_by_elements(self, name: str) -> ReuseKey:
        plan, start = self._run.plan, self._run.start
        step, programs = plan.steps[name], start.programs or {}
        # Which elements there are does not decide what becomes of one.
        content = {k: v for k, v in plan.content_of(step).items() if k not in _OF_THE_LIST}
        found = {"its definition": digest(content)}
        if step.runs_code:
            found[CODE] = digest(start.origin.get("code"))
        for path in scripts_named_by(plan, step):
            found[path] = start.run_id if "{{" in path else digest(programs.get(path))
        return found

    def _of_code(self, work: Work, names: Sequence[str] | None) -> Iterator[tuple[str, str]]:
        if not self._run.plan.steps[work.step].runs_code:
            return
        for name in ("$params", "$all") if names is None else names:
            if name == "$params":
                yield "the params", self._digest(params_of(self._run, work))
            elif name == "$all":
                yield "an earlier step's output", self._of_all_outputs(work)
            elif name == UNKNOWN_CODE:
                yield CODE, self._run.run_id
            else:
                output = resources(self._run, work).get(name, MISSING)
                yield f"the output of '{name}'", self._digest(output)

    def _values(self, work: Work, read: Read) -> ReuseKey:
        run, name = self._run, read.name and as_planned(read.name)
        path = "".join(f".{key}" for key in read.path)
        match read.source:
            case "params":
                return {f"run.params{path}": self._within(run.start.params, read.path)}
            case "run" if read.path[:1] == ("last_run",):
                return {f"run{path}": self._within(run.start.last_run, read.path[1:])}
            case "run":
                return {f"run{path}": run.run_id}
            case "item" | "index" if read.name:
                index = dict(elements_around(work)).get(read.name)
                if read.source == "index" or index is None:
                    return {f"its place in the list of '{name}'": str(index)}
                item = self._list(read.name)[index]
                return {f"item{path} of '{name}'": self._within(item, read.path)}
            case "output" | "previous" | "settlement" if read.name:
                end, work = run.settled.get(Work(read.name)), Work(read.name)
                if read.source == "settlement":
                    error = getattr(end and end.event, "error", None)
                    how = end and [end.status, end.defaulted, run.rejections[work], error]
                    return {f"how '{name}' ended": digest(how)}
                output = end.output if end and end.has_output else MISSING
                return {f"the output of '{name}{path}'": self._within(output, read.path)}
            case "output" | "previous" | "settlement":
                return {"an earlier step's output": self._of_all_outputs(work)}
        return {}

    def _of_all_outputs(self, work: Work) -> str:
        outputs = resources(self._run, work).items()
        return digest({name: self._digest(output) for name, output in outputs})

    def _within(self, value: Json, path: Sequence[str]) -> str:
        """As far as the path is plain. The whole of a value stands for any of its parts."""
        for key in path:
            if not (isinstance(value, Mapping) and key in value):
                return f"within {self._digest(value)}"
            value = value[key]
        return self._digest(value)

    def _digest(self, value: Json) -> str:
        if not isinstance(value, dict | list):
            return digest(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, digest(value)  # Holding it keeps its id its own.
        return self._known[id(value)][1]


def _name_of(item: Json) -> str:
    """1001 and "1001" are the same invoice."""
    if isinstance(item, dict | list):
        return digest(json.dumps(item, sort_keys=True))
    return _WORD + digest(str(item).strip())


def is_word(item: str) -> bool:
    return item.startswith(_WORD)


def elements_around(work: Work) -> list[Work]:
    """Outermost first, and last its own."""
    scopes = reversed(scopes_of(work.step))
    around = (*(Work(scope.group, scope.element) for scope in scopes), work)
    return [each for each in around if each.element is not None]


def digest(value: Json) -> str:
    """The order of keys counts, as a prompt shows it."""
    text = json.dumps(value, default=lambda each: dict(each) if isinstance(each, Mapping) else "\0")
    return hashlib.sha256(text.encode()).hexdigest()[:32]
