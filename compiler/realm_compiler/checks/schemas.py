"""Each schema block is a valid JSON Schema, in which every keyword checks something."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from realm_compiler.analysis.outputs import fields_of_action
from realm_compiler.declarations.parts import DeclaredStep, Part
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.schemas import SchemaFault
from realm_compiler.schemas.defaults import unfit_defaults
from realm_compiler.schemas.types import Type
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, SetValue, Severity
from realm_grammar.documents.steps import STEP_KEYS
from realm_grammar.documents.workflow import WORKFLOW_KEYS


def check_schemas(workflow: Workflow) -> Iterator[Diagnostic]:
    yield from _check(workflow, "params_schema")
    yield from _check_defaults(workflow, "params_schema")
    for step in workflow.steps.values():
        fields = step.fields
        given = fields.model_fields_set
        for key in ("input_schema", "output_schema", "trace_schema", "columns"):
            if key in given and key not in step.damaged:
                yield from _check(step, key, is_created=workflow.origin == "agent")
        if fields.returns:
            yield from _check_defaults(step, "output_schema")
        if fields.columns:
            yield from _check_defaults(step, "columns")
        if fields.output_schema is not None and fields.execution == "auto":
            yield from _check_covers_result(step)
        is_agent = fields.execution == "agent" and "execution" not in step.damaged
        if is_agent and None not in (fields.input_schema, fields.output_schema):
            message = "'input_schema' and 'output_schema' both check the same answer"
            yield step.warning(Code.DUAL_SCHEMA_DECLARED, ("output_schema",), message, "Keep one.")


def _check_covers_result(step: DeclaredStep) -> Iterator[Diagnostic]:
    """A closed schema that leaves out a field of the result would fail the step after it acted."""
    type, given = Type.of(step.sound_schema("output_schema")), fields_of_action(step)
    if lacking := [name for name in given if not type.member(name)]:
        key = step.written_key("output_schema")
        message = f"'{key}' describes the step's whole output, which also has {', '.join(lacking)}"
        hint = "Remove it, or list all fields. To type the rows of a table, write 'columns'."
        yield step.fault(Code.INVALID_SCHEMA, step.place(key, on_key=True), message, hint)


def _check_defaults(part: Part[Any], key: str) -> Iterator[Diagnostic]:
    for path, violation in unfit_defaults(part.sound_schema(key)):
        message = f"'{part.written_key(key)}' has a default that does not fit — {violation}"
        hint = "Correct the default, or the schema beside it."
        yield part.fault(Code.INVALID_SCHEMA, part.place(key, *path, on_key=True), message, hint)


def _check(part: Part[Any], key: str, is_created: bool = False) -> Iterator[Diagnostic]:
    schema = part.sound_schema(key)
    # Strict output refuses such a schema in its own words.
    is_strict = (
        isinstance(part, DeclaredStep) and part.fields.structured_output and not part.fields.tools
    )
    admits_object = schema is not False and "object" in Type.of(schema).kinds
    if not (admits_object or is_strict or key == "trace_schema"):
        message = f"'{key}' admits no object, but what it checks is always one"
        hint = "Use 'type: object', and describe the value under 'properties'."
        yield part.fault(Code.INVALID_SCHEMA, part.place(key), message, hint)
        return
    neighbours = WORKFLOW_KEYS if isinstance(part, Workflow) else STEP_KEYS
    for fault in part.schema_faults(key):
        is_idle = fault.severity == "warn"
        verdict = "would not check what it says" if is_idle else "is not a valid JSON Schema"
        if fault.on_key and len(fault.path) == 1 and fault.path[0] in neighbours:
            hint = f"'{fault.path[0]}' belongs beside '{key}': check its indentation."
            fault = replace(fault, hint=hint, did_you_mean=None)
        found = schema_error(
            part, (key,), fault, f"'{part.written_key(key)}' {verdict} — {fault.message}"
        )
        # An assistant chooses how strictly its own answers are checked, and may give no schema.
        yield replace(found, severity="warn") if is_idle and is_created else found


def schema_error(part: Part[Any], keys: KeyPath, fault: SchemaFault, message: str) -> Diagnostic:
    """The diagnostic for a fault of the schema at these keys."""
    place = part.place(*keys, *fault.path, on_key=fault.on_key)
    hint = fault.hint or "Correct the schema."
    # OpenAPI often leaves out `type: object`. A step that reads a field of another value fails.
    severity: Severity = "warn" if fault.lacks_type == "object" else "error"
    found = part.fault(Code.INVALID_SCHEMA, place, message, hint, fault.did_you_mean, severity)
    if fault.lacks_type:
        beside = part.place(*keys, *fault.path[:-1], "type")
        return found.fixed_by(SetValue(beside, fault.lacks_type))
    return found
