"""Each schema block is a valid JSON Schema."""

from collections.abc import Iterator
from typing import Any

from realm_compiler.declared import DeclaredStep, Part
from realm_compiler.schemas.defaults import unfit_defaults
from realm_compiler.schemas.types import Type
from realm_compiler.workflow import Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.documents.steps import STEP_KEYS
from realm_grammar.documents.workflow import WORKFLOW_KEYS


def check_schemas(workflow: Workflow) -> Iterator[Diagnostic]:
    yield from _check(workflow, "params_schema")
    for path, violation in unfit_defaults(workflow.sound_schema("params_schema")):
        message = f"'params_schema' has a default that does not fit, and is not used — {violation}"
        hint = "Correct the default, or the schema beside it."
        yield workflow.warning(Code.SCHEMA_STRICT_ADVISORY, ("params_schema", *path), message, hint)
    for step in workflow.steps.values():
        fields = step.fields
        given = fields.model_fields_set
        for key in ("input_schema", "output_schema", "trace_schema"):
            if key in given:
                yield from _check(step, key, is_created=workflow.origin == "agent")
        is_agent = fields.execution == "agent" and "execution" not in step.damaged
        if is_agent and None not in (fields.input_schema, fields.output_schema):
            message = "'input_schema' and 'output_schema' both check the same answer"
            yield step.warning(Code.DUAL_SCHEMA_DECLARED, ("output_schema",), message, "Keep one.")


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
        # A file that has such a schema has always compiled.
        if is_created:
            yield part.fault(Code.INVALID_SCHEMA, part.place(key), message, hint)
        else:
            yield part.warning(Code.SCHEMA_STRICT_ADVISORY, (key,), message, hint)
        return
    neighbours = WORKFLOW_KEYS if isinstance(part, Workflow) else STEP_KEYS
    for fault in part.schema_faults(key):
        code, message = Code.INVALID_SCHEMA, f"'{key}' is not a valid JSON Schema"
        if fault.severity == "warn":
            code, message = Code.SCHEMA_STRICT_ADVISORY, f"'{key}' may not check what you mean"
        hint, guess = fault.hint or "Correct the schema.", fault.did_you_mean
        if fault.on_key and len(fault.path) == 1 and fault.path[0] in neighbours:
            hint, guess = f"'{fault.path[0]}' belongs beside '{key}': check its indentation.", None
        place = part.place(key, *fault.path, on_key=fault.on_key)
        yield part.fault(code, place, f"{message} — {fault.message}", hint, guess, fault.severity)
