"""The drafts, their keywords, and the ways through a schema."""

from collections.abc import Iterator
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote

from realm_grammar.values import Json, JsonObject, parse_json

Path = tuple[str | int, ...]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DRAFT_7 = "http://json-schema.org/draft-07/schema"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"
BY_TYPE = {
    "string": _words("minLength maxLength pattern"),
    "number": _words("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"),
    "array": _words("items minItems maxItems uniqueItems contains"),
    "object": _words("""properties patternProperties additionalProperties required
        minProperties maxProperties propertyNames dependencies"""),
}
_COMMON = _words("""$schema $id $ref $comment $defs definitions title description default examples
    readOnly writeOnly deprecated type enum const format contentEncoding contentMediaType
    allOf anyOf oneOf not if then else""").union(*BY_TYPE.values())
_LATER = _COMMON | _words("""$anchor $vocabulary contentSchema dependentRequired dependentSchemas
    minContains maxContains unevaluatedItems unevaluatedProperties""")
KEYWORDS = {
    DRAFT_7: _COMMON | {"additionalItems"},
    DRAFT_2020: _LATER | {"prefixItems", "$dynamicRef", "$dynamicAnchor"},
    DRAFT_2019: _LATER | {"additionalItems", "$recursiveRef", "$recursiveAnchor"},
}
FORMATS = _words("""date date-time time duration email idn-email hostname idn-hostname ipv4 ipv6 uri
    uri-reference iri iri-reference uri-template uuid json-pointer relative-json-pointer regex""")
SAME_VALUE = _words("allOf anyOf oneOf not if then else dependencies dependentSchemas")
_DEFINITIONS = ("definitions", "$defs")
NAMED = _words("properties patternProperties definitions $defs dependencies dependentSchemas")
NESTING = (SAME_VALUE | NAMED) | _words("""items prefixItems additionalItems contains contentSchema
    additionalProperties propertyNames unevaluatedItems unevaluatedProperties""")


def draft_of(schema: Json) -> str | None:
    """The draft a schema is written in, or None if it names one that is not supported."""
    named = schema.get("$schema", DRAFT_7) if isinstance(schema, dict) else DRAFT_7
    address = str(named).rstrip("#").partition("://")[2]
    return next((draft for draft in KEYWORDS if draft.partition("://")[2] == address), None)


def children(node: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    """The schemas directly inside this one, booleans aside."""
    for key, value in node.items():
        if key in NAMED and isinstance(value, dict):
            yield from (((key, n), v) for n, v in value.items() if isinstance(v, dict))
        elif key in NESTING and isinstance(value, list):
            yield from (((key, n), v) for n, v in enumerate(value) if isinstance(v, dict))
        elif key in NESTING and isinstance(value, dict):
            yield (key,), value


def walk(node: JsonObject, path: Path = ()) -> Iterator[tuple[Path, JsonObject]]:
    """This schema and every one inside it."""
    yield path, node
    for steps, child in children(node):
        yield from walk(child, path + steps)


def expanded_size(root: JsonObject) -> int | None:
    """How many schemas it holds with each `$ref` written out. None if that has no known end."""
    nodes = {id(node): node for _, node in walk(root)}
    parts: dict[int, list[int]] = {}
    for key, node in nodes.items():
        used = (child for steps, child in children(node) if steps[0] not in _DEFINITIONS)
        parts[key] = [id(child) for child in used]
        if "$dynamicRef" in node or "$recursiveRef" in node:
            return None
        if "$ref" in node and not isinstance(referred := target(root, node["$ref"]), bool):
            if id(referred) not in nodes:
                return None
            parts[key].append(id(referred))
    sizes: dict[int, int] = {}
    try:
        for key in TopologicalSorter(parts).static_order():
            sizes[key] = 1 + sum(sizes[part] for part in parts[key])
    except CycleError:
        return None
    return sizes[id(root)]


def target(root: Json, ref: Json) -> Json:
    """What a `#/...` reference points at, or None."""
    if not isinstance(ref, str) or not (ref == "#" or ref.startswith("#/")):
        return None
    for part in unquote(ref).split("/")[1:]:
        if isinstance(root, list):
            root = {str(index): item for index, item in enumerate(root)}
        if not isinstance(root, dict):
            return None
        root = root.get(part.replace("~1", "/").replace("~0", "~"))
    return root


@lru_cache(maxsize=512)
def validator(schema_text: str, linear: bool = False) -> Any:
    """A validator that fetches nothing. Raises ValueError for a schema it cannot use.

    With `linear`, that includes one whose patterns need backtracking.
    """
    import jsonschema_rs

    schema = parse_json(schema_text)
    if isinstance(schema, dict):
        schema["$schema"] = draft_of(schema) or schema["$schema"]
    # Draft-07 predates these two, and would let anything through.
    later = {name: _later_format(name) for name in ("uuid", "duration")}
    # A pattern that gave up would count as no match, which under `not` is an acceptance.
    backtracking = jsonschema_rs.FancyRegexOptions(backtrack_limit=2**62)
    return jsonschema_rs.validator_for(
        schema,
        later,
        validate_formats=True,
        offline=True,
        pattern_options=jsonschema_rs.RegexOptions() if linear else backtracking,
    )


@lru_cache
def _later_format(name: str) -> Any:
    import jsonschema_rs

    return jsonschema_rs.validator_for({"format": name}, validate_formats=True).is_valid
