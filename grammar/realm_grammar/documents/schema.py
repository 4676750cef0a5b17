"""Makes the JSON Schema of a workflow file from its models."""

from pydantic.json_schema import models_json_schema

from realm_grammar.documents import steps, trigger, workflow
from realm_grammar.documents.base import TYPE_NAMES
from realm_grammar.values import Json, JsonObject

_SHORT_TYPE = {
    "description": (
        f"A field's type: {', '.join(TYPE_NAMES)}, choices as 'a | b', a list as [T], a map of "
        "fields, 'optional T', 'T = default' or {$json_schema: ...}."
    ),
    "anyOf": [
        {"type": "string", "examples": list(TYPE_NAMES)},
        {"type": "array", "items": {"$ref": "#/$defs/ShortType"}, "minItems": 1, "maxItems": 1},
        {"type": "object", "required": ["$json_schema"], "maxProperties": 1},
        {"type": "object", "additionalProperties": {"$ref": "#/$defs/ShortType"}},
    ],
}


def file_schema() -> JsonObject:
    """The JSON Schema of a workflow file, for editors. The compiler checks much more."""
    models = (
        *(workflow.WorkflowDocument, workflow.ServerDocument, workflow.ServiceDocument),
        *(workflow.TemplateDocument, workflow.ContextDocument, trigger.TriggerDocument),
        *(trigger.ScheduleDocument, trigger.EventDocument),
        *(steps.StepDocument, steps.TemplateUseDocument, steps.GroupDocument, steps.UsesDocument),
    )
    _, schema = models_json_schema([(model, "validation") for model in models])
    definitions = _linked(schema["$defs"])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("WorkflowDocument"),
        "title": "Realm workflow",
        "patternProperties": {"^x-": {}},
        "$defs": definitions | {"ShortType": _SHORT_TYPE},
    }


def _linked(schema: Json) -> Json:
    """Points each part that is read separately at its definition."""
    if isinstance(schema, list):
        return list(map(_linked, schema))
    if not isinstance(schema, dict):
        return schema
    linked = {key: _linked(value) for key, value in schema.items()}
    if names := linked.pop("x-definitions", None):
        linked["anyOf"] = [{"$ref": f"#/$defs/{name}"} for name in names]
    return linked
