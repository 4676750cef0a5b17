"""The maps of a workflow file as they were read, each with its place: above all, a step.

A faulty key is left out and remembered as damaged. Checks say nothing that rests on a damaged key,
so one mistake gives one report.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Literal, TypeVar

from realm_compiler.program.names import unnumbered
from realm_compiler.program.plan import Used
from realm_compiler.schemas import SchemaFault, schema_faults
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, Severity
from realm_grammar.documents.steps import (
    CALL_KEYS,
    CheckDocument,
    GateDocument,
    RepeatDocument,
    StepDocument,
    ToolRuleDocument,
)
from realm_grammar.expressions import SyntaxFault, lookup
from realm_grammar.input_maps import Formula, Leaf, MapFault, leaves, parse_map
from realm_grammar.models import Model
from realm_grammar.spelling import suggest
from realm_grammar.templates import Template, parse_template
from realm_grammar.values import Json

_Tree = TypeVar("_Tree")
_WITH_MAPS = ("input_map", "output_map", "tools", "attachments", "for_each")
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
    is_question_bare: bool = False
    """Its gate was written as text alone, with no 'message'."""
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
    def output_schema_keys(self) -> tuple[str, ...]:
        """An agent's answer is its output, so its `input_schema` describes that too."""
        is_agent = self.fields.execution == "agent"
        return ("output_schema", "input_schema") if is_agent else ("output_schema",)

    @property
    def output_key(self) -> str:
        """Name the key under which its `output_map` was written."""
        return {"step": "output_map", "with": "with"}.get(self.role, "outputs")

    @cached_property
    def written_maps(self) -> dict[KeyPath, Json]:
        """Each map of the step, and each value that is written as a map's values are."""
        if self.fields.model_fields_set.isdisjoint(_WITH_MAPS):
            return {}
        found: dict[KeyPath, Json] = {
            ("input_map",): self.fields.input_map,
            (self.output_key,): self.fields.output_map,
            ("for_each",): self.fields.for_each,
        }
        found |= {("tools", n, "bind"): rule.bind for n, rule in self.tool_rules.items()}
        return found | {("attachments", n): v for n, v in enumerate(self.fields.attachments or ())}

    @cached_property
    def map_leaves(self) -> list[Leaf]:
        found: list[Leaf] = []
        for keys, written in self.written_maps.items():
            # Only a map's values may be `$` forms, and its depth counts from its own top.
            start = keys if keys[0] in ("attachments", "for_each") else ()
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
        texts |= self.command_texts
        found = {k: tree_or_fault(parse_template, t) for k, t in texts.items() if t is not None}
        for leaf in self.map_leaves:
            try:
                if not isinstance(leaf, MapFault):
                    found[leaf.keys] = leaf.template
            except SyntaxFault as fault:
                found[leaf.keys] = fault
        return found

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


def tree_or_fault(parse: Callable[[str], _Tree], text: str) -> _Tree | SyntaxFault:
    try:
        return parse(text)
    except SyntaxFault as fault:
        return fault
