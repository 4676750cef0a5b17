"""Copies of a schema in the forms that providers take.

A copy may allow more than the original, which is what values are validated against.
"""

import re
from collections.abc import Iterator
from itertools import count

from realm_compiler.schemas.dialect import walk
from realm_compiler.schemas.patterns import is_portable
from realm_compiler.schemas.references import copy_targets, outline, target
from realm_compiler.schemas.translation import standard
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.codes import Code
from realm_runtime.models.conversation import ProviderError
from realm_runtime.tools.spec import ToolSpec

_COMBINATORS = ("anyOf", "oneOf", "allOf")
_REFUSED_AT_ROOT = (*_COMBINATORS, "$ref", "enum", "const", "not")
_MOVED = "realm_root_constraints"
_PLAIN_REFERENCE = re.compile(r"#|#/(\$defs|definitions)/[^/]+")
_SHAPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys((*_COMBINATORS, "enum"), list),
    **dict.fromkeys(("properties", "$defs", "definitions"), dict),
    "type": (str, list),
    "$ref": str,
}


def fits_object(schema: Json) -> bool:
    """Whether an object may be valid under this schema."""
    schema = standard(schema)
    return _against_objects(schema, schema, frozenset()) is None


def tool_schema(tool: ToolSpec) -> JsonObject:
    """Raises ProviderError if no copy can be made that a provider would take."""
    if fault := next(_faults(standard(tool.input_schema)), None):
        message = f"The tool '{tool.label}' cannot be offered to the model: its schema's {fault}."
        hint = "Correct the schema in the tool server, or take the tool out of the step's tools."
        details = {"kind": "tool_schema"}
        raise ProviderError(Diagnostic(Code.TOOL_SCHEMA_UNUSABLE, message, hint, details=details))
    return as_object_schema(tool.input_schema)


def as_object_schema(schema: Json) -> JsonObject:
    """A plain object at the root. What a root may not hold moves under `$defs`."""
    if not isinstance(schema, dict):
        return {"type": "object", "properties": {}}
    root: JsonObject = thaw(standard(schema))
    root.pop("$schema", None)
    _define_targets(root)
    root.pop("components", None)
    for _, node in list(walk(root)):
        _modernise(node)
        _drop_unportable_patterns(node)
    root["properties"] = thaw(_properties(root))
    if moved := {key: root.pop(key) for key in _REFUSED_AT_ROOT if key in root}:
        root.setdefault("$defs", {})[_MOVED] = moved
        note = f"The object must also satisfy #/$defs/{_MOVED}."
        root["description"] = f"{root.get('description', '')} {note}".lstrip()
    return root | {"type": "object"}


def _faults(root: JsonObject) -> Iterator[str]:
    links = outline(root).links
    for path, node in walk(root):
        for keyword, shape in _SHAPES.items():
            if keyword in node and not isinstance(node[keyword], shape):
                yield f"'{keyword}' is not well formed"
        if "$ref" in node and path not in links:
            yield f"'$ref' leads to '{node['$ref']}', which is not in it"
    if keyword_against := _against_objects(root, root, frozenset()):
        yield f"'{keyword_against}' allows no object as the arguments"


def _against_objects(schema: Json, root: Json, followed: frozenset[str]) -> str | None:
    """The keyword by which this schema refuses every object, if there is one."""
    if not isinstance(schema, dict):
        return "false" if schema is False else None
    if "object" not in schema.get("type", "object"):
        return "type"
    if not isinstance(schema.get("const", {}), dict):
        return "const"
    if not any(isinstance(value, dict) for value in schema.get("enum", [{}])):
        return "enum"
    ref = schema.get("$ref")
    if ref and ref not in followed and _against_objects(target(root, ref), root, followed | {ref}):
        return "$ref"
    for key, refuses in zip(_COMBINATORS, (all, all, any), strict=True):
        if key in schema and refuses(_against_objects(b, root, followed) for b in schema[key]):
            return key
    return None


def _define_targets(root: JsonObject) -> None:
    """Give whatever is referred to a place in `$defs`, so that the rest is free to move or go."""
    original = thaw(root)
    taken = original.get("$defs", {})
    fresh = (name for number in count(1) if (name := f"realm_target_{number}") not in taken)
    if copies := copy_targets(original, root, fresh, stays=_PLAIN_REFERENCE.fullmatch):
        root.setdefault("$defs", {}).update(copies)


def _modernise(node: JsonObject) -> None:
    """Providers read draft 2020-12, and OpenAI refuses an array that has no `items`."""
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
    if "array" in node.get("type", ()):
        node.setdefault("items", {})
    for keyword in ("required", "exclusiveMinimum", "exclusiveMaximum"):
        if node.get(keyword, ()) is None or isinstance(node.get(keyword), bool):
            del node[keyword]


def _drop_unportable_patterns(node: JsonObject) -> None:
    """One look-around has a provider refuse the whole request."""
    if not is_portable(str(node.get("pattern", ""))):
        del node["pattern"]
    named = node.get("patternProperties")
    if isinstance(named, dict) and not all(map(is_portable, named)):
        for keyword in ("patternProperties", "additionalProperties", "unevaluatedProperties"):
            node.pop(keyword, None)


def _properties(root: JsonObject) -> JsonObject:
    """The root's own properties, and those of its branches."""
    variants: dict[str, list[Json]] = {}
    for branch in _branches(root, root, set()):
        for name, schema in branch.get("properties", {}).items():
            if schema not in variants.setdefault(name, []):
                variants[name].append(schema)
    merged = {name: v[0] if len(v) == 1 else {"anyOf": v} for name, v in variants.items()}
    return {**merged, **root.get("properties", {})}


def _branches(schema: Json, root: Json, seen: set[int]) -> Iterator[JsonObject]:
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    yield from _branches(target(root, schema.get("$ref")), root, seen)
    for key in _COMBINATORS:
        for branch in schema.get(key, ()):
            yield from _branches(branch, root, seen)
