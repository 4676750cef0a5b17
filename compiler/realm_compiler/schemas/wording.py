"""A validator's errors in Ajv's words, which never quote the value."""

from collections.abc import Callable, Iterator
from typing import Any

from realm_grammar.values import JsonObject

_COMPARISONS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}
_UNITS = {"Length": "characters", "Items": "items", "Properties": "properties"}
_EXTRAS = {"additionalProperties": "additional", "unevaluatedProperties": "unevaluated"}
# Keyword: the name of its parameter, if it has one, and its message.
_MESSAGES = {
    "required": ("missingProperty", "must have required property '{}'"),
    "enum": ("allowedValues", "must be equal to one of the allowed values"),
    "const": ("allowedValue", "must be equal to constant"),
    "pattern": ("pattern", 'must match pattern "{}"'),
    "format": ("format", 'must match format "{}"'),
    "multipleOf": ("multipleOf", "must be multiple of {}"),
    "additionalItems": ("limit", "must NOT have more than {} items"),
    "minContains": ("minContains", "must contain at least {} valid item(s)"),
    "maxContains": ("maxContains", "must contain at most {} valid item(s)"),
    "contains": ("", "must contain at least 1 valid item(s)"),
    "anyOf": ("", "must match a schema in anyOf"),
    "oneOf": ("", "must match exactly one schema in oneOf"),
    "not": ("", "must NOT be valid"),
    "uniqueItems": ("", "must NOT have duplicate items"),
    "unevaluatedItems": ("", "must NOT have unevaluated items"),
    "propertyNames": ("", "property name must be valid"),
    "falseSchema": ("", "boolean schema is false"),
}


def worded(kind: Any, as_written: Callable[[str], str]) -> Iterator[tuple[JsonObject, str]]:
    """The params and message of each violation that one error stands for."""
    name = kind.name
    if type(kind).__name__.endswith("Custom"):
        yield {}, kind.message
    elif name in _EXTRAS:
        word = _EXTRAS[name]
        for extra in kind.unexpected:
            yield {f"{word}Property": extra}, f"must NOT have {word} properties"
    elif name == "type":
        types = ",".join(kind.types)
        yield {"type": types}, f"must be {types}"
    elif name in _COMPARISONS:
        sign = _COMPARISONS[name]
        yield {"comparison": sign, "limit": kind.limit}, f"must be {sign} {kind.limit}"
    elif name[3:] in _UNITS:
        side = "fewer" if name.startswith("min") else "more"
        yield {"limit": kind.limit}, f"must NOT have {side} than {kind.limit} {_UNITS[name[3:]]}"
    else:
        param, message = _MESSAGES.get(name, ("", f'must pass "{name}" keyword validation'))
        detail = getattr(kind, kind.__match_args__[0]) if param else None
        detail = as_written(kind.pattern) if name == "pattern" else detail
        yield ({param: detail} if param else {}), message.format(detail)
