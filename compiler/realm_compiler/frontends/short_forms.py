"""Fills in what a short workflow leaves out, so that it reads as its long spelling does."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from realm_compiler.declarations.parts import SHORT_KEYS, DeclaredStep, Part
from realm_compiler.files.project import WORKFLOW_FILE_NAMES, real_path
from realm_compiler.schemas.short_types import is_json_schema, schema_of
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.documents.steps import ACTION_KEYS, AGENT, DATA_KEYS, STEP_KEYS, StepDocument
from realm_grammar.values import Json, JsonObject

_Part = TypeVar("_Part", bound=Part[Any])

_DATA_SECONDS = 600
_REPLYING = (*DATA_KEYS, "command", "tool", "uses_service", "wait_for")
_KINDS = (
    ("guard", {"abort_unless", "abort_message"}),
    ("finalizer", {"on_outcome"}),
    ("auto", {*ACTION_KEYS, "input_map"}),
    (
        "agent",
        {key for key, use in STEP_KEYS.items() if use.used_by == AGENT}
        | {"prompt", "prompt_file", "instructions", "returns", "input_schema", "output_schema"},
    ),
    ("auto", {"gate", "confirm", "trust", "once_by"}),
    ("agent", {"description"}),
    ("auto", {"for_each"}),
)
"""A step is of the first kind of which it has a key."""


def kind_of(step: JsonObject) -> str | None:
    return next((kind for kind, keys in _KINDS if not keys.isdisjoint(step)), None)


def with_names(workflow: Json, file: Path) -> Json:
    if not isinstance(workflow, dict) or workflow.keys() >= {"id", "name"}:
        return workflow
    id = real_path(file.parent).name if file.name.lower() in WORKFLOW_FILE_NAMES else file.stem
    name = workflow["id"] if isinstance(workflow.get("id"), str) else id
    return workflow | {"id": workflow.get("id", id), "name": workflow.get("name", name)}


def with_transport(server: Json) -> Json:
    is_remote = isinstance(server, dict) and "url" in server and "command" not in server
    return {"transport": "http"} | server if is_remote else server


def with_schema(part: _Part, key: str, faults: list[Diagnostic]) -> _Part:
    """Set the schema under this key from its short form. Add to `faults` why that cannot be."""
    short = SHORT_KEYS[key]
    if (fields := getattr(part.fields, short)) is None:
        return replace(part, damaged=part.damaged | {key}) if short in part.damaged else part
    found = list[Diagnostic]()
    schema = expanded(part, (short,), fields, found)
    if key in part.fields.model_fields_set:
        message = f"'{short}' is not allowed beside '{key}', for which it is short"
        found = [
            part.fault(Code.KEY_NOT_ALLOWED, part.place(short, on_key=True), message, "Keep one.")
        ]
    faults += found
    if found:
        return replace(part, damaged=part.damaged | {key})
    return replace(part, fields=part.fields.model_copy(update={key: schema}))


def with_forms(step: _Part, faults: list[Diagnostic]) -> _Part:
    fields: StepDocument = step.fields
    key, gate = ("confirm", fields.confirm) if fields.confirm else ("gate", fields.gate)
    if not (gate and gate.data_schemas):
        return step
    forms = {
        choice: form
        if is_json_schema(form)
        else expanded(step, (key, "data_schemas", choice), form, faults)
        for choice, form in gate.data_schemas.items()
    }
    gate = gate.model_copy(update={"data_schemas": forms})
    return replace(step, fields=fields.model_copy(update={key: gate}))


def with_data_defaults(step: DeclaredStep, faults: list[Diagnostic]) -> DeclaredStep:
    """A read may be repeated, and so may a write that replaces its file."""
    fields = step.fields
    is_repeatable = not (step.has_unsafe_request or (fields.write and fields.write.append))
    usual = {"idempotent": is_repeatable, "timeout_seconds": _DATA_SECONDS}
    update: JsonObject = {
        key: value for key, value in usual.items() if getattr(fields, key) is None
    }
    damaged, known = step.damaged, len(faults)
    if fields.columns is not None and fields.columns.get("type") != "object":
        update["columns"] = expanded(step, ("columns",), fields.columns, faults)
        damaged |= {"columns"} if faults[known:] else set()
    return replace(step, fields=fields.model_copy(update=update), damaged=damaged)


def expanded(part: Part[Any], keys: KeyPath, fields: JsonObject, faults: list[Diagnostic]) -> Json:
    # Another program's reply may gain fields, and the step has acted by the time that it is read.
    is_reply = keys == ("returns",) and any(getattr(part.fields, key) for key in _REPLYING)
    schema, found = schema_of(fields, is_closed=not is_reply)
    for fault in found:
        place = part.place(*keys, *fault.path, on_key=fault.on_key)
        message = f"in '{'.'.join(map(str, (*keys, *fault.path)))}', {fault.message}"
        faults.append(
            part.fault(Code.INVALID_SCHEMA, place, message, fault.hint or "", fault.did_you_mean)
        )
    return {} if found else schema


def unclear_kind(step: Part[StepDocument], written: JsonObject) -> Iterator[Diagnostic]:
    """Find what is wrong with the keys of a step that does not state its `execution`."""
    if kind_of(written) is None and not step.damaged:
        hint = "Give it a 'prompt', or one of read, write, http, command, tool, handler and gate."
        yield step.fault(Code.MISSING_KEY, step.place(on_key=True), "it says nothing to do", hint)
    action = next((key for key in ACTION_KEYS if key in written), None)
    asking = next((key for key in ("prompt", "prompt_file", "instructions") if key in written), "")
    if action and asking and written.keys().isdisjoint(("gate", "confirm", "trust")):
        message = f"'{asking}' is not allowed beside '{action}', as no model would be asked"
        place = step.place(asking, on_key=True)
        yield step.fault(Code.KEY_NOT_ALLOWED, place, message, "Make two steps of it.")
