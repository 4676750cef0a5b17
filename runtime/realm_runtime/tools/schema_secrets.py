"""Takes secrets out of a tool's schema, and leaves a valid schema."""

from realm_compiler.schemas.dialect import NAMED, NESTING
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.redaction import Redactor

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BY_NAME = NAMED | {"dependentRequired"}
_DATA = {"title", "description", "default", "examples", "const", "enum", "required"}


def redacted_schema(schema: Json, redactor: Redactor) -> Json:
    """A bound, pattern or reference that holds a secret is left out: a mask would break it."""
    if isinstance(schema, list):
        return _distinct([redacted_schema(each, redactor) for each in schema], schema)
    if not isinstance(schema, dict):
        return redactor.value(schema)
    shown: JsonObject = {}
    for keyword, value in schema.items():
        if keyword in _BY_NAME and isinstance(value, dict):
            shown[keyword] = _by_name(value, redactor, are_patterns=keyword == "patternProperties")
        elif keyword in NESTING:
            shown[keyword] = redacted_schema(value, redactor)
        elif keyword in _DATA:
            hidden = redactor.value(value)
            shown[keyword] = _distinct(hidden, value) if keyword in ("enum", "required") else hidden
        elif (keyword == "type" and _names_types(value)) or not redactor.names_in({keyword: value}):
            shown[keyword] = value
    return shown


def _by_name(schemas: JsonObject, redactor: Redactor, *, are_patterns: bool) -> JsonObject:
    names = redactor.value(dict.fromkeys(schemas))
    return {
        name: redacted_schema(schema, redactor)
        for name, (given, schema) in zip(names, schemas.items(), strict=True)
        if name == given or not are_patterns
    }


def _distinct(hidden: Json, given: Json) -> Json:
    """Two secrets give one mask, and a list of names or choices may not repeat itself."""
    if hidden == given or not isinstance(hidden, list) or any(isinstance(v, dict) for v in hidden):
        return hidden
    return list({compact(value): value for value in hidden}.values())


def _names_types(value: Json) -> bool:
    return all(name in _TYPES for name in (value if isinstance(value, list) else [value]))
