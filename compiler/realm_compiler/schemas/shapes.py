"""A schema's normal form."""

from realm_compiler.schemas.dialect import NAMED, NESTING
from realm_grammar.documents.base import whole_if_possible
from realm_grammar.values import Json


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
