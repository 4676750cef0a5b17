"""The shape of a workflow file, as pydantic models."""

from pydantic.json_schema import models_json_schema

from realm_grammar.documents import steps, trigger, workflow
from realm_grammar.values import Json, JsonObject


def file_schema() -> JsonObject:
    """The JSON Schema of a workflow file, for editors. The compiler checks much more."""
    models = (
        *(workflow.WorkflowDocument, workflow.ServerDocument, workflow.ServiceDocument),
        *(workflow.TemplateDocument, workflow.ContextDocument, trigger.TriggerDocument),
        *(steps.StepDocument, steps.TemplateUseDocument, steps.GroupDocument, steps.UsesDocument),
    )
    _, schema = models_json_schema([(model, "validation") for model in models])
    definitions = _linked(schema["$defs"])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("WorkflowDocument"),
        "title": "Realm workflow",
        "patternProperties": {"^x-": {}},
        "$defs": definitions,
    }


def _linked(schema: Json) -> Json:
    """Points each part that is read separately at its definition."""
    if not isinstance(schema, dict):
        return schema
    linked = {key: _linked(value) for key, value in schema.items()}
    if names := linked.pop("x-definitions", None):
        linked["anyOf"] = [{"$ref": f"#/$defs/{name}"} for name in names]
    return linked
