"""A schema as any generator or draft spells it, in the words of today's standard.

A plan keeps its schemas as they were written, so whatever reads one translates it first.
"""

from collections.abc import Iterator

from realm_compiler.schemas.dialect import walk
from realm_compiler.schemas.references import at, outline, places, pointer, target
from realm_grammar.values import Json, JsonObject, thaw

_PYDANTIC_BOUNDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
_EXCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_COUNTED = {"array": "Items", "object": "Properties"}
_NAMES = ("$id", "$anchor")
_DYNAMIC = ("$dynamicRef", "$recursiveRef")
_MAY_REFUSE_NULL = ("const", "$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_TRANSLATED = frozenset(
    ("$ref", "id", "nullable", "prefixItems", "minLength", "maxLength", *_NAMES)
).union(_PYDANTIC_BOUNDS, _EXCLUSIVE)


def standard(schema: Json) -> Json:
    """With every reference as a pointer from the root. It may be the given schema itself.

    A tuple keeps its spelling, unless the schema has both. Nothing malformed raises.
    """
    if not isinstance(schema, dict) or all(_TRANSLATED.isdisjoint(n) for _, n in walk(schema)):
        return schema
    root = thaw(schema)
    found = outline(root)
    nodes = found.nodes.values()
    # Where a dynamic reference leads depends on the names, so with one they stay.
    keeps_names = any(key in node for node in nodes for key in _DYNAMIC)
    has_prefix = any("prefixItems" in node for node in nodes)
    links = [
        (found.nodes[path], at(root, place), place)
        for path, place in found.links.items()
        if not keeps_names
    ]
    holders = {}
    for node in nodes:
        respell(node)
        if has_prefix:
            as_prefix_items(node)
        holders[id(node)] = _allow_null(node) if node.pop("nullable", None) is True else node
        for key in () if keeps_names else _NAMES:
            if isinstance(node.get(key), str):
                del node[key]
    now = dict(places(root)) if links else {}
    for node, referred, place in links:
        holders[id(node)]["$ref"] = pointer(now.get(id(referred), place))
    return root


def respell(node: JsonObject) -> None:
    """The changes that concern one schema's own keywords, and move no other schema."""
    node.pop("id", None)
    for exclusive, inclusive in _EXCLUSIVE.items():
        if node.get(exclusive) is False:
            del node[exclusive]
        elif node.get(exclusive) is True and inclusive in node:
            node[exclusive] = node.pop(inclusive)
    kind = node.get("type")
    for theirs, ours in _PYDANTIC_BOUNDS.items():
        limit: Json = node.get(theirs, "")
        if _is_number(limit) and kind != "string":
            tighter = min if theirs[0] == "l" else max
            if ours not in node or (ours != "multipleOf" and _is_number(node[ours])):
                node[ours] = tighter(limit, node[ours]) if ours in node else limit
            elif isinstance(node.setdefault("allOf", []), list):
                node["allOf"].append({ours: limit})
            if kind in ("integer", "number") or ours == "multipleOf":
                del node[theirs]
    if (kind := sole_type(node)) in _COUNTED:
        for side in ("min", "max"):
            if isinstance(count := node.get(f"{side}Length"), int) and count >= 0:
                node.setdefault(side + _COUNTED[kind], node.pop(f"{side}Length"))


def sole_type(node: JsonObject) -> str:
    """The one type beside null that it or its branches name, or else empty text."""
    branches = None if "type" in node else node.get("anyOf", node.get("oneOf"))
    kinds: set[str] = set()
    for part in branches if isinstance(branches, list) else [node]:
        named = part.get("type", "") if isinstance(part, dict) else ""
        kinds.update(map(str, named if isinstance(named, list) else [named]))
    if len(kinds) > 1:
        kinds.discard("null")
    return kinds.pop() if len(kinds) == 1 else ""


def as_prefix_items(node: JsonObject) -> None:
    if isinstance(node.get("items"), list) and "prefixItems" not in node:
        node["prefixItems"] = node.pop("items")
    if "prefixItems" in node and "additionalItems" in node and "items" not in node:
        node["items"] = node.pop("additionalItems")


def conjuncts(root: Json, *nodes: Json) -> Iterator[JsonObject]:
    """These parts of a standard schema, and all that apply with them by `$ref` and `allOf`."""
    pending, seen = list(reversed(nodes)), set()
    while pending:
        node = pending.pop()
        if isinstance(node, dict) and id(node) not in seen:
            seen.add(id(node))
            yield node
            if isinstance(branches := node.get("allOf"), list):
                pending += reversed(branches)
            pending.append(target(root, node.get("$ref")))


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _allow_null(node: JsonObject) -> JsonObject:
    """Gives the schema that now holds the node's `$ref`."""
    kinds = [node["type"]] if isinstance(node.get("type"), str) else node.get("type")
    if isinstance(kinds, list) and "null" not in kinds:
        node["type"] = [*kinds, "null"]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"].append(None)
    if node.keys().isdisjoint(_MAY_REFUSE_NULL):
        return node
    rest = {key: node.pop(key) for key in (*_MAY_REFUSE_NULL, "discriminator") if key in node}
    node["anyOf"] = [rest, {"type": "null"}]
    return rest
