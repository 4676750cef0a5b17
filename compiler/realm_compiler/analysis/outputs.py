"""The type of a run's params and of each step's output."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial

from realm_compiler.analysis.certainty import Certainty
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.data_steps import fields_given, with_event
from realm_compiler.program.names import WITH, beside_column, is_let, member_of, own_name
from realm_compiler.schemas import schema_faults
from realm_compiler.schemas.defaults import as_filled
from realm_compiler.schemas.types import ANY, Member, Part, Presence, Type
from realm_grammar.documents.steps import CALL_KEYS
from realm_grammar.values import JsonObject

_AN_OBJECT: Part = (True, {"type": "object"})
_NOTHING = Type.of({"type": "object", "additionalProperties": False})
_DECIDING_KEYS = {
    "execution",
    *CALL_KEYS,
    "wait_for",
    "input_schema",
    "output_schema",
    "columns",
}

_ERROR = Member(Type.record({"code": "string", "message": "string"}), "unknown")
SETTLEMENT = replace(
    Type.record(
        {
            "failed": "boolean",
            "settled_by_default": "boolean",
            "validation_rejections": {"type": "integer", "minimum": 0},
        }
    ),
    added={"error": _ERROR},
)
ENDING = {
    "phase": Type.of({"type": "string"}),
    "error": Type.record({"code": "string", "message": "string", "step": "string"}),
}
"""A finalizer reads these under `run`."""
_NOTE = Member(Type.of({"type": "string"}), "optional")
_ERROR_OF_A_ROW = Member(Type.of({"type": ["string", "null"]}), "sure")
_ROUNDS = {
    "rounds": Member(Type.of({"type": "integer", "minimum": 1}), "sure"),
    "converged": Member(Type.of({"type": "boolean"}), "sure"),
}
_PRINTED: JsonObject = {
    "exit_code": {"type": "integer"},
    "stdout": {"type": "string"},
    "stderr": {"type": "string"},
}
_DATA: dict[str, JsonObject] = {
    "json": {"data": {}},
    "lines": {"data": {"type": "array", "items": {"type": "string"}}},
}
_FAILURE = Type.record({"index": "integer", "error": "string"})


def record_of(members: Mapping[str, Type]) -> Type:
    return replace(_NOTHING, added={name: Member(each, "sure") for name, each in members.items()})


def fields_of_action(step: DeclaredStep) -> JsonObject:
    """The schema of each field that a command, a file or a request always gives."""
    fields = step.fields
    if fields.command:
        return _PRINTED | _DATA.get(getattr(fields.command, "parse", ""), {})
    for key, written in step.data_settings.items():
        return fields_given(key, written, as_filled(step.sound_schema("columns")), fields.format)
    return {}


def _row(step: DeclaredStep, item: Type, result: Type) -> Type:
    """An item with the fields of its result, or else with its error."""
    if not result.names and result.asked is None:
        return ANY
    base = item if "object" in item.kinds else record_of({"item": item})
    given = {name: found for name in result.names if (found := result.member(name))}
    if is_text := step.fields.execution == "agent" and result.asked is not None:
        given["text"] = Member(Type.of({"type": "string"}), "sure")
    if step.fields.on_item_failure == "continue":
        given = {name: replace(found, presence="optional") for name, found in given.items()}
        given["error"] = _ERROR_OF_A_ROW
    unchosen = set(given) if is_text or fields_of_action(step) else {"error"}
    taken = unchosen.intersection(base.names)
    named = {
        beside_column(step.shown_name or "", n) if n in taken else n: it for n, it in given.items()
    }
    return replace(base, added={**base.added, **named})


def _gathered(
    step: DeclaredStep, element: Type, item: Type, *, has_gate: bool, asked: set[str]
) -> Type:
    if step.fields.for_each is None and "for_each" not in step.damaged:
        return element
    rows = Type.list_of(_row(step, item, element))
    if step.fields.on_item_failure == "continue" or has_gate:
        element = replace(element, options=(*element.options, *Type.of({"type": "null"}).options))
    refused = {"refused": Type.list_of(Type.of({"type": "integer"}))} if has_gate else {}
    lists = {"results": Type.list_of(element), "rows": rows, "failures": Type.list_of(_FAILURE)}
    return record_of(lists | refused).watched(asked)


class Outputs:
    def __init__(self, workflow: Workflow, certainty: Certainty) -> None:
        self._workflow, self._certainty = workflow, certainty
        self._types: dict[str, Type] = {}
        self._any_object = Type.of_all([_AN_OBJECT])
        self.asked: defaultdict[str, set[str]] = defaultdict(set)
        """The fields that are read of an answer with no schema, or of a row with no `columns`."""
        self.extras: defaultdict[str, set[str]] = defaultdict(set)
        """Whether `rows` or `history` is read of a step, by however winding a way."""
        self._made: dict[str, Type] = {}
        """What a step's `output_map` makes, or else what each element of its list is."""
        self.is_last_run_read = False

    def fill(
        self,
        made_by: Callable[[DeclaredStep], Type | None],
        list_of: Callable[[DeclaredStep], Type],
    ) -> None:
        """In order, so that a step which passes an output on finds it without recursion."""
        with_gates: set[str | None] = set()
        for name in self._workflow.order or ():
            step = self._workflow.steps[name]
            used = step.used.workflow.step_list if step.used else ()
            if step.is_gated or name in with_gates or any(each.gate for each in used):
                with_gates |= {name, step.parent}
            gathered = partial(_gathered, asked=self.extras[name], has_gate=name in with_gates)
            if made := made_by(step):
                self._made[name] = made
            if step.role == "end":
                entry = self._workflow.steps[step.fields.depends_on[0]]
                self._types[name] = gathered(entry, self._of_group(step), list_of(entry).element)
            elif step.role == "entry":
                self._types[name] = self.before_gate(step)
            else:
                output = self.of_element(step)
                item = list_of(step).element if step.fields.for_each else ANY
                self._types[name] = gathered(step, output, item)

    @cached_property
    def params(self) -> Type:
        schema = as_filled(self._workflow.sound_schema("params_schema"))
        return Type.of_all([_AN_OBJECT, (schema, schema)])

    @property
    def last_run(self) -> Type:
        """Its `outputs` have the names of this workflow's, whose types may rest on it in turn."""
        self.is_last_run_read = True
        outputs = record_of(dict.fromkeys(self._workflow.fields.outputs or (), ANY))
        text = Type.of({"type": "string"})
        return record_of({"outputs": outputs, "id": text, "started_at": text})

    def of(self, name: str) -> Type:
        return self._types.get(name, ANY)

    def of_element(self, step: DeclaredStep) -> Type:
        """Give the output of a step, or of one element if it has a `for_each`."""
        return self._with_gate(step, self.before_gate(step))

    def member_for(self, name: str, presence: Presence) -> Member:
        """A step's output, where it is given under the step's name."""
        return Member(self.of(name), presence, self._workflow.site_of(name))

    def before_gate(self, step: DeclaredStep) -> Type:
        fields = step.fields
        if step.damaged & _DECIDING_KEYS or fields.execution not in ("agent", "auto"):
            return ANY
        if fields.wait_for:
            whole = with_event(as_filled(step.sound_schema("output_schema")))
            return Type.of_all([_AN_OBJECT, (whole, whole)])
        keys = step.output_schema_keys
        schemas = [
            as_filled(schema) if key == "output_schema" else schema
            for key in keys
            if (schema := step.sound_schema(key)) is not None
        ]
        if not schemas and (tool := self._workflow.pinned(fields.tool or "")):
            schemas = [tool.output_schema] if tool.output_schema else []
        if given := fields_of_action(step):
            schemas.append(
                {"properties": given, "required": [*given], "additionalProperties": False}
            )
        if schemas:
            found = Type.of_all([_AN_OBJECT, *((schema, schema) for schema in schemas)])
            return self._with_rows_watched(step, found) if fields.read else found
        if fields.execution == "agent":
            return self._any_object.watched(self.asked[step.name])
        if step.acts:
            return self._any_object
        if fields.output_map is not None:
            return self._made.get(step.name, ANY)
        if fields.for_each is not None or not step.damaged.isdisjoint(
            ("depends_on", "for_each", "output_map")
        ):
            element = self._made.get(step.name, ANY)
            return element if element.kinds == {"object"} else ANY
        match [name for name in set(fields.depends_on) if not is_let(name)]:
            case []:
                return self.params
            case [only]:
                return self.of(only)
        return _NOTHING

    def _with_rows_watched(self, step: DeclaredStep, output: Type) -> Type:
        data = output.member("data")
        if step.fields.columns is not None or not data or data.type.kinds != {"array"}:
            return output
        row = data.type.element.watched(self.asked[step.name])
        return replace(output, added={"data": replace(data, type=Type.list_of(row))})

    def by_name(self, end: DeclaredStep) -> Type:
        """The outputs of a group's steps. In a `repeat`, that is `previous`."""
        entry, *members = (name for name in end.fields.depends_on if not is_let(name))
        if not members or "repeat" in end.damaged:
            return ANY
        sure = self._certainty.runs_whenever(entry, members)
        added = {
            own_name(name): self.member_for(name, "sure" if name in sure else "optional")
            for name in members
        }
        return replace(_NOTHING, added=added | (_ROUNDS if end.repeat else {}))

    def _of_group(self, end: DeclaredStep) -> Type:
        if end.used:
            output: Type = self._workflow.used_types[end.used.path][1]
            return output
        if (
            not end.damaged.isdisjoint(("outputs", "uses"))
            or member_of(end.name, WITH) in self._workflow.steps
        ):
            return ANY
        if (made := self._made.get(end.name)) is None:
            made = self.by_name(end)
        if not end.repeat or made is ANY:
            return made
        history = {"history": Member(Type.list_of(made), "sure")}
        asked = None if "history" in made.names else self.extras[end.name]
        return replace(made, added={**history, **made.added, **_ROUNDS}, asked=asked)

    @staticmethod
    def _with_gate(step: DeclaredStep, output: Type) -> Type:
        if not step.gate:
            return output if step.damaged.isdisjoint(("trust", "gate", "confirm")) else ANY
        schema = {"type": "string"} | ({"enum": step.choices} if step.choices else {})
        choice = Member(replace(Type.of(schema), choice_of=step.name), "sure")
        added = {**output.added, "choice": choice, "note": _NOTE}
        if forms := step.gate.data_schemas:
            types = [
                ANY if schema_faults(form) else Type.of(as_filled(form)) for form in forms.values()
            ]
            presence: Presence = "sure" if forms.keys() >= set(step.choices) else "varies"
            added["data"] = Member(Type.either(types), presence)
        if (
            step.gate_key == "confirm"
        ):  # The step's own result comes later, and yields only `choice`.
            added = {k: v for k, v in added.items() if k not in output.names} | dict(output.added)
            added["choice"] = choice
        return replace(output, added=added)
