"""Values derived from a schema: its normal form, and a placeholder answer."""

from collections.abc import Iterator

from realm_compiler.schemas.dialect import NAMED, NESTING, target
from realm_compiler.schemas.translation import standard
from realm_grammar.documents.base import whole_if_possible
from realm_grammar.values import Json, compact

_EXAMPLE_VALUES = 200
_EXAMPLE_DEPTH = 8
_ZEROES = {"string": "", "number": 0, "integer": 0, "boolean": False}


def normalised(schema: Json) -> Json:
    """The same schema with keys sorted, except the names under `properties`."""
    if isinstance(schema, list):
        return [normalised(item) for item in schema]
    if not isinstance(schema, dict):
        return whole_if_possible(schema)
    return {key: _keyword_value(key, schema[key]) for key in sorted(schema)}


def _keyword_value(key: str, value: Json) -> Json:
    if key in NAMED and isinstance(value, dict):
        names = list(value) if key == "properties" else sorted(value)
        return {name: normalised(value[name]) for name in names}
    if key == "components" and isinstance(value, dict) and isinstance(value.get("schemas"), dict):
        return canonical_data(value, sort=True) | {
            "schemas": _keyword_value("$defs", value["schemas"])
        }
    return normalised(value) if key in NESTING else canonical_data(value, sort=True)


def canonical_data(value: Json, *, sort: bool) -> Json:
    """With `1.0` as `1`, and keys sorted if their order means nothing."""
    if isinstance(value, dict):
        return {
            key: canonical_data(value[key], sort=sort) for key in (sorted(value) if sort else value)
        }
    if isinstance(value, list):
        return [canonical_data(item, sort=sort) for item in value]
    return whole_if_possible(value)


def example(schema: Json) -> Json:
    """A placeholder that shows the shape of an answer. It need not be a valid one."""
    schema = standard(schema)
    return _example(schema, schema, 0, iter(range(1, _EXAMPLE_VALUES)))


def _example(root: Json, node: Json, depth: int, budget: Iterator[int]) -> Json:
    if not isinstance(node, dict) or depth > _EXAMPLE_DEPTH or not next(budget, 0):
        return None
    if "const" in node:
        return node["const"]
    if "enum" in node:
        return f"<{'|'.join(v if isinstance(v, str) else compact(v) for v in node['enum'])}>"
    if "properties" in node:
        return {k: _example(root, v, depth + 1, budget) for k, v in node["properties"].items()}
    branches = node.get("anyOf") or node.get("oneOf") or node.get("allOf")
    if "$ref" in node or (branches and "type" not in node):
        inner = branches[0] if branches else target(root, node["$ref"])
        return _example(root, inner, depth + 1, budget)
    kind = node.get("type", "null")
    if isinstance(kind, list):
        kind = next((name for name in kind if name != "null"), "null")
    return {**_ZEROES, "array": [], "object": {}}.get(kind)
