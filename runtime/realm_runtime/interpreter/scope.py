"""What a step may see: the run's params and its ancestors' results, so timing changes nothing."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from realm_compiler.plan import Plan
from realm_grammar import input_maps
from realm_grammar.expressions import DottedNames
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.state import RunState, Settlement

_WRAPPERS = {"xml": "<{0}>\n{1}\n</{0}>", "brackets": "[{0}]\n{1}\n[/{0}]", "none": "{1}"}


class _Ancestors(Mapping[str, Json]):
    """Looks a step up only when it is asked for, so a long run costs no more than a short one."""

    def __init__(self, run: RunState, step: str, extra: JsonObject | None = None) -> None:
        self._run = run
        self._step = step
        self._extra = extra or {}
        self._sees_all = run.plan.steps[step].execution == "finalizer"

    @abstractmethod
    def _shown(self, name: str, settlement: Settlement) -> Json:
        """Raises KeyError for a step that is not part of this view."""

    def __getitem__(self, name: str) -> Json:
        if name in self._extra:
            return self._extra[name]
        settlement = self._run.settled.get(Work(name))
        if settlement and (self._sees_all or self._run.plan.dag.is_ancestor(name, of=self._step)):
            return self._shown(name, settlement)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        plan = self._run.plan
        names = plan.steps if self._sees_all else plan.dag.ancestors(self._step)
        yield from (name for name in names if name in self and name not in self._extra)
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
    return resources(run, work, {"run": {"params": run.start.params}})


def roots(run: RunState, work: Work, own_output: Json = None) -> JsonObject:
    """The data that the paths of a template or an `input_map` start from."""
    own = {} if own_output is None else {work.step: own_output}
    return {
        "run": {"params": run.start.params},
        "context": {"resources": resources(run, work, own)},
        "workflow": {"context": _context_files(run.plan)},
    }


def input_of(run: RunState, work: Work) -> JsonObject:
    """What an auto step or a finalizer is called with."""
    step = run.plan.steps[work.step]
    if step.input_map is not None:
        mapped: JsonObject = input_maps.resolve(step.input_map, roots(run, work))
        return mapped
    return {} if step.depends_on or step.uses_service else thaw(run.start.params)


def passed_through(run: RunState, work: Work) -> Json:
    """The output of an auto step that calls nothing."""
    match run.plan.steps[work.step].depends_on:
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
