"""A short workflow is its long spelling: the same plan, and mistakes told where they stand."""

import json
import random

import jsonschema_rs
import pytest
import yaml

import realm
from support.short import flow, saved

SHORT = """
params: {ticket: string, tone: string = friendly}
mcp_servers: [{id: desk, command: desk}, {id: far, url: 'https://far.example/mcp'}]
steps:
  triage:
    prompt: '{{ params.ticket }}'
    returns: {team: billing | tech, tags: [string], note: optional string}
  sure: {abort_unless: triage.tags}
  ask: {depends_on: [sure], gate: 'To {{ triage.team }}?'}
  file: {depends_on: [ask], tool: 'desk:file', input_map: {team: triage.team}}
  tell: {when: triage.team == tech, depends_on: [file], tool: 'far:tell'}
"""
LONG = """
id: flow
name: flow
version: 1
params_schema:
  type: object
  properties: {ticket: {type: string}, tone: {type: string, default: friendly}}
  required: [ticket]
  additionalProperties: false
mcp_servers:
  - {id: desk, transport: stdio, command: desk}
  - {id: far, transport: http, url: 'https://far.example/mcp'}
steps:
  triage:
    execution: agent
    prompt: '{{ run.params.ticket }}'
    output_schema:
      type: object
      properties:
        team: {type: string, enum: [billing, tech]}
        tags: {type: array, items: {type: string}}
        note: {type: string}
      required: [team, tags]
      additionalProperties: false
  sure: {execution: guard, depends_on: [triage], abort_unless: triage.tags}
  ask: {execution: auto, depends_on: [sure], gate: 'To {{ context.resources.triage.team }}?'}
  file: {execution: auto, depends_on: [ask], tool: 'desk:file', input_map: {team: triage.team}}
  tell: {execution: auto, when: triage.team == tech, depends_on: [file], tool: 'far:tell'}
"""


def digest(folder, text):
    return flow(folder, text).plan.digest


def test_both_spellings_have_one_digest(tmp_path):
    assert digest(tmp_path, SHORT) == digest(tmp_path, LONG)
    assert digest(tmp_path, SHORT) != digest(tmp_path, SHORT.replace("optional ", ""))


def test_the_published_schema_takes_both(cli):
    schema = json.loads(cli("schema").stdout)
    assert all(jsonschema_rs.is_valid(schema, yaml.safe_load(text)) for text in (SHORT, LONG))
    assert not jsonschema_rs.is_valid(schema, {"steps": {"a": {"write": {"content": 1}}}})


@pytest.mark.parametrize("seed", range(25))
def test_reading_a_step_is_depending_on_it(tmp_path, seed):
    rng, short = random.Random(seed), {}
    for number in range(7):
        read = [f"{name}.v" for name in rng.sample(list(short), min(number, rng.randrange(3)))]
        short[f"s{number}"] = rng.choice(
            [
                {"prompt": "Of " + " ".join(f"{{{{ {it} }}}}" for it in read)},
                {"prompt": "Go.", "when": [f"{it} == 'x'" for it in read] or "run.id"},
                {"output_map": {"v": " ~ ".join(["'a'", *read])}},
            ]
        ) | {"returns": {"v": "string"}, "x-read": [it[:-2] for it in read]}
    reads = {name: step.pop("x-read") for name, step in short.items()}
    order = rng.sample(list(short), len(short))
    compiled = flow(tmp_path, json.dumps({"steps": {name: short[name] for name in order}}))
    steps, dag = compiled.plan.steps, compiled.plan.dag
    for name, read in reads.items():
        assert set(steps[name].depends_on) <= set(read)
        assert all(dag.is_ancestor(other, of=name) for other in read)
    long = {name: short[name] | {"depends_on": list(steps[name].depends_on)} for name in order}
    assert digest(tmp_path, json.dumps({"steps": long})) == compiled.plan.digest


def test_the_id_is_the_files_name_or_the_folders(tmp_path):
    (folder := tmp_path / "triage").mkdir()
    assert flow(folder, SHORT, "workflow.yaml").plan.id == "triage"
    assert flow(folder, SHORT, "reply.YML").plan.id == "reply"


@pytest.mark.parametrize(
    ("type", "fits", "misfits"),
    [
        ("date", "2030-06-02", "2 June"),
        ("1 | 2 | 3", 2, "2"),
        ("in progress | 'a|b'", "a|b", "a"),
        ("string | null", None, 1),
        ([{"n": "integer"}], [{"n": 1}], [{"n": 1, "m": 2}]),
        ("optional [string]", ["a"], "a"),
        ("[number] = [1]", [], [True]),
        ({"$json_schema": {"type": "integer", "minimum": 1}}, 1, 0),
    ],
)
def test_a_short_type_means_what_it_says(tmp_path, store, type, fits, misfits):
    steps = {"a": {"prompt": "{{ params.x | default('') }}"}}
    typed = flow(tmp_path, json.dumps({"params": {"x": type}, "steps": steps}))
    assert store.start(typed, {"x": fits}).is_open
    with pytest.raises(realm.RealmError, match="x"):
        store.start(typed, {"x": misfits})


@pytest.mark.parametrize(
    ("steps", "code", "words"),
    [
        ("a: {prompt: x, returns: {n: int}}", "INVALID_SCHEMA", "integer"),
        ("a: {prompt: x, returns: {n: [a, b]}}", "INVALID_SCHEMA", "a | b"),
        ("a: {prompt: x, returns: {'n?': string}}", "INVALID_SCHEMA", "optional"),
        ("a: {prompt: x, returns: {n: {type: string}}}", "INVALID_SCHEMA", "$json_schema"),
        ("a: {prompt: x, returns: {n: integer = many}}", "INVALID_SCHEMA", "default"),
        ("a: {prompt: x, returns: {n: string}, output_schema: {}}", "KEY_NOT_ALLOWED", "Keep one"),
        ("a: {prompt: x, command: [ls]}", "KEY_NOT_ALLOWED", "two steps"),
        ("a: {promt: x}", "UNKNOWN_STEP_KEY", "prompt"),
        ("a: {when: params.x}", "MISSING_KEY", "nothing to do"),
        ("a: {prompt: '{{ b.text }}'}, b: {prompt: '{{ a.text }}'}", "DEPENDENCY_CYCLE", "reads"),
        ("a: {gate: 'Pay?'}, b: {command: [pay]}", "ORDER_NOT_STATED", "depends_on: [a]"),
        ("a: {write: {path: f, content: x}}, b: {read: ./f}", "ORDER_NOT_STATED", "writes 'f'"),
        ("a: {for_each: [1, 2], write: {path: f, content: x}}", "INVALID_VALUE", "append"),
        ("a: {read: f.csv, columns: {n: number}}, b: {for_each: a.data, prompt: '{{ item.n | upper }}'}", "FILTER_WRONG_TYPE", "number"),
        ("a: {http: {url: 'https://a.example', json: 1, body: x}}", "KEY_NOT_ALLOWED", "body"),
    ],
)  # fmt: skip
def test_a_mistake_gets_one_report(cli, steps, code, words):
    saved(cli.folder, f"steps: {{{steps}}}")
    shown = cli("validate", "flow.yaml", status=1)
    text = shown.stdout + shown.stderr
    assert (text.count("error["), f"error[{code}]" in text, words in text) == (1, True, True), text


def test_compile_shows_what_was_inferred(cli):
    saved(cli.folder, SHORT)
    assert "Inferred dependencies\n  sure: reads triage\n" in cli("compile", "flow.yaml").stdout


def test_fix_applies_the_safe_fixes_and_keeps_the_rest_of_the_file(cli):
    text = "# Mine.\r\nsteps:\r\n  a:\r\n    promt: '{{ params.x | uper }}'\r\n    returns: {n: int}\r\n"
    (file := cli.folder / "flow.yaml").write_bytes(text.encode("utf-8-sig"))
    cli("validate", "--fix", "flow.yaml")
    mended = text.replace("promt", "prompt").replace("uper", "upper").replace("int}", "integer}")
    assert file.read_bytes() == mended.encode("utf-8-sig")


def test_fix_never_guesses_which_data_is_meant(cli):
    text = "params: {total: number}\nsteps: {a: {prompt: '{{ params.totl }}'}}"
    cli("validate", "--fix", saved(cli.folder, text), status=1)
    assert (cli.folder / "flow.yaml").read_text() == text


def test_a_search_finds_short_files_in_any_case_and_no_data(cli):
    saved(cli.folder, SHORT, "ONE.YAML")
    saved(cli.folder, "steps:\n  a:\n    - answer: {}", "script.yaml")
    saved(cli.folder, "steps: [{script: make}]", "pipeline.yaml")
    assert cli("validate", ".").stdout.count("Valid: ") == 1
