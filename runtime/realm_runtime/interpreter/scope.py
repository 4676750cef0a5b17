"""What a step may see: the run's params and its ancestors' results, so timing changes nothing."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

from realm_compiler.plan import Plan
from realm_grammar import input_maps
from realm_grammar.conditions import compiled, holds
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.expressions import MISSING, DottedNames
from realm_grammar.input_maps import TooLarge
from realm_grammar.keyed_paths import value_at
from realm_grammar.limits import MAX_MAPPED_BYTES
from realm_grammar.templates import RenderLimit, render
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import StepFailed, Work
from realm_runtime.interpreter.marks import IF_NO_SECRET, compares_hidden_number
from realm_runtime.interpreter.state import RunState, Settlement

_WRAPPERS = {"xml": "<{0}>\n{1}\n</{0}>", "brackets": "[{0}]\n{1}\n[/{0}]", "none": "{1}"}


class _Ancestors(Mapping[str, Json]):
    """Looks a step up only when it is asked for, so a long run costs no more than a short one."""

    def __init__(self, run: RunState, step: str, extra: JsonObject | None = None) -> None:
        self._run = run
        self._step = step
        self._extra = extra or {}
        self._sees_all = not step or run.plan.steps[step].execution == "finalizer"

    @abstractmethod
    def _shown(self, name: str, settlement: Settlement) -> Json:
        """Raises KeyError for a step that is not part of this view."""

    def __getitem__(self, name: str) -> Json:
        if name in self._extra:
            return self._extra[name]
        name = self._run.plan.step_meant(name, by=self._step)
        settlement = self._run.settled.get(Work(name))
        if settlement and (self._sees_all or self._run.plan.dag.is_ancestor(name, of=self._step)):
            return self._shown(name, settlement)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        plan = self._run.plan
        steps = plan.steps if self._sees_all else plan.dag.ancestors(self._step)
        names = [plan.steps[name].own_name for name in steps]
        yield from (
            name
            for name in dict.fromkeys([*names, "previous"])
            if name in self and name not in self._extra
        )
        yield from self._extra

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Outputs(_Ancestors):
    def _shown(self, name: str, settlement: Settlement) -> Json:
        if settlement.status != "completed":
            raise KeyError(name)
        return settlement.output


class _Settlements(_Ancestors):
    def _shown(self, name: str, settlement: Settlement) -> Json:
        if settlement.status == "skipped":
            raise KeyError(name)
        return {
            "failed": settlement.status == "failed",
            "settled_by_default": settlement.defaulted,
            "validation_rejections": self._run.rejections[Work(name)],
        }


def resources(run: RunState, work: Work, extra: JsonObject | None = None) -> Mapping[str, Json]:
    return _Outputs(run, work.step, {"$settlement": _Settlements(run, work.step), **(extra or {})})


def condition_roots(run: RunState, work: Work) -> Mapping[str, Json]:
    return resources(run, work, {"run": {"params": run.start.params}, **element_of(run, work)})


def false_among(run: RunState, work: Work, conditions: Iterable[str]) -> str | None:
    """The first that does not hold."""
    data = condition_roots(run, work)
    return next((text for text in conditions if not holds(compiled(text), data, [])), None)


def undecidable(run: RunState, work: Work, conditions: Iterable[str]) -> StepFailed | None:
    """The step's failure, if one of these conditions would be decided by a mark."""
    for text in conditions if run.marks.has_hidden and run.start.semantics_version > 1 else ():
        if compares_hidden_number(compiled(text), condition_roots(run, work)):
            names = " or ".join(sorted(run.marks.variables))
            message = f"{text} cannot be decided: it compares the hidden value of {names}."
            error = Diagnostic(Code.CONDITION_UNDECIDABLE, message, IF_NO_SECRET)
            return StepFailed(step=work.step, error=error.to_json())
    return None


def roots(run: RunState, work: Work, own_output: Json = None) -> JsonObject:
    """The data that the paths of a template or an `input_map` start from."""
    step = run.plan.steps.get(work.step)
    own = {step.own_name: own_output} if step and own_output is not None else {}
    outputs, is_repeated = resources(run, work, own), bool(step and step.round)
    return {
        "run": {"params": run.start.params},
        "context": {"resources": outputs},
        "workflow": {"context": _context_files(run.plan)},
        **({"previous": outputs["previous"]} if is_repeated and "previous" in outputs else {}),
        **element_of(run, work),
    }


def list_of(run: RunState, name: str) -> Json:
    """What a step's `for_each` names."""
    return value_at(roots(run, Work(name)), run.plan.steps[name].for_each or "")


def element_of(run: RunState, work: Work) -> JsonObject:
    if work.element is None:
        return {}
    return {"item": list_of(run, work.step)[work.element], "index": work.element}


def input_of(
    run: RunState, work: Work, problems: list[str] | None = None, *, is_past: bool = False
) -> JsonObject:
    """What an auto step or a finalizer is called with. Raises TooLarge.

    Gaps in its templates join `problems`.
    """
    step = run.plan.steps[work.step]
    if step.input_map is not None:
        return _mapped(run, work, step.input_map, [] if problems is None else problems, is_past)
    if step.uses_service or step.tool:
        return {}
    given: JsonObject = thaw(element_of(run, work) or ({} if step.depends_on else run.start.params))
    return given


def outputs_of(run: RunState) -> JsonObject:
    """The run's result, as far as it exists. One that is too large fails the run at its end."""
    try:
        return _outputs(run, [] if run.phase == "completed" else None)
    except TooLarge:
        return {}


def why_no_outputs(run: RunState) -> str | None:
    try:
        _outputs(run, [])
    except TooLarge as limit:
        return str(limit)
    return None


def _outputs(run: RunState, problems: list[str] | None) -> JsonObject:
    mapping = run.plan.outputs
    return {} if mapping is None else _mapped(run, Work(""), mapping, problems, bool(run.ending))


def _mapped(
    run: RunState, work: Work, mapping: Json, problems: list[str] | None, is_past: bool
) -> JsonObject:
    """With nowhere to note its gaps, a template that has one gives no value."""
    data, now = roots(run, work), moment(run.first_claimed_at.get(work, run.last.at))
    # What ended under the first rules is read as it was then.
    is_lenient = run.start.semantics_version == 1 and is_past

    def rendered(template: str) -> Json:
        try:
            result = render(template, data, now=now)
        except RenderLimit as limit:
            if is_lenient:
                return MISSING
            raise TooLarge(str(limit)) from None
        if problems is None:
            return MISSING if result.problems else result.text
        problems.extend(result.problems)
        return result.text

    room = math.inf if is_lenient else MAX_MAPPED_BYTES
    mapped: JsonObject = input_maps.resolve(mapping, data, rendered, room)
    return mapped


def passed_through(run: RunState, work: Work) -> Json:
    """The output of an auto step that calls nothing."""
    if element := element_of(run, work):
        return element["item"] if isinstance(element["item"], dict) else element
    match run.plan.written_dependencies(work.step):
        case ():
            return run.start.params
        case (only,):
            return resources(run, work).get(only, {})
        case _:
            return {}


def moment(at: int) -> datetime:
    return datetime.fromtimestamp(at / 1000, UTC)


def _context_files(plan: Plan) -> DottedNames:
    wrapper = _WRAPPERS[plan.context_wrapper]
    wrapped = {name: wrapper.format(name, text) for name, text in plan.context.items()}
    return DottedNames(wrapped | {f"{name}.raw": text for name, text in plan.context.items()})
