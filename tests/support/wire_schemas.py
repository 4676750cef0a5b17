"""Reads a schema as a provider would, sharing no code with Realm."""

from functools import reduce


def subschemas(node):
    if not isinstance(node, dict):
        return
    yield node
    inner = [node.get(key) for key in ("items", "not", "additionalProperties")]
    for key in ("properties", "$defs", "definitions"):
        inner += node.get(key, {}).values()
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        inner += node.get(key, ())
    for child in inner:
        yield from subschemas(child)


def dangling_references(schema):
    for ref in (node["$ref"] for node in subschemas(schema) if "$ref" in node):
        try:
            reduce(_step, ref.split("/")[1:], schema)
        except LookupError:
            yield f"the reference {ref} leads nowhere"


def _step(node, part):
    return node[int(part) if isinstance(node, list) else part]
