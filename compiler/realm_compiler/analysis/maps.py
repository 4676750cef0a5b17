"""The type of what an input map makes, and with it that of every step's output."""

from dataclasses import replace
from functools import partial

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.keys import path_type
from realm_compiler.analysis.outputs import record_of
from realm_compiler.analysis.references import References, Scope, listed_by
from realm_compiler.declared import DeclaredStep
from realm_compiler.schemas.types import ANY, Type
from realm_grammar.expressions import json_type
from realm_grammar.input_maps import MapFault
from realm_grammar.values import Json


def find_types(workflow: Analysed) -> None:
    workflow.outputs.fill(partial(_made_by, workflow))


def result_type(workflow: Analysed) -> Type:
    """What a workflow gives to one that uses it: its `outputs`, or else its steps' by name."""
    if made := _made_by(workflow, workflow.outputs_block):
        return made
    own = (n for n, step in workflow.steps.items() if not step.parent and step.role != "entry")
    members = {name: workflow.outputs.member_for(name, "sure") for name in own}
    return replace(record_of({}), added=members)


def _made_by(workflow: Analysed, step: DeclaredStep) -> Type | None:
    if step.fields.output_map is not None:
        is_faulty = any(isinstance(leaf, MapFault) for leaf in step.map_leaves)
        return (
            ANY if is_faulty else map_type(workflow, step, step.output_key, step.fields.output_map)
        )
    return listed_by(workflow, step)[0].element if step.fields.for_each else None


def map_type(workflow: Analysed, step: DeclaredStep, key: str, written: Json) -> Type:
    """Of a sound map. A value that may be absent is warned of where the map reads it."""
    part = partial(map_type, workflow, step, key)
    if isinstance(written, str):
        references = References(workflow, step, (key,), "input_map")
        return path_type(references, written, Scope(), may_be_absent=True)
    if "$literal" in written:
        return Type.of({"type": json_type(written["$literal"])})
    if "$template" in written:
        return Type.of({"type": "string"})
    if "$first" in written:
        return Type.either([part(each).without_null for each in written["$first"]])
    return record_of({name: part(each) for name, each in written.items()})
