"""What a step may see: the run's params and its ancestors' results, so timing changes nothing."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from realm_compiler.names import WITH, Scope, scopes_of
from realm_compiler.plan import Plan
from realm_grammar.expressions import DottedNames
from realm_grammar.keyed_paths import value_at
from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter.events import StepFailed, Work
from realm_runtime.interpreter.progress import Settlement
from realm_runtime.interpreter.state import RunState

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
        if not settlement.has_output:
            raise KeyError(name)
        return settlement.output


class _Settlements(_Ancestors):
    def _shown(self, name: str, settlement: Settlement) -> Json:
        if settlement.status == "skipped":
            raise KeyError(name)
        shown: JsonObject = {
            "failed": settlement.status == "failed",
            "settled_by_default": settlement.defaulted,
            "validation_rejections": self._run.rejections[Work(name)],
        }
        if isinstance(event := settlement.event, StepFailed):
            shown["error"] = {key: event.error[key] for key in ("code", "message")}
        return shown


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


def moment(at: int) -> datetime:
    return datetime.fromtimestamp(at / 1000, UTC)


def _context_files(plan: Plan) -> DottedNames:
    wrapper = _WRAPPERS[plan.context_wrapper]
    wrapped = {name: wrapper.format(name, text) for name, text in plan.context.items()}
    return DottedNames(wrapped | {f"{name}.raw": text for name, text in plan.context.items()})
