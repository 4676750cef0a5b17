"""The shape of an answer, with blanks that are never taken for one."""

import re
from collections.abc import Iterator

from realm_compiler.schemas.checking import violations
from realm_compiler.schemas.references import target
from realm_compiler.schemas.translation import standard
from realm_grammar.values import Json, JsonObject, compact

_MOST_VALUES = 200
_MOST_DEPTH = 8
_BLANK = re.compile(r'(?<!\\)"<FILL IN: [a-z]+>"')
_ANY_FIELDS = {"<field>": "<FILL IN: value>"}


def placeholder(schema: Json) -> JsonObject:
    """Either the schema refuses it, or it has a blank."""
    root = standard({} if schema is None else schema)
    shape = _shape(root, root, 0, iter(range(1, _MOST_VALUES)))
    fields = shape if isinstance(shape, dict) else {}
    is_refused = first_blank(fields) or (fields and violations(schema, fields))
    return fields if is_refused else fields | _ANY_FIELDS


def first_blank(value: Json) -> str | None:
    found = _BLANK.search(compact(value))
    return found[0] if found else None


def _shape(root: Json, node: Json, depth: int, budget: Iterator[int]) -> Json:
    if not isinstance(node, dict) or depth > _MOST_DEPTH or not next(budget, 0):
        return "<FILL IN: value>"
    if "enum" in node:
        return f"<{'|'.join(v if isinstance(v, str) else compact(v) for v in node['enum'])}>"
    if "properties" in node:
        return {k: _shape(root, v, depth + 1, budget) for k, v in node["properties"].items()}
    branches = node.get("anyOf") or node.get("oneOf") or node.get("allOf")
    if "$ref" in node or (branches and "type" not in node):
        inner = branches[0] if branches else target(root, node["$ref"])
        return _shape(root, inner, depth + 1, budget)
    kind = node.get("type", "value")
    if isinstance(kind, list):
        kind = next((name for name in kind if name != "null"), "null")
    if kind == "array":
        return [_shape(root, node.get("items"), depth + 1, budget)]
    return f"<FILL IN: {kind}>"
