"""A workflow as a front end read it: what the checks inspect and lowering turns into a plan.

A faulty key is left out and remembered as damaged. Checks say nothing that rests on a damaged key,
so one mistake gives one report.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError
from typing import Generic, Literal

from realm_compiler.dag import Dag
from realm_compiler.schemas import SchemaFault, schema_faults
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, Severity
from realm_grammar.documents import ServerDocument, StepDocument, WorkflowDocument
from realm_grammar.expressions import SyntaxFault
from realm_grammar.models import Model
from realm_grammar.spelling import Speller, suggest
from realm_grammar.templates import Template, parse_template
from realm_grammar.values import JsonObject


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
        step = self.name if isinstance(self, DeclaredStep) else None
        keys = place.path[len(self.path) :]
        return Diagnostic(
            code,
            message if step is None else f"Step '{step}': {message}",
            suggest(guess, hint),
            severity,
            place,
            step=step,
            key=str(keys[0]) if keys else None,
            did_you_mean=guess,
        )


@dataclass(frozen=True)
class DeclaredStep(Part[StepDocument]):
    name: str

    @cached_property
    def prompt(self) -> Template | SyntaxFault | None:
        try:
            return None if self.fields.prompt is None else parse_template(self.fields.prompt)
        except SyntaxFault as fault:
            return fault


@dataclass(frozen=True)
class Workflow(Part[WorkflowDocument]):
    steps: Mapping[str, DeclaredStep]
    servers: tuple[Part[ServerDocument], ...]
    annotations: JsonObject
    lost_steps: frozenset[str] = frozenset()
    """Names of steps that were written at the wrong level."""
    all_steps_known: bool = True
    """False if an entry that could not be read may stand for steps of other names."""
    origin: Literal["human", "agent"] = "human"
    speller: Speller = field(default_factory=Speller, compare=False)

    def surely_lacks(self, step: str) -> bool:
        return self.all_steps_known and step not in self.steps and step not in self.lost_steps

    @cached_property
    def dag(self) -> Dag:
        """Over the dependencies that exist and are not yet refused. It may have cycles."""
        return Dag(
            {
                name: [other for other in step.fields.depends_on if other in self.steps]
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
            if "depends_on" not in step.damaged and known.issuperset(step.fields.depends_on):
                known.add(name)
        return frozenset(known)
