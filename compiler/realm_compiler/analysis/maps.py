"""The type of what an input map makes, and with it that of every step's output."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.outputs import record_of
from realm_compiler.analysis.template_types import Typer, listed_by
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.schemas.types import ANY, Type
from realm_grammar import input_maps as maps
from realm_grammar.expressions import SyntaxFault, json_type
from realm_grammar.values import Json


def find_types(workflow: Analysed) -> None:
    workflow.outputs.fill(partial(_made_by, workflow), partial(listed_by, workflow))


def result_type(workflow: Analysed) -> Type:
    """What a workflow gives to one that uses it: its `outputs`, or else its steps' by name."""
    if made := _made_by(workflow, workflow.outputs_block):
        return made
    steps = (step for step in workflow.steps.values() if not (step.parent or step.is_undo))
    own = (step.name for step in steps if step.role != "entry")
    members = {name: workflow.outputs.member_for(name, "sure") for name in own}
    return replace(record_of({}), added=members)


def _made_by(workflow: Analysed, step: DeclaredStep) -> Type | None:
    if step.fields.output_map is not None:
        return map_type(workflow, step, step.output_key, step.fields.output_map)
    return listed_by(workflow, step).element if step.fields.for_each else None


def map_type(workflow: Analysed, step: DeclaredStep, key: str, written: Json) -> Type:
    """A value that may be absent is warned of where the map reads it."""
    return type_of_mapped(workflow, step, maps.parse_map(written, (key,), is_stored=False))


def argument_type(workflow: Analysed, step: DeclaredStep, node: maps.Mapped) -> Type:
    """For a part of an `input_map` or a `bind` whose keys begin within the map."""
    return type_of_mapped(workflow, step, replace(node, keys=("input_map",)))


def type_of_mapped(workflow: Analysed, step: DeclaredStep, node: maps.Mapped) -> Type:
    part = partial(type_of_mapped, workflow, step)
    match node:
        case maps.Formula(keys):
            with suppress(SyntaxFault):
                typer = Typer(workflow, step, keys[:1], "input_map")
                return typer.formula(node.template, lenient=True)
        case maps.Fixed(_, value):
            return Type.of({"type": json_type(value)})
        case maps.Text():
            return Type.of({"type": "string"})
        case maps.First(_, parts):
            return Type.either([part(each).without_null for each in parts])
        case maps.Items(_, parts):
            return Type.list_of(Type.either(list(map(part, parts))))
        case maps.Record(_, fields):
            return record_of({name: part(each) for name, each in fields.items()})
    return ANY
