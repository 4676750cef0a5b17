"""The maps of a workflow file as they were read, each with its place: above all, a step.

A faulty key is left out and remembered as damaged. Checks say nothing that rests on a damaged key,
so one mistake gives one report.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, Literal, TypeVar

from realm_compiler.program.data_steps import templated_in
from realm_compiler.program.names import UNDO, unnumbered
from realm_compiler.program.plan import Used
from realm_compiler.schemas import SchemaFault, schema_faults
from realm_compiler.schemas.short_types import written_keys
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, Severity
from realm_grammar.documents.sandbox import folder_texts
from realm_grammar.documents.steps import (
    CALL_KEYS,
    DATA_KEYS,
    GateDocument,
    ProgramDocument,
    RepeatDocument,
    StepDocument,
    ToolRuleDocument,
)
from realm_grammar.expressions import SyntaxFault, lookup
from realm_grammar.input_maps import Formula, Leaf, MapFault, leaves, parse_map, parse_templated
from realm_grammar.models import Model
from realm_grammar.spelling import suggest
from realm_grammar.templates import Template, parse_template, uses
from realm_grammar.templates.analysis import Use
from realm_grammar.values import Json
from realm_grammar.vocabulary import SAFE_METHODS

_Tree = TypeVar("_Tree")
_WITH_MAPS = ("input_map", "output_map", "tools", "attachments", "for_each", "once_by")
CONDITION_KEYS = ("when", "preconditions", "abort_unless", "where")
SHORT_KEYS = {"params_schema": "params", "output_schema": "returns"}
"""Each of these schemas may be written in short, under the other key."""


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
        short = SHORT_KEYS.get(str(keys[0]), "") if keys else ""
        if (fields := getattr(self.fields, short, None) if short else None) is not None:
            keys = (short, *written_keys(fields, keys[1:]))
        return Place(self.path + keys, on_key, offsets)

    def written_key(self, key: str) -> str:
        return str(self.place(key).path[len(self.path)])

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
    is_question_bare: bool = False
    """Its gate was written as text alone, with no 'message'."""
    is_short: bool = False
    """It leaves out `execution`."""
    is_undo: bool = False
    built_in: tuple[str, ...] = ()
    """These of its `tools` are Realm's own."""
    template_params: tuple[str, ...] = ()
    as_written: Callable[[KeyPath, tuple[int, int]], tuple[int, int]] | None = None
    """For a step made from a template: maps offsets back to the text that the author wrote."""
    role: Literal["step", "entry", "let", "with", "end", "outputs"] = "step"
    """A group's entry, end and `let`, a used workflow's `with`, and `outputs` count as steps."""
    parent: str | None = None
    """The group in which it, or the group that it opens or ends, was written."""
    repeat: RepeatDocument | None = None
    used: Used | None = None
    """Of the end and the `with` of a used workflow that compiles."""
    inferred: Mapping[str, Place] = field(default_factory=dict)
    """These end its `depends_on` because it reads them, each at the place that is given."""
    optional: tuple[str, ...] = ()
    """It waits for these of them, but its trigger rule does not count them."""

    @property
    def group(self) -> str | None:
        """The innermost group whose steps it names plainly."""
        return self.name if self.role == "end" else self.parent

    @property
    def undoes(self) -> str | None:
        return self.name.removesuffix(UNDO) if self.is_undo else None

    @property
    def outcomes(self) -> set[str]:
        written = self.fields.on_outcome or ()
        return {written} if isinstance(written, str) else set(written)

    @property
    def shown_name(self) -> str | None:
        if self.role in ("entry", "let", "with"):
            return unnumbered(self.name) if self.role == "entry" else self.parent
        return None if self.role == "outputs" else self.name

    @property
    def output_schema_keys(self) -> tuple[str, ...]:
        """An agent's answer is its output, so its `input_schema` describes that too."""
        is_agent = self.fields.execution == "agent"
        return ("output_schema", "input_schema") if is_agent else ("output_schema",)

    @property
    def output_key(self) -> str:
        """Name the key under which its `output_map` was written."""
        return {"step": "output_map", "with": "with", "let": "let"}.get(self.role, "outputs")

    @cached_property
    def written_maps(self) -> dict[KeyPath, Json]:
        """Each map of the step, and each value that is written as a map's values are."""
        if self.fields.model_fields_set.isdisjoint(_WITH_MAPS):
            return {}
        found: dict[KeyPath, Json] = {
            ("input_map",): self.fields.input_map,
            (self.output_key,): self.fields.output_map,
            ("for_each",): self.fields.for_each,
            ("once_by",): self.fields.once_by,
        }
        found |= {("tools", n, "bind"): rule.bind for n, rule in self.tool_rules.items()}
        return found | {("attachments", n): v for n, v in enumerate(self.fields.attachments or ())}

    @cached_property
    def data_settings(self) -> dict[str, Json]:
        """What it has under `read`, `list`, `write` or `http`, as JSON."""
        given = ((key, getattr(self.fields, key)) for key in DATA_KEYS)
        return {
            key: it if isinstance(it, str) else it.model_dump(by_alias=True, exclude_defaults=True)
            for key, it in given
            if it is not None
        }

    @property
    def has_unsafe_request(self) -> bool:
        """Whether its `http` has a method that does more than read."""
        return getattr(self.fields.http, "verb", "GET") not in SAFE_METHODS

    @cached_property
    def templated(self) -> dict[KeyPath, Json]:
        """The arguments among its `data_settings`, or the key of its event."""
        settings = [*self.data_settings.items()]
        if awaited := self.fields.wait_for:
            settings.append(("wait_for", awaited.model_dump()))
        return {keys: value for key, it in settings for _, keys, value in templated_in(key, it)}

    @cached_property
    def map_leaves(self) -> list[Leaf]:
        found = [
            leaf
            for keys, it in self.templated.items()
            for leaf in leaves(parse_templated(it, keys))
        ]
        for keys, written in self.written_maps.items():
            # Only a map's values may be `$` forms, and its depth counts from its own top.
            start = keys if keys[0] in ("attachments", "for_each", "once_by") else ()
            for leaf in leaves(parse_map(written, start, is_stored=False)):
                found.append(leaf if start else replace(leaf, keys=(*keys, *leaf.keys)))
        return found

    @cached_property
    def formulas(self) -> set[KeyPath]:
        """Those of its `templates` that are one expression of a map."""
        return {leaf.keys for leaf in self.map_leaves if isinstance(leaf, Formula)}

    def place(
        self, *keys: str | int, on_key: bool = False, offsets: tuple[int, int] | None = None
    ) -> Place:
        if offsets and self.as_written:
            offsets = self.as_written(keys, offsets)
        return super().place(*keys, on_key=on_key, offsets=offsets)

    def place_of_dependency(self, name: str) -> Place:
        return self.inferred.get(name) or self.place(
            "depends_on", self.fields.depends_on.index(name)
        )

    def may_wait_for(self, other: "DeclaredStep") -> bool:
        """False across the edge of a group."""
        return self.group == (other.shown_name if other.role == "entry" else other.parent)

    @property
    def acts(self) -> bool:
        return any(getattr(self.fields, key) for key in CALL_KEYS)

    @property
    def tool_labels(self) -> list[str]:
        listed = [each if isinstance(each, str) else each.tool for each in self.fields.tools]
        return listed if self.fields.tool is None else [self.fields.tool]

    @property
    def tool_rules(self) -> dict[int, ToolRuleDocument]:
        """The rules are keyed by their place in `tools`."""
        return {n: each for n, each in enumerate(self.fields.tools) if not isinstance(each, str)}

    @property
    def is_gated(self) -> bool:
        return self.gate is not None

    @property
    def gate_key(self) -> str:
        """Name the key under which its gate was written."""
        if self.fields.confirm is not None or "confirm" in self.damaged:
            return "confirm"
        return "gate" if self.fields.gate is not None or "gate" in self.damaged else "trust"

    @property
    def gate(self) -> GateDocument | None:
        is_implied = self.fields.trust in ("human_confirmed", "human_reviewed")
        return self.fields.confirm or self.fields.gate or (GateDocument() if is_implied else None)

    @property
    def refusals(self) -> list[str]:
        stated = self.gate.refusals if self.gate else []
        return [each for each in self.choices if each in (["reject"] if stated is None else stated)]

    @cached_property
    def choices(self) -> list[str]:
        """Empty if a faulty key may hold them."""
        if self.gate and self.gate.choices:
            return list(dict.fromkeys(self.gate.choices))
        if self.damaged & {self.gate_key, "input_schema"}:
            return []
        schema = None if self.fields.confirm else self.fields.input_schema
        listed = lookup(schema, ("properties", "choice", "enum"))
        offered = [c for c in listed if isinstance(c, str)] if isinstance(listed, list) else []
        return offered or ["approve", "reject"]

    @cached_property
    def templates(self) -> Mapping[KeyPath, Template | SyntaxFault]:
        fields = self.fields
        question = (self.gate_key,) if self.is_question_bare else (self.gate_key, "message")
        texts: dict[KeyPath, str | None] = {
            ("prompt",): fields.prompt,
            ("display",): fields.display,
            question: self.gate.message if self.gate else None,
        }
        texts |= self.command_texts | folder_texts(self.fields.sandbox)
        found = {k: tree_or_fault(parse_template, t) for k, t in texts.items() if t is not None}
        for leaf in self.map_leaves:
            try:
                if not isinstance(leaf, MapFault):
                    found[leaf.keys] = leaf.template
            except SyntaxFault as fault:
                found[leaf.keys] = fault
        return found

    @cached_property
    def template_uses(self) -> list[tuple[KeyPath, Use]]:
        sound = ((keys, it) for keys, it in self.templates.items() if isinstance(it, Template))
        return [(keys, use) for keys, it in sound if keys != ("display",) for use in uses(it)]

    @cached_property
    def command_texts(self) -> dict[KeyPath, str]:
        """Those of its `command` or its `check`, beginning with its argv."""
        key, written = (
            ("command", self.fields.command)
            if self.fields.command
            else ("check", self.fields.check)
        )
        if not isinstance(written, ProgramDocument):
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


def tree_or_fault(parse: Callable[[str], _Tree], text: str) -> _Tree | SyntaxFault:
    try:
        return parse(text)
    except SyntaxFault as fault:
        return fault
