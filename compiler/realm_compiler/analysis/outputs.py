"""The type of a run's params and of each step's output."""

from dataclasses import replace
from functools import cached_property

from realm_compiler.analysis.certainty import Certainty
from realm_compiler.analysis.types import ANY, Member, Part, Type
from realm_compiler.names import own_name
from realm_compiler.schemas.defaults import as_filled
from realm_compiler.workflow import DeclaredStep, Workflow

_AN_OBJECT: Part = (True, {"type": "object"})
_NOTHING = Type.of({"type": "object", "additionalProperties": False})
_DECIDING_KEYS = {"execution", "handler", "uses_service", "tool", "input_schema", "output_schema"}

SETTLEMENT = Type.record(
    {
        "failed": "boolean",
        "settled_by_default": "boolean",
        "validation_rejections": {"type": "integer", "minimum": 0},
    }
)
_NOTE = Member(Type.of({"type": "string"}), "optional")
_ROUNDS = {
    "rounds": Member(Type.of({"type": "integer", "minimum": 1}), "sure"),
    "converged": Member(Type.of({"type": "boolean"}), "sure"),
}
_FAILURE = Type.record({"index": "integer", "error": "string"})


def _gathered(step: DeclaredStep, element: Type) -> Type:
    if step.fields.on_item_failure == "continue":
        element = Type.either([element, Type.of({"type": "null"})])
    lists = {"results": element, "failures": _FAILURE}
    return replace(
        _NOTHING, added={k: Member(Type.list_of(each), "sure") for k, each in lists.items()}
    )


class Outputs:
    def __init__(self, workflow: Workflow, certainty: Certainty) -> None:
        self._workflow, self._certainty = workflow, certainty
        self._types: dict[str, Type] = {}
        self._any_object = Type.of_all([_AN_OBJECT])
        # In order, so that a step which passes an output on finds it without recursion.
        for name in workflow.order or ():
            step = workflow.steps[name]
            if step.role == "end":
                self._types[name] = self._of_group(step)
            elif step.fields.for_each is not None or "for_each" in step.damaged:
                self._types[name] = _gathered(step, self.before_gate(step))
            else:
                self._types[name] = self._with_gate(step, self.before_gate(step))

    @cached_property
    def params(self) -> Type:
        schema = as_filled(self._workflow.sound_schema("params_schema"))
        return Type.of_all([_AN_OBJECT, (schema, schema)])

    def of(self, name: str) -> Type:
        return self._types.get(name, ANY)

    def before_gate(self, step: DeclaredStep) -> Type:
        fields = step.fields
        if step.damaged & _DECIDING_KEYS or fields.execution not in ("agent", "auto"):
            return ANY
        keys = ["output_schema", *["input_schema"] * (fields.execution == "agent")]
        schemas = [schema for key in keys if (schema := step.sound_schema(key)) is not None]
        if not schemas and (tool := self._workflow.pinned(fields.tool or "")):
            schemas = [tool.output_schema] if tool.output_schema else []
        if schemas:
            return Type.of_all([_AN_OBJECT, *((schema, schema) for schema in schemas)])
        if fields.execution == "agent" or step.acts:
            return self._any_object
        if "depends_on" in step.damaged or fields.for_each is not None:
            return ANY
        match list(set(fields.depends_on)):
            case []:
                return self.params
            case [only]:
                return self.of(only)
        return _NOTHING

    def _of_group(self, end: DeclaredStep) -> Type:
        entry, *members = end.fields.depends_on
        if not members:
            return ANY
        sure = self._certainty.runs_whenever(entry, members)
        added = {
            own_name(name): Member(self.of(name), "sure" if name in sure else "optional")
            for name in members
        }
        return replace(_NOTHING, added=added | _ROUNDS)

    @staticmethod
    def _with_gate(step: DeclaredStep, output: Type) -> Type:
        if "trust" in step.damaged or (step.fields.gate and not step.is_gated):
            return ANY
        if not step.is_gated:
            return output
        schema = {"type": "string"} | ({"enum": step.choices} if step.choices else {})
        choice = Member(replace(Type.of(schema), choice_of=step.name), "sure")
        return replace(output, added={**output.added, "choice": choice, "note": _NOTE})
