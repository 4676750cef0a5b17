"""What a step may see: the run's params and its ancestors' results, so timing changes nothing."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import assert_never

from realm_compiler.program.names import Scope
from realm_compiler.program.resolving import Names, Reference
from realm_grammar.evaluation.evaluator import FlawIn
from realm_grammar.expressions import MISSING, Environment, Path, lookup, paths_in
from realm_grammar.input_maps import Formula
from realm_grammar.templates import RenderLimit
from realm_grammar.templates.rendering import Computed, Rendered, compute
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
        self._sees_all = not step or bool(run.plan.steps[step].on_outcome)

    @abstractmethod
    def _shown(self, name: str, settlement: Settlement) -> Json:
        """Raises KeyError for a step that is not part of this view."""

    def __getitem__(self, name: str) -> Json:
        if name in self._extra:
            return self._extra[name]
        return self.of_step(self._run.plan.step_meant(name, self._step, self._scopes))

    def of_step(self, name: str) -> Json:
        """Take the step by the plan's name for it. Raises KeyError."""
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


class Visible(Environment):
    """The values of one work's references.

    `own_output` is for a gate's question. A group's `outputs` look `inside` it.
    """

    def __init__(
        self,
        run: RunState,
        work: Work,
        own_output: Json = None,
        inside: Scope | None = None,
        arguments: JsonObject | None = None,
    ) -> None:
        self._run, self._work, self._own_output, self._arguments = run, work, own_output, arguments
        names = Names.of(run.plan, work.step, has_element=work.element is not None)
        self.names = names.inside(inside) if inside else names
        if work in run.causes and (end := run.settled.get(Work(names.own, work.element))):
            self._own_output = end.output if names.own != work.step else None

    def at(self, segments: Sequence[str]) -> Json:
        if self._arguments is not None and segments[0] == "args":
            return lookup(self._arguments, segments[1:])
        reference = self.names.resolve(segments)
        return self.value(reference) if reference else MISSING

    def value(self, reference: Reference) -> Json:
        """It is MISSING if the reference has no value."""
        try:
            return lookup(self._whole(reference), reference.path)
        except KeyError:
            return MISSING

    def _whole(self, reference: Reference) -> Json:
        run, names, name = self._run, self.names, reference.name or ""
        match reference.source:
            case "params":
                return run.start.params
            case "run":
                started = moment(run.entries[0].at).isoformat(timespec="seconds")
                last = {"last_run": run.start.last_run} if run.start.last_run else {}
                ending = run.causes.get(self._work, {})
                return {"id": run.run_id, "started_at": started, **last, **ending}
            case "output" | "previous":
                if self._own_output is not None and name == names.own:
                    return self._own_output
                return self.outputs.of_step(name) if name else self.outputs
            case "settlement":
                return self._settlements.of_step(name) if name else self._settlements
            case "item" | "index":
                around = {scope.group: scope.element for scope in names.scopes}
                index = around.get(name, self._work.element)
                if index is None:
                    return MISSING
                return index if reference.source == "index" else list_of(run, name).value[index]
            case "context_file":
                home = run.plan.parts[run.plan.path_of(names.step, names.scopes)]
                text = home.context[name]
                wrapped = _WRAPPERS[home.context_wrapper].format(name, text)
                return {"raw": text} if reference.path else wrapped
        assert_never(reference.source)

    @property
    def _settlements(self) -> _Settlements:
        return _Settlements(self._run, self.names.step, self.names.scopes, {})

    @property
    def outputs(self) -> _Outputs:
        """Give all of `context.resources`."""
        step, extra = self.names.step, {"$settlement": self._settlements}
        if self._own_output is not None:
            extra[self._run.plan.own_name(self.names.own)] = self._own_output
        return _Outputs(self._run, step, self.names.scopes, extra)


def resources(run: RunState, work: Work) -> Mapping[str, Json]:
    return Visible(run, work).outputs


def params_of(run: RunState, work: Work) -> JsonObject:
    """Those of the run, or in a used workflow what its `with` made."""
    visible = Visible(run, work)
    params: JsonObject = visible.value(visible.names.params())
    return params


def element_of(run: RunState, work: Work) -> JsonObject:
    """`item` and `index` of the innermost element, and each element under its `as`."""
    visible = Visible(run, work)
    return {name: visible.at([name]) for name in visible.names.givers()}


def list_of(run: RunState, name: str, flaw_in: FlawIn | None = None) -> Computed:
    """The value of a step's `for_each`. Each element asks, so it is calculated only once."""
    step, visible = run.plan.steps[name], Visible(run, Work(name))
    if not isinstance(step.for_each, str):
        return Computed(step.for_each)
    formula = Formula((), step.for_each)
    read = [visible.at(path.segments) for path in paths_in(formula.tree)]
    if isinstance(formula.tree, Path):
        return Computed(read[0])
    known = run.lists.get(name)
    if known is None or flaw_in or not all(map(_is_same, known[0], read)):
        try:
            found = compute(formula.text, formula.tree, visible, None, flaw_in)
        except RenderLimit as limit:
            found = Computed(MISSING, Rendered("", (str(limit),)))
        if flaw_in:
            return found
        known = run.lists[name] = read, found
    return known[1]


def _is_same(one: Json, other: Json) -> bool:
    return one is other or (isinstance(one, str) and one == other)


def moment(at: int) -> datetime:
    return datetime.fromtimestamp(at / 1000, UTC)
