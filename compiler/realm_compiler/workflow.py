"""A workflow as a front end read it: what the checks inspect and lowering turns into a plan.

A faulty key is left out and remembered as damaged. Checks say nothing that rests on a damaged key,
so one mistake gives one report.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from graphlib import CycleError
from typing import Generic, Literal, TypeVar

from realm_compiler.dag import Dag
from realm_compiler.lock import PinnedTool, Pins
from realm_compiler.names import member_of, own_name, unnumbered
from realm_compiler.schemas import SchemaFault, schema_faults
from realm_grammar.codes import Code
from realm_grammar.conditions import parse_condition
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, Severity
from realm_grammar.documents.steps import RepeatDocument, StepDocument
from realm_grammar.documents.trigger import TriggerDocument
from realm_grammar.documents.workflow import ServerDocument, ServiceDocument, WorkflowDocument
from realm_grammar.expressions import Expression, Path, SyntaxFault, lookup
from realm_grammar.input_maps import Leaf, TemplateLeaf, leaves
from realm_grammar.models import Model
from realm_grammar.spelling import Speller, suggest
from realm_grammar.templates import Template, parse_template
from realm_grammar.values import Json, JsonObject

_Tree = TypeVar("_Tree")
CONDITION_KEYS = ("when", "preconditions", "abort_unless", "where")


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class DeclaredStep(Part[StepDocument]):
    name: str
    ignored: frozenset[str] = frozenset()
    """Keys that were left out, because this kind of step does not use them."""
    template_params: tuple[str, ...] = ()
    as_written: Callable[[KeyPath, tuple[int, int]], tuple[int, int]] | None = None
    """For a step made from a template: maps offsets back to the text that the author wrote."""
    role: Literal["step", "entry", "end", "outputs"] = "step"
    """The entry and the end of a `repeat` group, and the `outputs` block, are checked as steps."""
    group: str | None = None
    """The group whose steps it names plainly."""
    repeat: RepeatDocument | None = None

    @property
    def shown_name(self) -> str | None:
        is_entry = self.role == "entry"
        return None if self.role == "outputs" else unnumbered(self.name) if is_entry else self.name

    @cached_property
    def map_leaves(self) -> list[Leaf]:
        key = "outputs" if self.role == "outputs" else "input_map"
        found = leaves(self.fields.input_map) if self.fields.input_map else ()
        return [replace(leaf, keys=(key, *leaf.keys)) for leaf in found]

    def place(
        self, *keys: str | int, on_key: bool = False, offsets: tuple[int, int] | None = None
    ) -> Place:
        if offsets and self.as_written:
            offsets = self.as_written(keys, offsets)
        return super().place(*keys, on_key=on_key, offsets=offsets)

    def may_wait_for(self, other: "DeclaredStep") -> bool:
        """False across the edge of a `repeat` group."""
        if other.role == "entry":
            return self.group == other.shown_name
        return self.group == (None if other.role == "end" else other.group)

    @property
    def acts(self) -> bool:
        return bool(self.fields.handler or self.fields.uses_service or self.fields.tool)

    @property
    def tool_labels(self) -> list[str]:
        return self.fields.tools if self.fields.tool is None else [self.fields.tool]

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
        return {k: _parsed(parse_template, text) for k, text in texts.items() if text is not None}

    def condition_texts(self) -> Iterator[tuple[KeyPath, str]]:
        blocks: list[tuple[KeyPath, Json]] = [
            ((k,), getattr(self.fields, k)) for k in CONDITION_KEYS
        ]
        for keys, written in [(("repeat", "until"), self.repeat.until)] if self.repeat else blocks:
            if isinstance(written, str):
                yield keys, written
            elif written:
                yield from (((*keys, index), text) for index, text in enumerate(written))


def _parsed(parse: Callable[[str], _Tree], text: str) -> _Tree | SyntaxFault:
    try:
        return parse(text)
    except SyntaxFault as fault:
        return fault


@dataclass(frozen=True)
class Condition:
    keys: KeyPath
    tree: Expression


@dataclass(frozen=True)
class Workflow(Part[WorkflowDocument]):
    steps: Mapping[str, DeclaredStep]
    servers: tuple[Part[ServerDocument], ...]
    annotations: JsonObject
    services: Mapping[str, Part[ServiceDocument]] = field(default_factory=dict)
    trigger: Part[TriggerDocument] | None = None
    profiles: Mapping[str, str] = field(default_factory=dict)
    context: Mapping[str, str] = field(default_factory=dict)
    template_uses: Mapping[str, list[str]] = field(default_factory=dict)
    """The steps that each `use_template` entry made."""
    lost_steps: frozenset[str] = frozenset()
    """Names of steps that were written at the wrong level."""
    all_steps_known: bool = True
    """False if an entry that could not be read may stand for steps of other names."""
    origin: Literal["human", "agent"] = "human"
    speller: Speller = field(default_factory=Speller, compare=False)
    pins: Pins = field(default_factory=Pins)

    def pinned(self, label: str) -> PinnedTool | None:
        """What `realm.lock`, or under `--probe` its server, says of a `server:tool`."""
        return self.pins.tools.get(label)

    @property
    def readers(self) -> list[DeclaredStep]:
        """The steps, and the `outputs` block as a last step that sees them all."""
        block = StepDocument.model_construct(execution="auto", input_map=self.fields.outputs)
        return [*self.steps.values(), DeclaredStep(block, (), frozenset(), "", role="outputs")]

    def step_named(self, name: str, reader: DeclaredStep) -> str:
        """The step that `reader` means. Outside a group, its steps have no name of their own."""
        within = self.steps.get(member_of(reader.group, name)) if reader.group else None
        if within and within.role == "step":
            return within.name
        return "" if own_name(name) != name and self.origin == "human" else name

    def address(self, segments: tuple[str, ...], reader: DeclaredStep) -> tuple[str, ...]:
        """A condition's path, in a form that means the same to every step."""
        if reader.fields.for_each and segments[0] in ("item", "index"):
            return (f"${segments[0]} of {reader.name}", *segments[1:])
        if reader.group is None or segments[0] == "run":
            return segments
        at = int(segments[0] == "$settlement" and len(segments) > 1)
        name = (
            member_of(reader.group, "previous")
            if segments[at] == "previous"
            else self.step_named(segments[at], reader)
        )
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
        members = (step for step in self.steps.values() if step.group and step.role == "step")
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
            name: [Condition(k, tree) for k, tree in trees.items() if isinstance(tree, Expression)]
            for name, trees in self.parsed_conditions.items()
        }

    @cached_property
    def parsed_conditions(self) -> Mapping[str, Mapping[KeyPath, Expression | SyntaxFault]]:
        def parsed(step: DeclaredStep) -> dict[KeyPath, Expression | SyntaxFault]:
            parse = partial(parse_condition, names_data=partial(self.names_data, reader=step.name))
            return {keys: _parsed(parse, text) for keys, text in step.condition_texts()}

        return {name: parsed(step) for name, step in self.steps.items()}

    def names_data(self, path: Path, reader: str) -> bool:
        root, step = path.segments[0], self.steps[reader]
        own = {
            "$settlement",
            *["previous"] * bool(step.group),
            *["item"] * bool(step.fields.for_each),
        }
        if root in own or path.segments[:2] == ("run", "params"):
            return True
        return self.may_be_ancestor(self.step_named(root, step), of=reader)
