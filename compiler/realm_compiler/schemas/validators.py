"""The validator of a schema: its standard form, with what the standard leaves unchecked."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from realm_compiler.schemas import dialect, earlier, formats
from realm_compiler.schemas.dialect import DRAFT_7, DRAFT_2019, DRAFT_2020
from realm_compiler.schemas.patterns import respelt
from realm_compiler.schemas.references import outline, standalone
from realm_compiler.schemas.translation import conjuncts, standard
from realm_grammar.values import Json, JsonObject, compact, parse_json

UNREAD = ("$schema", "deprecated", "examples", "readOnly", "writeOnly")
"""Keywords that decide nothing here, and whose shape differs from draft to draft."""
_CONTENT_SCHEMA = "content"


@lru_cache(maxsize=512)
def checkable(schema_text: str) -> Json:
    """What the validator is given. It is shared, so it must not be changed."""
    schema = parse_json(schema_text)
    if not isinstance(schema, dict):
        return schema
    draft = dialect.draft_of(schema) or schema["$schema"]
    schema = standard(schema)
    nodes = list(outline(schema).nodes.values())
    for node in nodes:
        for key in (*UNREAD, _CONTENT_SCHEMA):
            node.pop(key, None)
        _check_patterns(node)
        _check_range(node)
        _check_tag(schema, node)
    for node in nodes:
        # Later drafts make notes of the content keywords, but generators mean them.
        if draft == DRAFT_7 or "type" in node:
            _check_content(schema, node)
    used = {key for node in nodes for key in node}
    has_old_tuple = any(isinstance(node.get("items"), list) for node in nodes)
    is_older = draft == DRAFT_2019 or has_old_tuple or "$recursiveRef" in used
    is_older &= used.isdisjoint(("prefixItems", "$dynamicRef"))
    return schema | {"$schema": DRAFT_2019 if is_older else DRAFT_2020}


@lru_cache(maxsize=512)
def validator(schema_text: str, linear: bool = False) -> Any:
    """A validator that fetches nothing. Raises ValueError for a schema it cannot use.

    With `linear`, that includes one whose patterns need backtracking.
    """
    import jsonschema_rs

    in_python = earlier.keywords_for(checkable(schema_text), validator)
    if linear and in_python:
        raise ValueError("Python's engine backtracks")
    # A pattern that gave up would count as no match, which under `not` is an acceptance.
    backtracking = jsonschema_rs.FancyRegexOptions(backtrack_limit=2**62)
    return jsonschema_rs.validator_for(
        checkable(schema_text),
        formats.CHECKED,
        validate_formats=True,
        offline=True,
        pattern_options=jsonschema_rs.RegexOptions() if linear else backtracking,
        keywords=_KEYWORDS | in_python,
    )


def _also(node: JsonObject, more: JsonObject) -> None:
    if isinstance(node.setdefault("allOf", []), list):
        node["allOf"].append(more)


def _check_patterns(node: JsonObject) -> None:
    if isinstance(node.get("pattern"), str):
        node["pattern"] = respelt(node["pattern"])
    if isinstance(named := node.get("patternProperties"), dict):
        node["patternProperties"] = {respelt(pattern): inner for pattern, inner in named.items()}


def _check_range(node: JsonObject) -> None:
    if ends := formats.INTEGER_RANGES.get(str(node.get("format"))):
        _also(node, dict(zip(("minimum", "maximum"), ends, strict=True)))


def _check_tag(root: JsonObject, node: JsonObject) -> None:
    """A discriminator's property is required, and picks the branch."""
    given = node.get("discriminator")
    name = given.get("propertyName") if isinstance(given, dict) else None
    branches = node.get("oneOf", node.get("anyOf"))
    if not (isinstance(name, str) and isinstance(branches, list)):
        return
    assert isinstance(given, dict)
    _also(node, {"required": [name]})
    mapping = given["mapping"] if isinstance(given.get("mapping"), dict) else {}
    for branch in branches:
        if not (isinstance(branch, dict) and isinstance(branch.get("$ref"), str)):
            continue
        own = branch["$ref"].rpartition("/")[2]
        tags = [tag for tag, ref in mapping.items() if str(ref).rpartition("/")[2] == own] or [own]
        listed = _listed(root, branch, name)
        # A branch may list its own tags, which need not be text or its name.
        if not listed or any(tag in listed for tag in tags):
            _also(branch, {"properties": {name: {"enum": tags}}})


def _listed(root: JsonObject, branch: JsonObject, name: str) -> list[Json]:
    declared = (part.get("properties") for part in conjuncts(root, branch))
    parts = list(conjuncts(root, *(each.get(name) for each in declared if isinstance(each, dict))))
    lists = [part["enum"] for part in parts if isinstance(part.get("enum"), list)]
    lists += [[part["const"]] for part in parts if "const" in part]
    return min(lists, key=len, default=[])


def _check_content(root: JsonObject, node: JsonObject) -> None:
    encoding = node.get("contentEncoding")
    if encoding in ("base64", "base64url") and node.get("format") != encoding:
        _also(node, {"format": encoding})
    if node.get("contentMediaType") == "application/json" and encoding in (None, "base64"):
        inner = standalone(root, node.get("contentSchema", True))
        node[_CONTENT_SCHEMA] = compact(inner)


class _Content:
    """The validator's keyword for text that holds JSON."""

    def __init__(self, node: JsonObject, schema_text: str, _path: object) -> None:
        self._schema_text, self._is_encoded = schema_text, "contentEncoding" in node

    def validate(self, value: Json) -> None:
        from base64 import b64decode

        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                held = json.loads(b64decode(value) if self._is_encoded else value)
                if validator(self._schema_text).is_valid(held):
                    return
            fitting = "" if self._schema_text == "true" else " that fits 'contentSchema'"
            raise ValueError(f"must hold JSON{fitting}")


_KEYWORDS: dict[str, Any] = {name: formats.bound_keyword(name) for name in formats.BOUNDS}
_KEYWORDS[_CONTENT_SCHEMA] = _Content
