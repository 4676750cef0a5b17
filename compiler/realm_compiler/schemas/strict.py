"""Whether a provider can hold a model's output to a schema."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from realm_compiler.schemas.dialect import Path, children, walk
from realm_compiler.schemas.references import expanded_size
from realm_compiler.schemas.translation import standard
from realm_grammar.values import Json, JsonObject

StrictProvider: TypeAlias = Literal["anthropic", "openai"]

_MOST_TOOLS, _MOST_OPTIONALS, _MOST_UNIONS = 20, 24, 16
"""Anthropic takes this many strict tools, optional properties and unions in one request."""
_MOST_OPENAI_LEVELS = 10
_UNSUPPORTED = {
    "anthropic": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    "openai": ("allOf", "oneOf", "not", "if", "dependencies", "patternProperties"),
}
UNENFORCED_BY_ANTHROPIC = (
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "contains"),
    *("minProperties", "maxProperties", "propertyNames", "dependencies", "patternProperties"),
    *("oneOf", "not", "if", "then", "else"),
)
"""Keywords that Realm still checks, but that Anthropic is not sent."""


@dataclass(frozen=True)
class StrictFinding:
    code: str
    path: Path
    text: str
    blocks: bool = True
    """False for a note: the schema is eligible, with this caveat."""


def strict_findings(schema: Json, provider: StrictProvider) -> list[StrictFinding]:
    """For a sound schema. It is eligible if no finding blocks."""
    if not isinstance(schema, dict) or schema.get("type") != "object":
        return [StrictFinding("no_schema", (), "give it a schema whose root is 'type: object'")]
    schema = standard(schema)
    nodes = list(walk(schema))
    own_rules = _anthropic if provider == "anthropic" else _openai
    return [*_common(nodes, provider), *own_rules(schema, nodes)]


def is_eligible(schema: Json, provider: StrictProvider) -> bool:
    return not any(finding.blocks for finding in strict_findings(schema, provider))


def fit_one_request(tool_schemas: Sequence[JsonObject], provider: StrictProvider) -> bool:
    """Tell whether the provider can enforce all these eligible schemas at once."""
    if provider != "anthropic":
        return True
    nodes = [each for schema in tool_schemas for each in walk(schema)]
    return (
        len(tool_schemas) <= _MOST_TOOLS
        and len(_properties(nodes, required=False)) <= _MOST_OPTIONALS
        and _count_unions(nodes) <= _MOST_UNIONS
    )


def _count_unions(nodes: list[tuple[Path, JsonObject]]) -> int:
    return sum(_is_union(each) for _, node in nodes for each in node.get("properties", {}).values())


def _where(path: Path) -> str:
    return f"at '{'/'.join(map(str, path))}'" if path else "at its root"


def _types(node: Json) -> list[str]:
    kind = node.get("type", []) if isinstance(node, dict) else []
    return [kind] if isinstance(kind, str) else kind


def _is_union(node: Json) -> bool:
    return isinstance(node, dict) and (len(_types(node)) > 1 or "anyOf" in node or "oneOf" in node)


def _properties(nodes: list[tuple[Path, JsonObject]], required: bool) -> list[tuple[Path, Json]]:
    return [
        ((*path, "properties", name), member)
        for path, node in nodes
        for name, member in node.get("properties", {}).items()
        if (name in node.get("required", ())) == required
    ]


def _common(nodes: list[tuple[Path, JsonObject]], provider: str) -> Iterator[StrictFinding]:
    for path, node in nodes:
        is_object = "object" in _types(node) or "properties" in node
        if is_object and node.get("additionalProperties") is not False:
            text = f"add 'additionalProperties: false' to the object {_where(path)}"
            yield StrictFinding("missing_additional_properties", path, text)
        for keyword in _UNSUPPORTED[provider]:
            if keyword in node:
                text = f"remove '{keyword}' {_where(path)}"
                yield StrictFinding("unsupported_keyword", (*path, keyword), text)


def _anthropic(schema: Json, nodes: list[tuple[Path, JsonObject]]) -> Iterator[StrictFinding]:
    if expanded_size(schema) is None:
        yield StrictFinding("unsupported_keyword", (), "remove its recursive '$ref'")
    optional = _properties(nodes, required=False)
    if len(optional) > _MOST_OPTIONALS:
        text = f"it has {len(optional)} optional properties; keep to {_MOST_OPTIONALS}"
        yield StrictFinding("too_many_optionals", (), text)
    if (unions := _count_unions(nodes)) > _MOST_UNIONS:
        text = f"it has {unions} properties of union type; keep to {_MOST_UNIONS}"
        yield StrictFinding("too_many_unions", (), text)
    if optional:
        text = f"the model may leave out optional properties, such as '{optional[0][0][-1]}'"
        yield StrictFinding("optional_emission", optional[0][0], text, blocks=False)
    for path, node in nodes:
        if any(isinstance(value, dict | list) for value in node.get("enum", ())):
            text = f"list only plain values in the 'enum' {_where(path)}"
            yield StrictFinding("unsupported_keyword", (*path, "enum"), text)
        for keyword in ("pattern", *UNENFORCED_BY_ANTHROPIC):
            if keyword in node:
                code = "unenforced_pattern" if keyword == "pattern" else "unenforced_keyword"
                text = f"'{keyword}' {_where(path)} is checked by Realm, not by the provider"
                yield StrictFinding(code, (*path, keyword), text, blocks=False)


def _openai(schema: Json, nodes: list[tuple[Path, JsonObject]]) -> Iterator[StrictFinding]:
    for path, _ in _properties(nodes, required=False):
        yield StrictFinding("not_all_required", path, f"list '{path[-1]}' in 'required'")
    for path, member in _properties(nodes, required=True):
        branches = member.get("anyOf", ()) if isinstance(member, dict) else ()
        if _is_union(member) and any("null" in _types(part) for part in (member, *branches)):
            text = f"the model may give null for '{path[-1]}'"
            yield StrictFinding("null_union_emission", path, text, blocks=False)
    if _levels(schema) > _MOST_OPENAI_LEVELS:
        text = f"nest it at most {_MOST_OPENAI_LEVELS} levels deep"
        yield StrictFinding("exceeds_provider_limit", (), text)


def _levels(node: JsonObject) -> int:
    own = bool({"object", "array"}.intersection(_types(node)))
    return own + max((_levels(child) for _, child in children(node)), default=0)
