"""The drafts, their keywords, and the ways through a schema."""

from collections.abc import Iterator

from realm_grammar.values import Json, JsonObject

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
KEYWORDS = _words("""$schema $id $ref $comment $defs definitions title description default examples
    readOnly writeOnly deprecated type enum const format contentEncoding contentMediaType
    allOf anyOf oneOf not if then else $anchor $vocabulary contentSchema dependentRequired
    dependentSchemas minContains maxContains unevaluatedItems unevaluatedProperties additionalItems
    prefixItems $dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor""").union(
    *BY_TYPE.values()
)
"""These are the keywords of every draft."""
NOTES = _words("""example xml externalDocs summary markdownDescription enumDescriptions enumNames
    markdownEnumDescriptions enumItemLabels enumTitles meta:enum deprecationMessage
    deprecatedMessage markdownDeprecationMessage errorMessage patternErrorMessage defaultSnippets
    doNotSuggest suggestSortText allowComments allowTrailingCommas fileMatch firstProperty
    ignoreCase aliases propertyOrder propertyOrdering editPresentation scope tsType javaType
    existingJavaType $license $version version $comments $$target""")
"""Keywords for documents and editors, which say nothing of a value."""
_DRAFTS = {
    **{f"json-schema.org/draft-0{number}/schema": DRAFT_7 for number in (4, 6, 7)},
    "json-schema.org/schema": DRAFT_7,
    "json-schema.org/draft/2019-09/schema": DRAFT_2019,
    "json-schema.org/draft/2020-12/schema": DRAFT_2020,
    "spec.openapis.org/oas/3.1/dialect/base": DRAFT_2020,
}
SAME_VALUE = _words("allOf anyOf oneOf not if then else dependencies dependentSchemas")
NAMED = _words("properties patternProperties definitions $defs dependencies dependentSchemas")
NESTING = (SAME_VALUE | NAMED) | _words("""items prefixItems additionalItems contains contentSchema
    additionalProperties propertyNames unevaluatedItems unevaluatedProperties""")


def draft_of(schema: Json) -> str | None:
    """The draft a schema is read as, or None if it names one that is not supported."""
    named = schema.get("$schema", DRAFT_7) if isinstance(schema, dict) else DRAFT_7
    return _DRAFTS.get(str(named).rstrip("#").partition("://")[2])


def children(node: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    """The schemas directly inside this one, booleans aside."""
    for key, value in node.items():
        if key in NAMED and isinstance(value, dict):
            yield from (((key, n), v) for n, v in value.items() if isinstance(v, dict))
        elif key in NESTING and isinstance(value, list):
            yield from (((key, n), v) for n, v in enumerate(value) if isinstance(v, dict))
        elif key in NESTING and isinstance(value, dict):
            yield (key,), value
        elif key == "components" and isinstance(value, dict):
            inner = children({"$defs": value.get("schemas")})
            yield from (((key, "schemas", steps[1]), v) for steps, v in inner)


def walk(node: JsonObject, path: Path = ()) -> Iterator[tuple[Path, JsonObject]]:
    """This schema and every one inside it."""
    yield path, node
    for steps, child in children(node):
        yield from walk(child, path + steps)
