"""Whether a data path leads to something that the step can see."""

from collections.abc import Iterator
from dataclasses import dataclass

from realm_compiler.schemas import schema_faults
from realm_compiler.workflow import DeclaredStep, Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.expressions import Path
from realm_grammar.spelling import nearest
from realm_grammar.values import Json

_ROOTS = {"run": "params", "context": "resources"}
_ROOTS_HINT = "A path starts with 'run.params' or 'context.resources'."


@dataclass(frozen=True)
class Reference:
    """A path that `step` reads in its `key`."""

    workflow: Workflow
    step: DeclaredStep
    key: str
    path: Path

    def faults(self) -> Iterator[Diagnostic]:
        match self.path.segments:
            case ("run", "params", _, *_):
                schema = self.workflow.fields.params_schema
                yield from self._member(2, schema, Code.UNKNOWN_PARAM, "'params_schema'")
            case ("context", "resources", "$settlement", *_):
                yield self._not_yet(2, "'$settlement'")
            case ("context", "resources", name, *_):
                yield from self._output(name)
            case ("run" | "context",) | ("run", "params") | ("context", "resources"):
                pass
            case ("workflow", "context", *_):
                if "workflow_context" not in self.workflow.damaged:
                    yield self._not_yet(0, "'workflow.context'")
            case ("item" | "index", *_) if "for_each" in self.step.damaged:
                pass
            case _:
                yield self._unknown_root()

    def _unknown_root(self) -> Diagnostic:
        root, *rest = self.path.segments
        if root in _ROOTS and rest[0] not in self.workflow.steps:
            index, guess = 1, nearest(rest[0], [_ROOTS[root]])
        elif root == "context":
            index, guess = 1, f"resources.{rest[0]}"
        elif root in self.workflow.steps:
            index, guess = 0, f"context.resources.{root}"
        elif root in ("params", "resources"):
            index, guess = 0, "run.params" if root == "params" else "context.resources"
        else:
            index, guess = 0, nearest(root, _ROOTS)
        name = ".".join(self.path.segments[: index + 1])
        return self._fault(Code.UNKNOWN_ROOT, index, f"'{name}' does not exist", _ROOTS_HINT, guess)

    def _output(self, name: str) -> Iterator[Diagnostic]:
        workflow, reader = self.workflow, self.step.name
        if workflow.surely_lacks(name):
            guess = workflow.speller.nearest(name, workflow.steps, besides=reader)
            hint = "Name a step that this one depends on."
            yield self._fault(Code.UNKNOWN_STEP, 2, f"there is no step '{name}'", hint, guess)
        elif source := workflow.steps.get(name):
            known = reader in workflow.with_known_ancestors
            if known and not workflow.dag.is_ancestor(name, of=reader):
                yield self._not_ancestor(name)
            elif source.fields.execution == "agent" and not source.damaged:
                owner = f"the input_schema of step '{name}'"
                yield from self._member(3, source.fields.input_schema, Code.UNKNOWN_FIELD, owner)

    def _not_ancestor(self, name: str) -> Diagnostic:
        reason = f"step '{name}' is not an ancestor, so it need not have run yet"
        hint = f"Add '{name}' to this step's 'depends_on'."
        if name == self.step.name or self.workflow.dag.is_ancestor(self.step.name, of=name):
            reason = f"step '{name}' is not an ancestor: it has no output until this prompt is sent"
            hint = "Read the output of an earlier step."
        return self._fault(Code.STEP_NOT_ANCESTOR, 2, reason, hint)

    def _member(self, index: int, schema: Json, code: Code, owner: str) -> Iterator[Diagnostic]:
        members = _closed_members(schema)
        if members is None or index >= len(self.path.segments):
            return
        name = self.path.segments[index]
        if name not in members and all(fault.severity == "warn" for fault in schema_faults(schema)):
            hint = f"Add '{name}' to the schema's 'properties', or read one that is there."
            guess = self.workflow.speller.nearest(name, members)
            yield self._fault(code, index, f"{owner} does not allow '{name}'", hint, guess)

    def _not_yet(self, index: int, what: str) -> Diagnostic:
        reason = f"{what} is not supported yet"
        return self._fault(Code.NOT_SUPPORTED_YET, index, reason, "Remove this expression.")

    def _fault(
        self, code: Code, index: int, reason: str, hint: str, guess: str | None = None
    ) -> Diagnostic:
        place = self.step.place(self.key, offsets=self.path.spans[index])
        message = f"'{self.key}' reads '{'.'.join(self.path.segments)}', but {reason}"
        return self.step.fault(code, place, message, hint, guess)


def _closed_members(schema: Json) -> dict[str, Json] | None:
    """The only properties that a schema allows, or None if it may allow others."""
    if not isinstance(schema, dict) or schema.get("additionalProperties") is not False:
        return None
    if "patternProperties" in schema or "$ref" in schema:
        return None
    members = schema.get("properties", {})
    return members if isinstance(members, dict) else None
