import json
from pathlib import Path

import pytest

from realm_compiler.schemas import checking, example, normalised, schema_faults, violations
from realm_grammar.values import compact, freeze

SUITE = Path(__file__).parents[3] / "shared" / "json-schema-suite"


@pytest.mark.skipif(not SUITE.is_dir(), reason="the official suite is not beside the checkout")
@pytest.mark.parametrize(("draft", "floor"), [("draft7", 220), ("draft2020-12", 320)])
def test_official_verdicts(draft, floor):
    accepted = 0
    for file in (SUITE / draft).glob("*.json"):
        for group in json.loads(file.read_bytes()):
            schema = group["schema"]
            if any(fault.severity == "error" for fault in schema_faults(schema)):
                continue
            accepted += 1
            for case in group["tests"]:
                if "only an annotation" in case["description"]:
                    continue
                for form in (schema, normalised(schema)):
                    found = checking._check(compact(form), compact(case["data"]))
                    assert (not found) == case["valid"], (group["description"], case)
    assert accepted >= floor


def test_every_fault_is_reported_once():
    bad = {"type": "strng", "enum": [], "pattern": "(", "minLenght": 1, "$ref": "#/no"}
    assert sorted(f.path for f in schema_faults(freeze(bad))) == sorted((key,) for key in bad)
    assert [f.path for f in schema_faults({"not": {"$ref": "#"}})] == [("not", "$ref")]


def test_wording_in_and_out_of_process():
    schema = {"properties": {"changes": {"minItems": 1}}}
    for form in (schema, {**schema, "pattern": "a"}):
        [found] = violations(form, {"changes": []})
        assert str(found) == "/changes must NOT have fewer than 1 items"


def test_a_check_that_runs_out_of_time_refuses(monkeypatch):
    monkeypatch.setattr(checking, "DEADLINE_SECONDS", 0)
    assert "could not be checked" in str(violations({"pattern": "a"}, "a")[0])


def test_example():
    assert example({"properties": {"a": {"enum": ["x", "y"]}}}) == {"a": "<x|y>"}
