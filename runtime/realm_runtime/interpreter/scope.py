"""What a step may see: the run's params and its ancestors' results, so timing changes nothing."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from realm_compiler.names import WITH, Scope, scopes_of
from realm_compiler.plan import Command, Plan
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

    def __init__(
        self, run: RunState, step: str, scopes: Sequence[Scope], extra: JsonObject
    ) -> None:
        self._run, self._step, self._scopes, self._extra = run, step, scopes, extra
        self._sees_all = not step or run.plan.steps[step].execution == "finalizer"

    @abstractmethod
    def _shown(self, name: str, settlement: Settlement) -> Json:
        """Raises KeyError for a step that is not part of this view."""

    def __getitem__(self, name: str) -> Json:
        if name in self._extra:
            return self._extra[name]
        name = self._run.plan.step_meant(name, self._step, self._scopes)
        settlement = self._run.settled.get(Work(name))
        if settlement and (self._sees_all or self._run.plan.is_ancestor(name, of=self._step)):
            return self._shown(name, settlement)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        plan = self._run.plan
        steps = plan.steps if self._sees_all else plan.dag.ancestors(plan.as_planned(self._step))
        names = [plan.own_name(name) for name in steps if not plan.steps[name].is_scaffolding]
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
    return _resources(run, work, run.plan.scopes(work.step), extra or {})


def _resources(
    run: RunState, work: Work, scopes: Sequence[Scope], extra: JsonObject
) -> Mapping[str, Json]:
    settlements = _Settlements(run, work.step, scopes, {})
    return _Outputs(run, work.step, scopes, {"$settlement": settlements, **extra})


def params_of(run: RunState, work: Work, scopes: Sequence[Scope] | None = None) -> JsonObject:
    """Those of the run, or in a used workflow what its `with` made."""
    _, used = run.plan.seen_from(
        work.step, run.plan.scopes(work.step) if scopes is None else scopes
    )
    return run.settled[Work(used.member(WITH))].output if used else run.start.params


def condition_roots(run: RunState, work: Work) -> Mapping[str, Json]:
    return resources(run, work, {"run": {"params": params_of(run, work)}, **element_of(run, work)})


def false_among(run: RunState, work: Work, conditions: Iterable[str]) -> str | None:
    """The first that does not hold."""
    false = (
        text for text in conditions if not holds(compiled(text), condition_roots(run, work), [])
    )
    return next(false, None)


def undecidable(run: RunState, work: Work, conditions: Iterable[str]) -> StepFailed | None:
    """The step's failure, if one of these conditions would be decided by a mark."""
    for text in conditions if run.marks.has_hidden and run.start.semantics_version > 1 else ():
        if compares_hidden_number(compiled(text), condition_roots(run, work)):
            names = " or ".join(sorted(run.marks.variables))
            message = f"{text} cannot be decided: it compares the hidden value of {names}."
            error = Diagnostic(Code.CONDITION_UNDECIDABLE, message, IF_NO_SECRET)
            return StepFailed(step=work.step, error=error.to_json())
    return None


def roots(
    run: RunState, work: Work, own_output: Json = None, inside: Scope | None = None
) -> JsonObject:
    """What the paths of a template or a map start from. A group may look `inside` itself."""
    plan, scopes = run.plan, run.plan.scopes(work.step)
    if inside:
        work, scopes = Work(work.step), (inside, *scopes_of(work.step))
    own = {} if own_output is None else {plan.own_name(work.step): own_output}
    outputs = _resources(run, work, scopes, own)
    has_previous = any(scope.round for scope in scopes) and "previous" in outputs
    return {
        "run": {"params": params_of(run, work, scopes)},
        "context": {"resources": outputs},
        "workflow": {"context": _context_files(plan.parts[plan.path_of(work.step, scopes)])},
        **({"previous": outputs["previous"]} if has_previous else {}),
        **element_of(run, work, scopes),
    }


def list_of(run: RunState, name: str) -> Json:
    """What a step's `for_each` names."""
    return value_at(roots(run, Work(name)), run.plan.steps[name].for_each or "")


def element_of(run: RunState, work: Work, scopes: Sequence[Scope] | None = None) -> JsonObject:
    """`item` and `index` of the innermost element, and each element under its `as`."""
    visible, used = run.plan.seen_from(
        work.step, run.plan.scopes(work.step) if scopes is None else scopes
    )
    elements = [Work(scope.group, scope.element) for scope in reversed(visible) if scope != used]
    named: JsonObject = {}
    for name, index in (*elements, work):
        if index is not None:
            item = list_of(run, name)[index]
            named |= {"item": item, "index": index, run.plan.steps[name].item_name or "item": item}
    return named


def _own_element(run: RunState, work: Work) -> JsonObject:
    """For a step that has no other input."""
    named = element_of(run, work) if run.plan.starts_with_element(work.step) else {}
    return {key: named[key] for key in ("item", "index") if named}


def input_of(
    run: RunState, work: Work, problems: list[str] | None = None, *, is_past: bool = False
) -> JsonObject:
    """What an auto step or a finalizer is called with. Raises TooLarge.

    Gaps in its templates join `problems`.
    """
    step = run.plan.steps[work.step]
    if step.input_map is not None:
        return mapped(run, work, step.input_map, [] if problems is None else problems, is_past)
    if step.command:
        return _shown_command(run, work, step.command)
    if step.uses_service or step.tool:
        return {}
    params = params_of(run, work) if run.plan.is_first(work.step) else {}
    given: JsonObject = thaw(_own_element(run, work) or params)
    return given


def _shown_command(run: RunState, work: Work, command: Command) -> JsonObject:
    """Variables stay as they are written."""
    texts = {"cwd": command.cwd, "stdin": command.stdin}
    words = {str(index): word for index, word in enumerate(command.argv[1:])}
    arguments, others = (
        mapped(run, work, {key: {"$template": text} for key, text in each.items() if text}, [])
        for each in (words, texts)
    )
    return {"argv": [command.argv[0], *(arguments.get(key, "") for key in words)], **others}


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
    return {} if mapping is None else mapped(run, Work(""), mapping, problems, bool(run.ending))


def mapped(
    run: RunState,
    work: Work,
    mapping: Json,
    problems: list[str] | None,
    is_past: bool = False,
    inside: Scope | None = None,
    is_output: bool = False,
    at: int | None = None,
) -> JsonObject:
    """With nowhere to note its gaps, a template that has one gives no value."""
    data, now = (
        roots(run, work, inside=inside),
        moment(at or run.first_claimed_at.get(work, run.last.at)),
    )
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
        # An output goes on to later steps, which could not tell that a part is missing.
        return MISSING if result.problems and is_output else result.text

    room = math.inf if is_lenient else MAX_MAPPED_BYTES
    made: JsonObject = input_maps.resolve(mapping, data, rendered, room)
    return made


def outputs_in(run: RunState, scope: Scope, problems: list[str]) -> JsonObject:
    """What a group's `outputs` make of one of its scopes. Raises TooLarge."""
    return mapped(
        run,
        Work(scope.group),
        run.plan.steps[scope.group].outputs,
        problems,
        inside=scope,
        is_output=True,
    )


def passed_through(run: RunState, work: Work, problems: list[str] | None = None) -> Json:
    """The output of an auto step that calls nothing. Raises TooLarge."""
    step = run.plan.steps[work.step]
    if step.output_map is not None:
        return mapped(run, work, step.output_map, problems, is_output=True)
    if element := _own_element(run, work):
        return element["item"] if isinstance(element["item"], dict) else element
    match run.plan.written_dependencies(work.step):
        case ():
            return params_of(run, work)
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
