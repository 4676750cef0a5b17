"""Other dialects' keywords and patterns check what they mean, and mistakes are still told."""

import json
import re

import pytest

from realm_compiler.schemas import normalised, schema_faults, violations
from realm_compiler.schemas.patterns import pattern_fault
from realm_compiler.schemas.placeholders import placeholder
from realm_compiler.schemas.types import Type
from realm_compiler.schemas.validators import validator
from realm_grammar.values import freeze
from realm_runtime.models.schemas import as_object_schema

TEXT = {"type": "string"}
CAT, DOG = ({"$ref": f"#/components/schemas/{name}"} for name in ("Cat", "Dog"))
PET = {"type": "object", "properties": {"kind": TEXT}, "xml": {"name": "pet"}, "example": {}}
PETS = {"components": {"schemas": {"Cat": PET, "Dog": PET | {"required": ["bark"]}}}}
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#", "id": "http://example.com/a"}
MEANINGS = [
    (TEXT | {"nullable": True}, [None, "a"], [1]),
    (TEXT | {"nullable": False}, ["a"], [None]),
    (TEXT | {"enum": ["a"], "nullable": True}, [None, "a"], ["b"]),
    (PETS | DOG | {"nullable": True}, [None, {"bark": 1}], [{}]),
    (PETS | {"allOf": [DOG], "nullable": True}, [None, {"bark": 1}], [{}]),
    ({"type": "number", "minimum": 1, "exclusiveMinimum": True}, [1.5], [1]),
    ({"type": "number", "maximum": 1, "exclusiveMaximum": False}, [1], [1.5]),
    ({"type": "integer", "format": "int32"}, [2**31 - 1], [2**31]),
    (
        PETS | {"oneOf": [CAT, DOG], "discriminator": {"propertyName": "kind"}},
        [{"kind": "Cat"}, {"kind": "Dog", "bark": 1}],
        [{"kind": "Dog"}, {"kind": "Cow"}, {}],
    ),
    (
        PETS
        | {"oneOf": [CAT, DOG], "discriminator": {"propertyName": "kind", "mapping": {"c": "Cat"}}},
        [{"kind": "c", "bark": 1}],
        [{"kind": "Cat"}],
    ),
    (DRAFT_4 | {"definitions": {"t": TEXT | {"id": "#t"}}, "$ref": "a#t"}, ["a"], [1]),
    ({"$defs": {"t": TEXT}, "$ref": "#/$defs/t", "minLength": 2}, ["ab"], ["a"]),
    ({"type": "object", "dependentRequired": {"a": ["b"]}}, [{}], [{"a": 1}]),
    (
        {"type": "array", "prefixItems": [{"type": "array", "items": [TEXT]}]}
        | {"items": {"$ref": "#/prefixItems/0/items/0"}},
        [[["a", 1], "b"]],
        [[[1]], [["a"], 1]],
    ),
    (TEXT | {"format": "duration", "lt": "PT2H"}, ["PT90M"], ["P1D"]),
]


@pytest.mark.parametrize(("schema", "good", "bad"), MEANINGS)
def test_a_schema_checks_what_it_means(schema, good, bad):
    assert schema_faults(freeze(schema)) == []
    stored = freeze(normalised(schema))
    assert [value for value in good + bad if not violations(stored, value)] == good
    assert ("null" in Type.of(stored).kinds) == (None in good)


@pytest.mark.parametrize(
    ("schema", "severity", "guess"),
    [
        ({"nulable": True}, "error", "nullable"),
        (DRAFT_4 | {"type": "array", "itmes": TEXT}, "error", "items"),
        (TEXT | {"format": "datetime"}, "error", "date-time"),
        ({"type": "object", "id": TEXT}, "error", None),
        ({"type": "object", "summary": TEXT}, "error", None),
        ({"colour": "red"}, "error", None),
        ({"nullable": "yes"}, "error", None),
        ({"type": "number", "exclusiveMinimum": True}, "error", None),
        (TEXT | {"format": "date", "ge": "soon"}, "error", None),
        (CAT, "error", None),
        ({"components": {"schemas": {"Unused": {"type": "strng"}}}}, "error", "string"),
        (DRAFT_4 | {"colour": "red"}, "warn", None),
        (TEXT | {"format": "postcode"}, "warn", None),
        (TEXT | {"minimum": 1}, "warn", None),
        ({"then": TEXT}, "warn", None),
    ],
)
def test_what_is_not_checked_is_told_once(schema, severity, guess):
    assert [(f.severity, f.did_you_mean) for f in schema_faults(schema)] == [(severity, guess)]


TEXTS = ["", "a", "A", "aa", "ab", "abc", "b", "c", "a\n", "a\nb", "a{", "-", "]", "a b", "é", "😀"]


@pytest.mark.parametrize(
    "pattern",
    [
        *(
            r"^(?P<n>a)(?P=n)\Z",
            r"\Aa\Z",
            r"(?s)^a.b",
            r"^a(?s:.)",
            r"(?ai)^a\Z",
            r"a{",
            r"^a{,1}b",
        ),
        *(r"(?#note)c", r"[]a]\Z", r"\U0001F600", r"\141b", r"^(?s:a.)b|^(a).\Z", r"[(?>]|\(?>|c"),
        *(r"\N{LATIN SMALL LETTER E WITH ACUTE}", r"(?<!a)b", r"^a++b", r"(?P<n>a)\1", r"[\-\]]\Z"),
    ],
)
def test_a_pattern_matches_as_in_python(pattern):
    schema = TEXT | {"pattern": pattern}
    assert schema_faults(schema) == []
    matched = list(filter(validator(json.dumps(schema)).is_valid, TEXTS))
    assert matched == [text for text in TEXTS if re.search(pattern, text)]


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        (r"^a[^]b", ["a\nb", "a b"]),
        (r"[]", []),
        (r"^[\d-.]$", ["-"]),
        (r"^\ud83d\ude00$", ["😀"]),
        (r"^[\ud800-\udbff][\udc00-\udfff]$", ["😀"]),
        (r"^(?<n>\p{L})\k<n>[^]?$", ["aa"]),
    ],
)
def test_a_pattern_matches_as_in_javascript(pattern, matched):
    assert list(filter(validator(json.dumps({"pattern": pattern})).is_valid, TEXTS)) == matched


@pytest.mark.parametrize("pattern", ["(", "a)", "[a", "[z-a]", "*a", "a\\", "(?P=n)", r"\p{Nope}"])
def test_a_pattern_of_neither_language_is_refused(pattern):
    assert "is not a valid regular expression" in pattern_fault(pattern)[0]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("(?x) ^ a \\  b  # note\n \\Z", "verbose mode"),
        ("(?sx) a . b", "verbose mode"),
        (r"^(?>a|ab)c", "an atomic group"),
        (r"^(?>a)(a|b)\Z", "an atomic group"),
        (r"^(a)?(?(1)b|c)", "a conditional"),
        (r"^(?P<n>a)?(?(n)b)\Z", "a conditional"),
        (r"(?=a)*b\Z", "repeats a look-around"),
        (r"(?:)*c", "an empty group"),
    ],
)
def test_an_exotic_pattern_is_refused_by_name_but_a_stored_one_still_matches(pattern, name):
    schema = TEXT | {"pattern": pattern}
    (fault,) = schema_faults(schema)
    assert (fault.path, fault.severity, name in fault.message) == (("pattern",), "error", True)
    matched = list(filter(validator(json.dumps(schema)).is_valid, TEXTS))
    assert matched == [text for text in TEXTS if re.search(pattern, text)]


def test_a_stored_schema_with_an_exotic_pattern_checks_all_that_it_did():
    schema = {
        "properties": {"own": {"pattern": r"^\p{L}\Z"}},
        "patternProperties": {"^(?>a)": {"$ref": "#/$defs/word"}, r"^b\Z": {"type": "integer"}},
        "additionalProperties": False,
        "$defs": {"word": TEXT | {"pattern": "^(?>x)"}},
    }
    assert violations(schema, {"own": "é", "a1": "xy", "b": 1}) == []
    for value in ({"own": "1"}, {"a1": "y"}, {"b": "x"}, {"c": 1}):
        assert [each.keyword != "limit" for each in violations(schema, value)] == [True]


def test_a_refusal_quotes_the_author():
    schema = {"properties": {"a": {"pattern": r"a\Z"}, "b": {"format": "date", "ge": "2024-01-01"}}}
    found = violations(schema, {"a": "b", "b": "2023-01-01"})
    assert sorted(map(str, found)) == [r'/a must match pattern "a\Z"', "/b must be >= 2024-01-01"]


def test_copies_for_a_model_follow():
    properties = {"q": TEXT | {"pattern": "^(?!a)", "nullable": True}, "r": {"pattern": "^(?:a)"}}
    schema = PETS | {"type": "object", "properties": properties | {"pet": CAT}}
    copy = as_object_schema(schema)
    assert copy["properties"]["q"] == {"type": ["string", "null"]}
    assert copy["properties"]["r"] == properties["r"]
    assert "components" not in json.dumps(copy)
    assert violations(copy, {"pet": {"kind": 1}})
    assert placeholder(schema)["pet"] == {"kind": "<FILL IN: string>"}


@pytest.mark.parametrize(
    ("schema", "fitting", "misfit"),
    [
        ({"type": "string", "format": "int64"}, "-9007199254740993", "x"),
        ({"type": "string", "format": "uint8"}, "255", "256"),
        ({"type": ["array", "null"], "minLength": 2}, None, [1]),
        ({"anyOf": [{"type": "array"}, {"type": "null"}], "maxLength": 1}, [1], [1, 2]),
    ],
)
def test_integers_as_text_and_counts_beside_null_are_checked(schema, fitting, misfit):
    assert schema_faults(schema) == violations(schema, fitting) == []
    assert violations(schema, misfit)


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        (["string", "null"], "minimum", 3),
        ("string", "prefixItems", [{}]),
        ("string", "multiple_of", 2),
        ("array", "ge", 2),
        ("string", "contentSchema", {"type": "object"}),
        ("string", "contentEncoding", "base32"),
    ],
)
def test_a_constraint_that_checks_nothing_gets_a_warning(kind, key, value):
    [fault] = schema_faults({"type": kind, key: value})
    assert (fault.path, fault.severity) == ((key,), "warn")
