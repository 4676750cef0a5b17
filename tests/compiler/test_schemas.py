import json
from pathlib import Path

import pytest

from realm_compiler.schemas import normalised, schema_faults, violations
from realm_compiler.schemas.placeholders import placeholder
from realm_grammar.values import freeze

SUITE = Path(__file__).parents[3] / "shared" / "json-schema-suite"
BESIDE_A_REF = (
    "ref overrides any sibling keywords",
    "$ref prevents a sibling $id from changing the base uri",
)
"""Draft-07 ignores what stands beside a `$ref`. Realm does not."""


@pytest.mark.skipif(not SUITE.is_dir(), reason="the official suite is not beside the checkout")
@pytest.mark.parametrize(("draft", "floor"), [("draft7", 220), ("draft2020-12", 320)])
def test_official_verdicts(draft, floor):
    accepted = 0
    for file in (SUITE / draft).rglob("*.json"):
        for group in json.loads(file.read_bytes()):
            schema = group["schema"]
            if any(fault.severity == "error" for fault in schema_faults(schema)):
                continue
            if draft == "draft7" and group["description"] in BESIDE_A_REF:
                continue
            accepted += 1
            for case in group["tests"]:
                if "only an annotation" in case["description"]:
                    continue
                found = violations(normalised(schema), case["data"])
                assert (not found) == case["valid"], (group["description"], case)
    assert accepted >= floor


def test_every_fault_is_reported_once():
    bad = {"type": "strng", "enum": [], "pattern": "(", "minLenght": 1, "$ref": "#/no"}
    assert sorted(f.path for f in schema_faults(freeze(bad))) == sorted((key,) for key in bad)
    assert [f.path for f in schema_faults({"not": {"$ref": "#"}})] == [("not", "$ref")]


def test_wording_in_and_out_of_process():
    schema = {"properties": {"changes": {"minItems": 1}}}
    for form in (schema, {**schema, "pattern": "(?=a)"}):
        [found] = violations(form, {"changes": []})
        assert str(found) == "/changes must NOT have fewer than 1 items"


@pytest.mark.parametrize("pattern", ["^(a+)+$", "^(?=(a+)+$)a", r"^(a*)*\1$", "a[ab]{20000}c"])
def test_a_slow_pattern_ends_in_a_refusal(pattern):
    assert violations({"items": {"pattern": pattern}}, ["a" * 60 + "!"] * 500)


def test_a_fault_under_defs_is_found_at_its_keyword():
    schema = {"$ref": "#/$defs/a", "$defs": {"a": {"type": "strng"}}}
    for form in (schema, {"$defs": schema["$defs"]}):
        assert [fault.path for fault in schema_faults(form)] == [("$defs", "a", "type")]


def test_a_placeholder_shows_the_shape():
    assert placeholder({"properties": {"a": {"enum": ["x", "y"]}}}) == {"a": "<x|y>"}
    assert placeholder({"properties": {"n": {"type": "integer"}}}) == {"n": "<FILL IN: integer>"}
