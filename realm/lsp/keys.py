"""Which keys and values a place in a workflow file takes, by the file's JSON Schema."""

from functools import cache

from realm_compiler.frontends.short_forms import kind_of
from realm_grammar.diagnostics import KeyPath
from realm_grammar.documents.schema import file_schema
from realm_grammar.documents.steps import ACTION_KEYS, KINDS, STEP_KEYS
from realm_grammar.expressions import MISSING, lookup
from realm_grammar.values import Json, JsonObject

_SCHEMAS = ("params_schema", "input_schema", "output_schema", "trace_schema")
_KIND_OF_ENTRY = {
    "uses": "UsesDocument",
    "use_template": "TemplateUseDocument",
    "execution": "StepDocument",
    **dict.fromkeys((*ACTION_KEYS, "prompt"), "StepDocument"),
    "steps": "GroupDocument",
    "repeat": "GroupDocument",
}
_INNER = {"$ref": "#/$defs/JsonSchema"}
_JSON_SCHEMA = {
    "properties": {
        "type": {
            "description": "The kind of value.",
            "enum": ["object", "array", "string", "number", "integer", "boolean", "null"],
        },
        "properties": {"description": "Each field's schema.", "additionalProperties": _INNER},
        "required": {"description": "The fields that must be there."},
        "additionalProperties": {"description": "Whether it may have others.", "type": "boolean"},
        "items": {"description": "The schema of each element.", **_INNER},
        "enum": {"description": "The only values that are allowed."},
        "description": {"description": "What the value means. A model reads it."},
        "default": {"description": "The value of a param that is not given."},
        "$ref": {"description": "Another schema: in this one, or in a file of the project."},
    }
}
"""Its commonest keywords."""


@cache
def _schema() -> JsonObject:
    schema = file_schema()
    schema["$defs"]["JsonSchema"] = _JSON_SCHEMA
    return schema


def keys_in(document: Json, path: KeyPath) -> dict[str, str]:
    """Each with its meaning. A step gets those that its kind uses."""
    found: dict[str, str] = {}
    for option in _options(document, path):
        for key, about in option.get("properties", {}).items():
            found.setdefault(key, about.get("description", ""))
    step = lookup(document, list(map(str, path)))
    telling = {key: None for key in (*ACTION_KEYS, "prompt") if lookup(step, [key]) is not MISSING}
    kind = lookup(step, ["execution"]) if lookup(step, ["execution"]) in KINDS else kind_of(telling)
    is_undo = path[-3::2] == ("steps", "undo")
    kind = "finalizer" if is_undo or lookup(step, ["on_outcome"]) is not MISSING else kind
    if (is_undo or path[-2:-1] == ("steps",)) and kind in KINDS:
        return {
            key: found[key]
            for key, use in STEP_KEYS.items()
            if kind in use.used_by and key in found
            if not (is_undo and key in ("execution", "on_outcome"))
        }
    return found


def meaning_of(document: Json, path: KeyPath) -> str | None:
    options = (
        option.get("properties", {}).get(path[-1]) for option in _options(document, path[:-1])
    )
    return next((about.get("description") for about in options if about), None)


def values_at(document: Json, path: KeyPath) -> list[str]:
    values: list[Json] = []
    for option in _options(document, path):
        values += option.get("enum", [option["const"]] if "const" in option else [])
        values += option.get("examples", ())
        if option.get("type") == "boolean":
            values += ["true", "false"]
    return [value for value in dict.fromkeys(values) if isinstance(value, str)]


def _options(document: Json, path: KeyPath) -> list[JsonObject]:
    """The schemas, of which the value at this path fits one."""
    if path[:1] == ("templates",) and path[2:3] == ("steps",):
        return _options(lookup(document, ["templates", str(path[1])]), path[2:])
    options, value = [_schema()], document
    for depth, key in enumerate(path):
        value = lookup(value, [str(key)])
        is_schema = key in (*_SCHEMAS, "$json_schema") or path[depth - 1 : depth] == (
            "data_schemas",
        )
        inner = [_INNER] if is_schema else [_under(option, key) for option in options]
        options = [each for option in inner for each in _alternatives(option)]
        said = (
            name for key, name in _KIND_OF_ENTRY.items() if isinstance(value, dict) and key in value
        )
        kind = next(said, None)
        options = [it for it in options if kind and it.get("title") == kind] or options
    return options


def _under(option: JsonObject, key: str | int) -> Json:
    if isinstance(key, int):
        return option.get("items")
    return option.get("properties", {}).get(key, option.get("additionalProperties"))


def _alternatives(schema: Json) -> list[JsonObject]:
    if not isinstance(schema, dict):
        return []
    if "$ref" in schema:
        return _alternatives(_schema()["$defs"][schema["$ref"].rpartition("/")[2]])
    return [each for option in schema.get("anyOf", ()) for each in _alternatives(option)] or [
        schema
    ]
