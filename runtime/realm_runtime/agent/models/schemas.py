"""Providers want a tool's schema to be a plain object at its root. This makes such a copy.

The copy may allow more than the original, which is what values are validated against.
"""

from collections.abc import Iterator
from urllib.parse import unquote

from realm_grammar.values import Json, JsonObject

_COMBINATORS = ("anyOf", "oneOf", "allOf")
_REFUSED_AT_ROOT = (*_COMBINATORS, "$ref")
_MOVED = "realm_root_constraints"


def fits_object(schema: Json) -> bool:
    """Whether an object may be valid under this schema."""
    return _fits(schema, schema, frozenset())


def as_object_schema(schema: Json) -> JsonObject:
    """What a root may not hold moves under `$defs`, where references still reach it."""
    if not isinstance(schema, dict):
        return {"type": "object", "properties": {}}
    root: JsonObject = _repoint(schema | {"properties": _properties(schema)})
    if moved := {key: root.pop(key) for key in _REFUSED_AT_ROOT if key in root}:
        root["$defs"] = {**root.get("$defs", {}), _MOVED: moved}
        note = f"The object must also satisfy #/$defs/{_MOVED}."
        root["description"] = f"{root.get('description', '')} {note}".lstrip()
    return root | {"type": "object"}


def _fits(schema: Json, root: Json, followed: frozenset[str]) -> bool:
    if not isinstance(schema, dict):
        return schema is not False
    types = schema.get("type", "object")
    values = [schema["const"]] if "const" in schema else schema.get("enum", [{}])
    if "object" not in types or not any(isinstance(value, dict) for value in values):
        return False
    ref = schema.get("$ref")
    if ref and ref not in followed and not _fits(_resolve(ref, root), root, followed | {ref}):
        return False
    return all(
        combine(_fits(branch, root, followed) for branch in schema[key])
        for key, combine in zip(_COMBINATORS, (any, any, all), strict=True)
        if key in schema
    )


def _properties(root: JsonObject) -> JsonObject:
    """The root's own properties, and those of its branches."""
    variants: dict[str, list[Json]] = {}
    for branch in _branches(root, root, set()):
        for name, schema in (branch.get("properties") or {}).items():
            if schema not in variants.setdefault(name, []):
                variants[name].append(schema)
    merged = {name: v[0] if len(v) == 1 else {"anyOf": v} for name, v in variants.items()}
    return {**merged, **(root.get("properties") or {})}


def _branches(schema: Json, root: Json, seen: set[int]) -> Iterator[JsonObject]:
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    yield from _branches(_resolve(schema.get("$ref"), root), root, seen)
    for key in _COMBINATORS:
        for branch in schema.get(key, ()):
            yield from _branches(branch, root, seen)


def _resolve(ref: Json, root: Json) -> Json:
    """The target of a JSON pointer into `root`, or None."""
    if not isinstance(ref, str) or not ref.startswith("#/"):
        return None
    target = root
    try:
        for part in unquote(ref[2:]).split("/"):
            key = part.replace("~1", "/").replace("~0", "~")
            target = target[int(key) if isinstance(target, list) else key]
    except (LookupError, TypeError, ValueError):
        return None
    return target


def _repoint(node: Json) -> Json:
    if isinstance(node, list):
        return [_repoint(item) for item in node]
    if not isinstance(node, dict):
        return node
    copy = {key: _repoint(value) for key, value in node.items()}
    ref = copy.get("$ref")
    if isinstance(ref, str) and ref.startswith(tuple(f"#/{key}/" for key in _COMBINATORS)):
        copy["$ref"] = f"#/$defs/{_MOVED}{ref[1:]}"
    return copy
