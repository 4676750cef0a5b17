"""A workflow as a front end read it: what the checks inspect and lowering turns into a plan."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path as FilePath
from typing import Any, Literal, NamedTuple, Self, TypeVar

from realm_compiler.declarations.cache import CheckCache
from realm_compiler.declarations.parts import DeclaredStep, Part, SoundSteps, tree_or_fault
from realm_compiler.files.lock import PinnedTool, Pins
from realm_compiler.program.dag import Dag
from realm_compiler.program.names import LET, join_of, member_of, own_name
from realm_grammar.conditions import parse_condition
from realm_grammar.diagnostics import KeyPath
from realm_grammar.documents.steps import (
    DATA_KEYS,
    StepDocument,
)
from realm_grammar.documents.trigger import EventDocument, ScheduleDocument, TriggerDocument
from realm_grammar.documents.workflow import ServerDocument, ServiceDocument, WorkflowDocument
from realm_grammar.expressions import Expression, Path, SyntaxFault, rewritten
from realm_grammar.source import Site
from realm_grammar.spelling import Speller
from realm_grammar.templates.analysis import Need, uses
from realm_grammar.templates.parser import Template
from realm_grammar.values import Json, JsonObject

_Result = TypeVar("_Result")

_OF_AN_ELEMENT = (
    "prompt",
    "input_map",
    "output_map",
    "attachments",
    "where",
    "command",
    "check",
    "sandbox",
    "tools",
    "confirm",
    "once_by",
    "wait_for",
    *DATA_KEYS,
)
_OF_THE_RUN = ("params", "last_run")
_LONG_FORMS = (
    *(("run", name) for name in (*_OF_THE_RUN, "id", "started_at", "phase", "error")),
    ("context", "resources"),
)


@cache
def _bare_step() -> StepDocument:
    return StepDocument.model_construct(execution="auto")


@dataclass(frozen=True)
class Condition:
    keys: KeyPath
    tree: Expression


class StepRead(NamedTuple):
    name: str
    """No step has this name if the path is faulty."""
    has_fallback: bool
    keys: KeyPath
    path: Path


@dataclass(frozen=True)
class Workflow(Part[WorkflowDocument]):
    steps: Mapping[str, DeclaredStep]
    servers: tuple[Part[ServerDocument], ...]
    annotations: JsonObject
    services: Mapping[str, Part[ServiceDocument]] = field(default_factory=dict)
    http_adapters: frozenset[str] = frozenset()
    """The names under which the project offers the built-in `http` adapter."""
    trigger: Part[TriggerDocument] | None = None
    schedule: Part[ScheduleDocument] | None = None
    events: Mapping[str, Part[EventDocument]] = field(default_factory=dict)
    profiles: Mapping[str, str] = field(default_factory=dict)
    context: Mapping[str, str] = field(default_factory=dict)
    used_types: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    """By its path, the types of each used workflow's params and of its output."""
    template_uses: Mapping[str, list[str]] = field(default_factory=dict)
    """The steps that each `use_template` entry made."""
    lost_steps: frozenset[str] = frozenset()
    """Names of steps that were written at the wrong level."""
    all_steps_known: bool = True
    """False if an entry that could not be read may stand for steps of other names."""
    origin: Literal["human", "agent"] = "human"
    speller: Speller = field(default_factory=Speller, compare=False)
    pins: Pins = field(default_factory=Pins)
    file: FilePath | None = None
    is_used: bool = False
    """It is being compiled as a part of another workflow."""
    sound_steps: SoundSteps = field(default_factory=dict)
    known_reads: dict[str, tuple[DeclaredStep, list[StepRead]]] = field(
        default_factory=dict, compare=False
    )
    """Each is kept with the step as it was declared, by which an editor knows that it holds."""
    cache: CheckCache = field(default_factory=CheckCache, compare=False)

    def once(
        self, step: DeclaredStep, work_out: Callable[[Self, DeclaredStep], _Result]
    ) -> _Result:
        """What rests only on the step and its ancestors, and so outlasts an edit elsewhere."""
        return self.cache.get(step.name, work_out, lambda: work_out(self, step))

    @cached_property
    def to_check(self) -> list[DeclaredStep]:
        return [step for name, step in self.steps.items() if name not in self.cache.untouched]

    def site_of(self, name: str) -> Site | None:
        return Site(self.file, self.steps[name].path) if self.file and name in self.steps else None

    def pinned(self, label: str) -> PinnedTool | None:
        """What `realm.lock`, or under `--probe` its server, says of a `server:tool`."""
        return self.pins.tools.get(label)

    @cached_property
    def outputs_block(self) -> DeclaredStep:
        """The workflow's `outputs`, as a last step that sees all others."""
        block = _bare_step().model_copy(update={"output_map": self.fields.outputs})
        return DeclaredStep(block, (), frozenset(), "", role="outputs")

    def entries_around(self, step: DeclaredStep) -> Iterator[DeclaredStep]:
        """The entry of each group that it is in, innermost first."""
        group = step.group
        while group is not None:
            yield (entry := self.steps[join_of(group, 0)])
            group = entry.parent

    def repeat_around(self, step: DeclaredStep) -> str | None:
        """The group whose round before is `previous`."""
        groups = (entry.shown_name or "" for entry in self.entries_around(step))
        return next((group for group in groups if self.steps[group].repeat), None)

    def element_names(self, step: DeclaredStep, *, own: bool = True) -> dict[str, DeclaredStep]:
        """For `item`, `index` and each `as`: the step or entry whose `for_each` gives it."""
        names: dict[str, DeclaredStep] = {}
        step = self.steps[step.undoes] if step.undoes else step
        if step.group is None and step.fields.for_each is None and not step.damaged:
            return names
        for each in reversed([*([step] if own else []), *self.entries_around(step)]):
            if each.fields.for_each is not None or "for_each" in each.damaged:
                names |= dict.fromkeys(("item", "index", each.fields.item_name or "item"), each)
        return names

    def elements_at(self, step: DeclaredStep, keys: KeyPath) -> dict[str, DeclaredStep]:
        """Those of its `element_names` that the text at these keys sees."""
        return self.element_names(step, own=keys[0] in _OF_AN_ELEMENT)

    def long_form(self, path: Sequence[str], step: DeclaredStep, keys: KeyPath) -> tuple[str, ...]:
        return (*self.left_out_of(path, step, keys), *path)

    def left_out_of(
        self, path: Sequence[str], step: DeclaredStep, keys: KeyPath
    ) -> tuple[str, ...]:
        """What the long spelling has before a path: `run` before `params.x`, and so on."""
        root = path[0]
        is_previous = root == "previous" and self.repeat_around(step)
        is_long = root in ("run", "context") or tuple(path[:2]) == ("workflow", "context")
        if is_long or is_previous or root in self.elements_at(step, keys):
            return ()
        if root == "$settlement" or self.step_named(root, step) in self.steps:
            return ("context", "resources")
        return ("run",) if root in _OF_THE_RUN else ()

    def step_named(self, name: str, reader: DeclaredStep) -> str:
        """The step that `reader` means. Outside a group, its steps have no name of their own."""
        if "." in name and self.origin == "human":
            return ""
        for entry in self.entries_around(reader) if reader.group is not None else ():
            within = self.steps.get(member_of(entry.shown_name or "", name))
            if within and within.role in ("step", "end"):
                return within.name
        return name

    def let_named(self, name: str, reader: DeclaredStep) -> DeclaredStep | None:
        """The step that works out this name of a `let`, if `reader` sees one."""
        groups = (entry.shown_name or "" for entry in self.entries_around(reader))
        found = (self.steps.get(member_of(group, LET + name)) for group in groups)
        return next((each for each in found if each and each.name != reader.name), None)

    def address(self, segments: tuple[str, ...], reader: DeclaredStep) -> tuple[str, ...]:
        """A condition's path, in a form that means the same to every step."""
        if giver := self.element_names(reader).get(segments[0]):
            return (
                f"${'index' if segments[0] == 'index' else 'item'} of {giver.name}",
                *segments[1:],
            )
        if reader.group is None or segments[0] == "run":
            return segments
        at = int(segments[0] == "$settlement" and len(segments) > 1)
        repeat = self.repeat_around(reader) if segments[at] == "previous" else None
        name = member_of(repeat, "previous") if repeat else self.step_named(segments[at], reader)
        return (*segments[:at], name, *segments[at + 1 :])

    def nearest_step(self, name: str, reader: DeclaredStep) -> str | None:
        """What `reader` may have meant, as it would write it. It may be `group.step`."""
        siblings = self.steps[reader.group].fields.depends_on[1:] if reader.group else []
        plain = [own_name(other).removeprefix(LET) for other in siblings if other != reader.name]
        if guess := self.speller.nearest(name, plain) or self._members.get(name):
            return guess
        found = self.speller.nearest(name, self.steps, besides=reader.name)
        return found and self.steps[found].shown_name

    @cached_property
    def _members(self) -> dict[str, str]:
        """The steps of all groups, by their plain names."""
        members = (s for s in self.steps.values() if s.parent and s.role in ("step", "end"))
        return {own_name(step.name): step.name for step in members}

    def surely_lacks(self, step: str) -> bool:
        return self.all_steps_known and step not in self.steps and step not in self.lost_steps

    @cached_property
    def dag(self) -> Dag:
        """Over the dependencies that exist and are not yet refused. It may have cycles."""
        return self.cache.dag or Dag(
            {
                name: [
                    other
                    for other in step.fields.depends_on
                    if other in self.steps and step.may_wait_for(self.steps[other])
                ]
                if "depends_on" not in step.damaged
                else []
                for name, step in self.steps.items()
            }
        )

    @cached_property
    def order(self) -> tuple[str, ...] | None:
        """Each step after its dependencies, or None if there is a cycle."""
        return None if self.dag.has_cycle else self.dag.order

    @cached_property
    def with_known_ancestors(self) -> frozenset[str]:
        """The steps that have no faulty `depends_on` anywhere above them."""
        known: set[str] = set()
        for name in self.order or ():
            step = self.steps[name]
            written = step.fields.depends_on
            is_whole = set(written) == set(self.dag.dependencies[name])
            if "depends_on" not in step.damaged and is_whole and known.issuperset(written):
                known.add(name)
        return frozenset(known)

    def counted(self, name: str) -> Sequence[str]:
        """The dependencies that a step's trigger rule counts."""
        awaited, optional = self.dag.dependencies[name], self.steps[name].optional
        return [other for other in awaited if other not in optional] if optional else awaited

    def may_be_ancestor(self, name: str, of: str) -> bool:
        """True also while a faulty `depends_on` leaves it in doubt."""
        if of not in self.with_known_ancestors:
            return name in self.steps
        return self.dag.is_ancestor(name, of=of)

    @cached_property
    def conditions(self) -> Mapping[str, list[Condition]]:
        """Each step's conditions that parse."""
        return {
            name: self.once(step, Workflow._sound_conditions) for name, step in self.steps.items()
        }

    def _sound_conditions(self, step: DeclaredStep) -> list[Condition]:
        trees = self.parsed_conditions(step).items()
        return [Condition(keys, tree) for keys, tree in trees if isinstance(tree, Expression)]

    def parsed_conditions(self, step: DeclaredStep) -> Mapping[KeyPath, Expression | SyntaxFault]:
        return self.once(step, Workflow._parse_conditions)

    def _parse_conditions(self, step: DeclaredStep) -> dict[KeyPath, Expression | SyntaxFault]:
        return {keys: self._condition(step, keys, text) for keys, text in step.condition_texts()}

    def rule_conditions(self, step: DeclaredStep) -> dict[KeyPath, Expression | SyntaxFault]:
        """Each `allow` and `ask` of its tools."""
        texts: dict[KeyPath, Json] = {}
        for n, rule in step.tool_rules.items():
            texts |= {("tools", n, "allow"): rule.allow, ("tools", n, "ask"): rule.ask}
            if isinstance(rule.allow, list):
                texts |= {("tools", n, "allow", at): text for at, text in enumerate(rule.allow)}
        return {
            keys: self._condition(step, keys, text)
            for keys, text in texts.items()
            if isinstance(text, str)
        }

    def reads_of(self, step: DeclaredStep) -> list[StepRead]:
        """Each place at which a step names a step, in its templates, maps and conditions."""
        if (known := self.known_reads.get(step.name)) is None:
            known = self.known_reads[step.name] = step, list(self._find_reads(step))
        return known[1]

    def _find_reads(self, step: DeclaredStep) -> Iterator[StepRead]:
        found = list(step.template_uses)
        trees = {**self.parsed_conditions(step), **self.rule_conditions(step)}
        for keys, tree in trees.items():
            if isinstance(tree, Expression):
                found += ((keys, use) for use in uses(Template("", (tree,))))
        for keys, use in found:
            if keys[0] == "tools" and keys[2] != "bind" and use.path.segments[0] == "args":
                continue
            has_fallback = use.need is Need.HAS_FALLBACK or "$first" in keys
            if let := step.group and self.let_named(use.path.segments[0], step):
                yield StepRead(let.name, has_fallback, keys, use.path)
            match self.long_form(use.path.segments, step, keys):
                case ["context", "resources", "$settlement", name, *_] | [
                    "context",
                    "resources",
                    name,
                    *_,
                ]:
                    yield StepRead(self.step_named(name, step), has_fallback, keys, use.path)

    def names_data(self, path: Path, step: DeclaredStep, has_args: bool = False) -> bool:
        root = path.segments[0]
        own = {*self.element_names(step), *(["args"] if has_args else [])} - {"index"}
        is_previous = root == "previous" and self.repeat_around(step)
        is_known = root in own or is_previous or path.segments[:2] in _LONG_FORMS
        return bool(
            is_known
            or self.let_named(root, step)
            or self.left_out_of(path.segments, step, ("when",))
        )

    def _condition(self, step: DeclaredStep, keys: KeyPath, text: str) -> Expression | SyntaxFault:
        """Its paths are spelt as a plan's conditions are: `STEP.field` and `run.params.x`."""

        def respelt(node: Expression) -> Expression:
            if not isinstance(node, Path):
                return node
            segments, spans = node.segments, node.spans
            if self.left_out_of(segments, step, keys) == ("run",):
                return replace(node, segments=("run", *segments), spans=(spans[0], *spans))
            is_long = segments[:2] == ("context", "resources") and segments[2:]
            if is_long and self.left_out_of(segments[2:], step, keys)[1:]:
                return replace(node, segments=segments[2:], spans=spans[2:])
            return node

        names_data = partial(self.names_data, step=step, has_args=keys[0] == "tools")
        tree = tree_or_fault(partial(parse_condition, names_data=names_data), text)
        may_differ = "context." in text or any(
            text.count(name) > text.count(f"run.{name}") for name in _OF_THE_RUN
        )
        return rewritten(tree, respelt) if may_differ and isinstance(tree, Expression) else tree
