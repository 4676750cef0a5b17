"""`realm schema`, as an editor uses it."""

import json

import jsonschema
import pytest

from realm_compiler.discovery import find_workflows
from realm_grammar.source import read_source
from realm_grammar.yaml_syntax import parse_yaml
from support.cli import CHECKOUT
from support.workflows import agent, write_workflow


@pytest.fixture
def validator(cli):
    schema = json.loads(cli("schema").stdout)
    dialect = jsonschema.validators.validator_for(schema, default=None)
    dialect.check_schema(schema)
    return dialect(schema)


def faults(validator, path):
    return [error.message for error in validator.iter_errors(parse_yaml(read_source(path)).value)]


def test_every_example_and_sound_case_is_accepted(validator, tmp_path):
    examples, sound = find_workflows(CHECKOUT / "examples", pytest.fail), []
    for case in CHECKOUT.glob("compiler/realm_compiler/explanations/*.yaml"):
        if not (text := parse_yaml(read_source(case)).value["sound"]).startswith("{"):
            sound.append(tmp_path / case.name)
            sound[-1].write_text(text, encoding="utf-8")
    assert examples
    assert sound
    assert {path: found for path in examples + sound if (found := faults(validator, path))} == {}


def test_a_misspelt_key_is_refused_at_any_level(validator, tmp_path):
    assert not faults(validator, write_workflow(tmp_path, {"a": agent()}, **{"x-team": 1}))
    assert faults(validator, write_workflow(tmp_path, {"a": agent()}, descripton="D"))
    assert faults(validator, write_workflow(tmp_path, {"a": agent(promt="Hi")}))
    assert faults(validator, write_workflow(tmp_path, {"a": agent(gate={"choises": ["a"]})}))
