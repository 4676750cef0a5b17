"""A workflow as a front end read it: what the checks inspect and lowering turns into a plan.

A faulty key is left out and remembered as damaged. Checks say nothing that rests on a damaged key,
so one mistake gives one report.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, replace
from functools import cached_property, partial
from graphlib import CycleError
from pathlib import Path as FilePath
from typing import Any, Generic, Literal, Self, TypeVar

from realm_compiler.dag import Dag
from realm_compiler.lock import PinnedTool, Pins
from realm_compiler.names import join_of, member_of, own_name, unnumbered
from realm_compiler.plan import Used
from realm_compiler.schemas import SchemaFault, schema_faults
from realm_grammar.codes import Code
from realm_grammar.conditions import parse_condition
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, Severity
from realm_grammar.documents.steps import (
    CheckDocument,
    RepeatDocument,
    StepDocument,
    ToolRuleDocument,
)
from realm_grammar.documents.trigger import TriggerDocument
from realm_grammar.documents.workflow import ServerDocument, ServiceDocument, WorkflowDocument
from realm_grammar.expressions import Expression, Path, SyntaxFault, lookup
from realm_grammar.input_maps import Leaf, TemplateLeaf, leaves
from realm_grammar.models import Model
from realm_grammar.records import record
from realm_grammar.source import Site
from realm_grammar.spelling import Speller, suggest
from realm_grammar.templates import Template, parse_template
from realm_grammar.values import Json, JsonObject

_Tree = TypeVar("_Tree")
CONDITION_KEYS = ("when", "preconditions", "abort_unless", "where")


@record
class Part(Generic[Model]):
    """A map of the document, and where its author wrote it."""

    fields: Model
    path: KeyPath
    damaged: frozenset[str]

    def schema_faults(self, key: str) -> list[SchemaFault]:
        if key not in self._schema_faults:
            given = key in self.fields.model_fields_set
            self._schema_faults[key] = schema_faults(getattr(self.fields, key)) if given else []
        return self._schema_faults[key]

    def has_faulty_schema(self, key: str) -> bool:
        return any(fault.severity == "error" for fault in self.schema_faults(key))

    def sound_schema(self, key: str) -> Json:
        """The schema, or None if there is none or it is faulty."""
        return None if self.has_faulty_schema(key) else getattr(self.fields, key)

    def lacks(self, key: str) -> bool:
        return getattr(self.fields, key) is None and key not in self.damaged

    @cached_property
    def _schema_faults(self) -> dict[str, list[SchemaFault]]:
        return {}

    def place(
        self, *keys: str | int, on_key: bool = False, offsets: tuple[int, int] | None = None
    ) -> Place:
        return Place(self.path + keys, on_key, offsets)

    def fault(
        self,
        code: Code,
        place: Place,
        message: str,
        hint: str,
        guess: str | None = None,
        severity: Severity = "error",
    ) -> Diagnostic:
        """A diagnostic about this part. A guess at the name meant replaces the hint."""
        step = self.shown_name if isinstance(self, DeclaredStep) else None
        keys = place.path[len(self.path) :]
        return Diagnostic(
            code,
            message[0].upper() + message[1:] if step is None else f"Step '{step}': {message}",
            suggest(guess, hint),
            severity,
            place,
            step=step,
            key=str(keys[0]) if keys else None,
            did_you_mean=guess,
        )

    def warning(self, code: Code, keys: KeyPath, message: str, hint: str) -> Diagnostic:
        return self.fault(code, self.place(*keys, on_key=True), message, hint, severity="warn")

    def missing(self, *keys: str, because: str) -> Diagnostic:
        message = f"missing required key '{'.'.join(keys)}': {because}"
        return self.fault(Code.MISSING_KEY, self.place(*keys), message, f"Add '{keys[-1]}'.")


@record
class DeclaredStep(Part[StepDocument]):
    name: str
    ignored: frozenset[str] = frozenset()
    """Keys that were left out, because this kind of step does not use them."""
    template_params: tuple[str, ...] = ()
    as_written: Callable[[KeyPath, tuple[int, int]], tuple[int, int]] | None = None
    """For a step made from a template: maps offsets back to the text that the author wrote."""
    role: Literal["step", "entry", "with", "end", "outputs"] = "step"
    """A group's entry and end, a used workflow's `with` and the `outputs` block count as steps."""
    parent: str | None = None
    """The group in which it, or the group that it opens or ends, was written."""
    repeat: RepeatDocument | None = None
    used: Used | None = None
    """Of the end and the `with` of a used workflow that compiles."""

    @property
    def group(self) -> str | None:
        """The innermost group whose steps it names plainly."""
        return self.name if self.role == "end" else self.parent

    @property
    def shown_name(self) -> str | None:
        if self.role in ("entry", "with"):
            return self.parent if self.role == "with" else unnumbered(self.name)
        return None if self.role == "outputs" else self.name

    @property
    def output_key(self) -> str:
        """Where its `output_map` was written."""
        return {"step": "output_map", "with": "with"}.get(self.role, "outputs")

    @cached_property
    def map_leaves(self) -> list[Leaf]:
        maps: dict[KeyPath, Json] = {
            ("input_map",): self.fields.input_map,
            (self.output_key,): self.fields.output_map,
        }
        maps |= {("tools", n, "bind"): rule.bind for n, rule in self.tool_rules.items()}
        attached = enumerate(self.fields.attachments or ())
        return [
            replace(leaf, keys=(*keys, *leaf.keys))
            for keys, written in maps.items()
            for leaf in leaves(written or {})
        ] + [leaf for n, written in attached for leaf in leaves(written, ("attachments", n))]

    def place(
        self, *keys: str | int, on_key: bool = False, offsets: tuple[int, int] | None = None
    ) -> Place:
        if offsets and self.as_written:
            offsets = self.as_written(keys, offsets)
        return super().place(*keys, on_key=on_key, offsets=offsets)

    def may_wait_for(self, other: "DeclaredStep") -> bool:
        """False across the edge of a group."""
        return self.group == (other.shown_name if other.role == "entry" else other.parent)

    @property
    def acts(self) -> bool:
        return bool(
            self.fields.handler
            or self.fields.uses_service
            or self.fields.tool
            or self.fields.command
        )

    @property
    def tool_labels(self) -> list[str]:
        listed = [each if isinstance(each, str) else each.tool for each in self.fields.tools]
        return listed if self.fields.tool is None else [self.fields.tool]

    @property
    def tool_rules(self) -> dict[int, ToolRuleDocument]:
        """By their place in `tools`."""
        return {n: each for n, each in enumerate(self.fields.tools) if not isinstance(each, str)}

    @property
    def is_gated(self) -> bool:
        return self.fields.trust in ("human_confirmed", "human_reviewed")

    @cached_property
    def choices(self) -> list[str]:
        """Empty if a faulty key may hold them."""
        if self.fields.gate and self.fields.gate.choices:
            return list(dict.fromkeys(self.fields.gate.choices))
        if self.damaged & {"gate", "gate.choices", "input_schema"}:
            return []
        listed = lookup(self.fields.input_schema, ("properties", "choice", "enum"))
        offered = [c for c in listed if isinstance(c, str)] if isinstance(listed, list) else []
        return offered or ["approve", "reject"]

    @cached_property
    def templates(self) -> Mapping[KeyPath, Template | SyntaxFault]:
        fields = self.fields
        texts: dict[KeyPath, str | None] = {
            ("prompt",): fields.prompt,
            ("display",): fields.display,
            ("gate", "message"): fields.gate.message if fields.gate and self.is_gated else None,
        }
        texts |= {
            leaf.keys: leaf.text for leaf in self.map_leaves if isinstance(leaf, TemplateLeaf)
        }
        texts |= self.command_texts
        return {k: _parsed(parse_template, text) for k, text in texts.items() if text is not None}

    @cached_property
    def command_texts(self) -> dict[KeyPath, str]:
        """Those of its `command` or its `check`, beginning with its argv."""
        key, written = (
            ("command", self.fields.command)
            if self.fields.command
            else ("check", self.fields.check)
        )
        if not isinstance(written, CheckDocument):
            return {(key, index): word for index, word in enumerate(written or ())}
        others = {name: getattr(written, name, None) for name in ("cwd", "stdin")}
        return {
            **{(key, "argv", index): word for index, word in enumerate(written.argv)},
            **{(key, "env", name): text for name, text in written.env.items()},
            **{(key, name): text for name, text in others.items() if text},
        }

    def condition_texts(self) -> Iterator[tuple[KeyPath, str]]:
        blocks: list[tuple[KeyPath, Json]] = [
            ((k,), getattr(self.fields, k)) for k in CONDITION_KEYS
        ]
        for keys, written in [(("repeat", "until"), self.repeat.until)] if self.repeat else blocks:
            if isinstance(written, str):
                yield keys, written
            elif written:
                yield from (((*keys, index), text) for index, text in enumerate(written))


SoundSteps = dict[str, tuple[Json, DeclaredStep]]
"""The steps that were read without a fault, each after the value that it was read from."""


def _parsed(parse: Callable[[str], _Tree], text: str) -> _Tree | SyntaxFault:
    try:
        return parse(text)
    except SyntaxFault as fault:
        return fault


@record
class Condition:
    keys: KeyPath
    tree: Expression


@record
class Workflow(Part[WorkflowDocument]):
    steps: Mapping[str, DeclaredStep]
    servers: tuple[Part[ServerDocument], ...]
    annotations: JsonObject
    services: Mapping[str, Part[ServiceDocument]] = field(default_factory=dict)
    trigger: Part[TriggerDocument] | None = None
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
    sound_steps: SoundSteps = field(default_factory=dict)
    untouched: frozenset[str] = frozenset()
    """Steps that passed their checks before an edit, which cannot have changed that."""
    results: dict[str, dict[object, Any]] = field(default_factory=dict)
    """For each step, what `once` has worked out."""

    def once(self, step: DeclaredStep, work_out: Callable[[Self, DeclaredStep], _Tree]) -> _Tree:
        """What rests only on the step and its ancestors, and so outlasts an edit elsewhere."""
        results = self.results.setdefault(step.name, {})
        if work_out not in results:
            results[work_out] = work_out(self, step)
        result: _Tree = results[work_out]
        return result

    @cached_property
    def to_check(self) -> list[DeclaredStep]:
        return [step for name, step in self.steps.items() if name not in self.untouched]

    def site_of(self, name: str) -> Site | None:
        return Site(self.file, self.steps[name].path) if self.file and name in self.steps else None

    def pinned(self, label: str) -> PinnedTool | None:
        """What `realm.lock`, or under `--probe` its server, says of a `server:tool`."""
        return self.pins.tools.get(label)

    @cached_property
    def outputs_block(self) -> DeclaredStep:
        """The workflow's `outputs`, as a last step that sees all others."""
        block = StepDocument.model_construct(execution="auto", output_map=self.fields.outputs)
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
        if step.group is None and step.fields.for_each is None and not step.damaged:
            return names
        for each in reversed([*[step] * own, *self.entries_around(step)]):
            if each.fields.for_each is not None or "for_each" in each.damaged:
                names |= dict.fromkeys(("item", "index", each.fields.item_name or "item"), each)
        return names

    def step_named(self, name: str, reader: DeclaredStep) -> str:
        """The step that `reader` means. Outside a group, its steps have no name of their own."""
        if "." in name and self.origin == "human":
            return ""
        for entry in self.entries_around(reader) if reader.group is not None else ():
            within = self.steps.get(member_of(entry.shown_name or "", name))
            if within and within.role in ("step", "end"):
                return within.name
        return name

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
        plain = [own_name(other) for other in siblings if other != reader.name]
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
        return Dag(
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
        try:
            return self.dag.order
        except CycleError:
            return None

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
        parse = partial(parse_condition, names_data=partial(self.names_data, reader=step.name))
        return {keys: _parsed(parse, text) for keys, text in step.condition_texts()}

    def rule_conditions(self, step: DeclaredStep) -> dict[KeyPath, Expression | SyntaxFault]:
        """Each `allow` and `ask` of its tools."""

        def names_data(path: Path) -> bool:
            return path.segments[0] == "args" or self.names_data(path, step.name)

        texts: dict[KeyPath, Json] = {}
        for n, rule in step.tool_rules.items():
            texts |= {("tools", n, "allow"): rule.allow, ("tools", n, "ask"): rule.ask}
            if isinstance(rule.allow, list):
                texts |= {("tools", n, "allow", at): text for at, text in enumerate(rule.allow)}
        parse = partial(parse_condition, names_data=names_data)
        return {keys: _parsed(parse, text) for keys, text in texts.items() if isinstance(text, str)}

    def names_data(self, path: Path, reader: str) -> bool:
        root, step = path.segments[0], self.steps[reader]
        own = {
            "$settlement",
            *["previous"] * bool(self.repeat_around(step)),
            *self.element_names(step),
        } - {"index"}
        if root in own or path.segments[:2] == ("run", "params"):
            return True
        return self.may_be_ancestor(self.step_named(root, step), of=reader)
